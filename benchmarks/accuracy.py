"""Accuracy, time and memory on a folder of labelled sets, through the library.

    python -m benchmarks.accuracy FOLDER [--sets NAME ...] [--preset fast] [--ablate] [--json OUT]

A set is a folder with train.json and test.json in COCO's format. FOLDER/clutter/images, if it is
there, holds photos with none of the objects. Each row is trained in a fresh process.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from benchmarks.measuring import Record, in_child, peak_mb, print_table, remember
from benchmarks.peers.exchange import time_each

import partwise
from partwise.data.dataset import Dataset, ObjectClass, Photo, Visibility
from partwise.evaluation.metrics import IGNORED, evaluate, match
from partwise.options import Preset
from partwise.results import Detections
from partwise.threads import core_count

Pairs = Sequence[tuple[Photo, Detections]]

TRAIN_FILE, TEST_FILE = "train.json", "test.json"
ABLATIONS: tuple[dict[str, Any], ...] = (
    {},
    {"filter": "pca"},
    {"group_classifier": "none"},
    {"grouping": "neighbours"},
    {"second_look": False},
)
COLUMNS = {
    "set": "set",
    "method": "method",
    "setting": "setting",
    "keypoint_ap": "AP",
    "held_out_ap": "report's AP",
    "box_ap50": "box AP50",
    "f1": "F1",
    "best_f1": "best F1",
    "held_out_f1": "report's F1",
    "false_alarms": "false alarms a clutter photo",
    "seen": "`seen`",
    "pose": "3-D pose",
    "train_s": "training, s",
    "peak_mb": "peak memory, MB",
    "detect_ms": "detection, ms",
}
ABLATION_KEYS = ("set", "method", "setting", "keypoint_ap", "box_ap50", "f1", "false_alarms")


def load_set(
    folder: Path, train_file: str = TRAIN_FILE, photos: int | None = None
) -> tuple[Dataset, Dataset]:
    """The training set, thinned to `photos` evenly spaced ones, and the test set."""
    training = partwise.load_dataset(folder / train_file)
    if photos:
        kept = np.unique(np.linspace(0, len(training.photos) - 1, photos).round().astype(int))
        training = replace(training, photos=tuple(training.photos[index] for index in kept))
    return training, partwise.load_dataset(folder / TEST_FILE)


def heading(folder: Path, method: str, setting: str, training: Dataset) -> Record:
    """The fields of a record that say what was run."""
    return {
        "set": folder.name,
        "method": method,
        "setting": setting,
        "threads": core_count(),
        "classes": len(training.classes),
        "photos": len(training.photos),
    }


def subset_name(training: Dataset, train_file: str, photos: int | None) -> str:
    """What a run trained on. Empty for the whole of train.json."""
    whole = not photos and train_file == TRAIN_FILE
    return "" if whole else f"{len(training.photos)} photos of {train_file}"


def is_standard(record: Record) -> bool:
    """Whether it is of a preset as it comes, trained on the whole of train.json."""
    return record["method"].startswith("partwise") and not record["setting"]


def ranking_figures(pairs: Pairs, classes: Sequence[ObjectClass]) -> Record:
    """The figures that need no threshold, with every candidate's confidence and rightness."""
    outcomes = [
        (item.confidence, bool(label >= 0))
        for photo, found in pairs
        for item, label in zip(found.objects, match(photo.labels, found.objects), strict=True)
        if label != IGNORED
    ]
    scores = evaluate(pairs, classes, threshold=0)
    return {
        "keypoint_ap": scores.keypoint_ap,
        "box_ap50": scores.box_ap50,
        "best_f1": best_f1(outcomes, scores.found + scores.missed),
        "outcomes": outcomes,
    }


def best_f1(outcomes: Sequence[tuple[float, bool]], objects: int) -> float:
    """Over all thresholds. Equal confidences are accepted together or not at all."""
    confidence, right = np.reshape(outcomes, (-1, 2)).T
    _, level = np.unique(-confidence, return_inverse=True)
    hits, accepted = np.bincount(level, right).cumsum(), np.bincount(level).cumsum()
    return float((2 * hits / (accepted + objects)).max(initial=0))


def seen_accuracy(pairs: Pairs) -> float | None:
    """The balanced accuracy of `seen` on the objects found; None unless both kinds occur."""
    right: dict[int, list[bool]] = {Visibility.HIDDEN: [], Visibility.VISIBLE: []}
    for photo, found in pairs:
        for item, label in zip(found.objects, match(photo.labels, found.objects), strict=True):
            truths = photo.labels[label].visibility.tolist() if label >= 0 else []
            for part, truth in zip(item.parts, truths, strict=False):
                if truth in right:
                    right[truth].append(part.seen == (truth == Visibility.VISIBLE))
    if not all(right.values()):
        return None
    return float(np.mean([np.mean(each) for each in right.values()]))


def pose_share(pairs: Pairs, classes: Sequence[ObjectClass], coco: dict[str, Any]) -> float | None:
    """The share of objects whose parts' mean 3-D error is under a tenth of their span.

    A label with a `rotation` and a `translation_mm` is judged by its class's best candidate.
    """
    shapes = {kind.name: np.array(kind.parts_xyz_mm) for kind in classes if kind.parts_xyz_mm}
    class_names = {category["id"]: category["name"] for category in coco["categories"]}
    by_file = {Path(photo.name).name: found.objects for photo, found in pairs}
    by_id = {image["id"]: by_file[Path(image["file_name"]).name] for image in coco["images"]}
    right = []
    for label in coco["annotations"]:
        name = class_names[label["category_id"]]
        if name not in shapes or "rotation" not in label or label.get("iscrowd"):
            continue
        poses = (item.pose_3d for item in by_id[label["image_id"]] if item.class_name == name)
        if (pose := next(poses, None)) is None:
            right.append(False)
            continue
        shape = shapes[name]
        turn = np.subtract(pose.rotation, label["rotation"]).reshape(3, 3)
        errors = shape @ turn.T + np.subtract(pose.translation_mm, label["translation_mm"])
        span = np.linalg.norm(shape[:, None] - shape, axis=2).max()
        right.append(np.linalg.norm(errors, axis=1).mean() < span / 10)
    return float(np.mean(right)) if right else None


def measure(
    folder: Path, options: dict[str, Any], train_file: str = TRAIN_FILE, photos: int | None = None
) -> Record:
    """Train on one set, with `options` that name a preset, and score its test photos."""
    training, test = load_set(folder, train_file, photos)
    start = time.perf_counter()
    model = partwise.train(training, **options)
    train_s = time.perf_counter() - start

    files = [photo.read() for photo in test.photos]
    candidates = [model.detect(file, min_confidence=0) for file in files]  # also the warm-up
    detections, detect_ms = time_each(model.detect, files)
    ranked, accepted = (list(zip(test.photos, d, strict=True)) for d in (candidates, detections))
    clutter = sorted(folder.parent.glob("clutter/images/*"))
    alarms = [len(model.detect(path).objects) for path in clutter]

    setting = [f"{name}={value}" for name, value in options.items() if name != "preset"]
    if subset := subset_name(training, train_file, photos):
        setting.append(subset)
    return {
        **heading(folder, f"partwise {options['preset']}", ", ".join(setting), training),
        "subset": subset,
        **ranking_figures(ranked, model.classes),
        "threshold": model.threshold,
        "f1": evaluate(accepted, model.classes, model.threshold).f1,
        "held_out_ap": model.report.held_out.keypoint_ap,
        "held_out_f1": model.report.held_out.f1,
        "false_alarms": float(np.mean(alarms)) if alarms else None,
        "seen": seen_accuracy(accepted),
        "pose": pose_share(ranked, model.classes, json.loads((folder / TEST_FILE).read_bytes())),
        "train_s": train_s,
        "peak_mb": peak_mb(),
        "detect_ms": detect_ms,
    }


def time_bundle(folder: Path, bundle: Path) -> Record:
    """The time that a trained model takes on a set's test photos."""
    training, test = load_set(folder)
    model, files = partwise.load_model(bundle), [photo.read() for photo in test.photos]
    for file in files:  # the warm-up
        model.detect(file)
    what = heading(folder, f"partwise {model.options.preset}", "", training)
    return what | {"detect_ms": time_each(model.detect, files)[1]}


def sets_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the sets")
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--json", type=Path, help="a file that gathers the results of runs")
    return parser


def chosen_sets(
    parser: argparse.ArgumentParser, arguments: argparse.Namespace, train_file: str = TRAIN_FILE
) -> list[Path]:
    present = sorted(
        path.parent.name
        for path in arguments.folder.glob(f"*/{TEST_FILE}")
        if path.with_name(train_file).exists()
    )
    names = arguments.sets or present
    if not names or set(names) - set(present):
        parser.error(
            f"the sets in {arguments.folder} with {train_file} and {TEST_FILE} are: "
            f"{', '.join(present) or 'none'}"
        )
    return [arguments.folder / name for name in names]


def main() -> None:
    parser = sets_parser(__doc__)
    parser.add_argument("--preset", nargs="+", choices=get_args(Preset), default=["fast"])
    parser.add_argument("--options", type=json.loads, default={}, help="training options, as JSON")
    parser.add_argument("--train-file", default=TRAIN_FILE)
    parser.add_argument(
        "--photos", type=int, nargs="+", default=[None], help="train on so many, evenly spaced"
    )
    parser.add_argument("--ablate", action="store_true", help="take out each stage in turn")
    arguments = parser.parse_args()

    folders = chosen_sets(parser, arguments, arguments.train_file)
    changes = ABLATIONS if arguments.ablate else ABLATIONS[:1]
    records = []
    for preset, folder, photos, change in product(
        arguments.preset, folders, arguments.photos, changes
    ):
        options = {"preset": preset} | arguments.options | change
        records.append(in_child(measure, folder, options, arguments.train_file, photos))
        remember([], records[-1], arguments.json)
    keys = ABLATION_KEYS if arguments.ablate else COLUMNS
    print_table({key: COLUMNS[key] for key in keys}, records)


if __name__ == "__main__":
    main()
