"""What SLEAP and DeepLabCut share: a model for each class, which gives parts but no boxes."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from benchmarks.peers.exchange import (
    Answer,
    Example,
    Found,
    Task,
    decode,
    found_by_parts,
    relative_margin,
    time_each,
)


@dataclass(frozen=True)
class Project:
    """The labels of one class."""

    folder: Path  # for the peer's own files
    photos: dict[Path, list[Example]]
    part_names: list[str]
    seconds: float

    @property
    def examples(self) -> list[Example]:
        return [example for shown in self.photos.values() for example in shown]

    @property
    def most_animals(self) -> int:
        """One if no photo shows more; otherwise with room for a denser crowd than was labelled."""
        most = max(map(len, self.photos.values()))
        return 1 if most == 1 else 2 * most


@dataclass(frozen=True)
class Trained:
    # From (h, w, 3) RGB to (animals, K, 3): x, y and score, or NaN for a part that wasn't placed.
    predict: Callable[[np.ndarray], np.ndarray]
    steps: int


def write_project(task: Task, kind: int, folder: Path) -> Project:
    folder.mkdir()
    photos: dict[Path, list[Example]] = {}
    for example in task.examples:
        if example.kind == kind:
            path = folder / f"{example.photo}.jpg"
            if path not in photos:
                path.write_bytes(task.training[example.photo])
            photos.setdefault(path, []).append(example)
    names = [f"part{index}" for index in range(task.part_counts[kind])]
    return Project(folder, photos, names, task.setting)


def as_found(kind: int, animals: np.ndarray, margin: np.ndarray) -> list[Found]:
    """A part that wasn't placed scores nothing, and is put amid the others."""
    objects = []
    for animal in animals:
        if (placed := np.isfinite(animal).all(axis=1)).any():
            parts = np.where(placed[:, None], animal[:, :2], animal[placed, :2].mean(axis=0))
            score = animal[placed, 2].sum() / len(animal)
            objects.append(found_by_parts(kind, score, parts, margin))
    return objects


def run(train: Callable[[Project], Trained], task: Task) -> Answer:
    torch.set_num_threads(task.threads)
    with tempfile.TemporaryDirectory() as folder:
        kinds = sorted({example.kind for example in task.examples})
        projects = {kind: write_project(task, kind, Path(folder) / str(kind)) for kind in kinds}
        start = time.perf_counter()
        models = {kind: train(project) for kind, project in projects.items()}
        train_s = time.perf_counter() - start
    margins = {kind: relative_margin(project.examples) for kind, project in projects.items()}

    def find(jpeg: bytes) -> list[Found]:
        pixels = decode(jpeg, 1)
        return [
            item
            for kind, model in models.items()
            for item in as_found(kind, model.predict(pixels), margins[kind])
        ]

    objects, detect_ms = time_each(find, task.test)
    steps = sum(model.steps for model in models.values())
    return {"train_s": train_s, "steps": steps, "detect_ms": detect_ms, "objects": objects}
