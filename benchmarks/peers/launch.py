"""Makes a peer's environment on first use, and runs the peer there on a set."""

import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import Any

from benchmarks.peers.exchange import Answer

from partwise.data import Dataset
from partwise.results import Box, Detections, FoundObject, PlacedPart, Pose
from partwise.threads import core_count

ROOT = Path(__file__).parents[2]
HOME = ROOT / ".peers"
# By peer: its module and its environment.
PEERS = {
    "yolo": ("yolo", "yolo"),
    "dlib": ("hog", "dlib"),
    "network": ("network", "torch"),
    "sleap": ("sleap", "sleap"),
    "deeplabcut": ("dlc", "deeplabcut"),
}


def environment(name: str) -> Path:
    """The Python of an environment that holds what requirements-NAME.txt lists."""
    wanted, folder = Path(__file__).with_name(f"requirements-{name}.txt"), HOME / name
    python, installed = folder / "bin" / "python", folder / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        venv.create(folder, with_pip=True, symlinks=True)
        install = [str(python), "-m", "pip", "install", "--requirement", str(wanted)]
        subprocess.run(install, check=True, stdout=sys.stderr)
        installed.write_text(wanted.read_text())
    return python


def ask(
    peer: str, setting: Any, training: Dataset, test: Dataset, limit_s: float | None = None
) -> Answer | None:
    """The peer's answer, or None if it ran past the limit. It never sees the test's labels."""
    module, name = PEERS[peer]
    python = environment(name)
    with tempfile.TemporaryDirectory() as folder:
        write_task(Path(folder), setting, training, test)
        command = [
            str(python),
            "-m",
            "benchmarks.peers.start",
            f"benchmarks.peers.{module}",
            folder,
        ]
        try:
            subprocess.run(command, check=True, cwd=ROOT, stdout=sys.stderr, timeout=limit_s)
        except subprocess.TimeoutExpired:
            return None
        return json.loads((Path(folder) / "answer.json").read_text())


def write_task(folder: Path, setting: Any, training: Dataset, test: Dataset) -> None:
    kinds = {kind.name: index for index, kind in enumerate(training.classes)}
    task = {
        "threads": core_count(),
        "setting": setting,
        "part_counts": [len(kind.parts) for kind in training.classes],
        "examples": [
            (index, kinds[label.class_name], label.box_xywh, label.parts_xy, label.visibility > 0)
            for index, photo in enumerate(training.photos)
            for label in photo.labels
            if (label.visibility.any() or not label.visibility.size) and not label.ignored
        ],
    }
    for split, dataset in (("training", training), ("test", test)):
        task[split] = names = [f"{split}{index}.jpg" for index in range(len(dataset.photos))]
        for name, photo in zip(names, dataset.photos, strict=True):
            (folder / name).write_bytes(photo.read())
    (folder / "task.json").write_text(json.dumps(task, default=lambda array: array.tolist()))


def as_detections(answer: Answer, training: Dataset, test: Dataset) -> list[Detections]:
    """A peer's objects in each test photo, in the form that partwise's metrics take."""
    detections = []
    for photo, listed in zip(test.photos, answer["objects"], strict=True):
        objects = []
        for index, item in enumerate(sorted(listed, key=lambda item: -item["score"])):
            kind, score = training.classes[item["kind"]], item["score"]
            places = zip(kind.parts, item["parts_xy"], strict=True)
            parts = tuple(PlacedPart(name, x, y, score, seen=True) for name, (x, y) in places)
            box, no_pose = Box(*item["box_xywh"]), Pose(0, 0, 0, 1)
            objects.append(FoundObject(index, kind.name, score, box, no_pose, parts))
        detections.append(Detections(photo.width, photo.height, tuple(objects)))
    return detections
