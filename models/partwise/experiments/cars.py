"""Every kind of detector on the UIUC cars (Agarwal, Awan and Roth), by that set's own rule."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from partwise.arrays import Bools, Floats
from partwise.data import load_dataset
from partwise.errors import LabelError, OptionError
from partwise.experiments.table import Cell, Table
from partwise.model import Model
from partwise.training import train

DETECTORS: dict[str, dict[str, Any]] = {
    "sliding_window": {"kind": "sliding_window"},
    "sliding_window, gradients, intersection": {
        "kind": "sliding_window",
        "basis": "gradients",
        "window_kernel": "intersection",
    },
    "sliding_window, haar": {"kind": "sliding_window", "basis": "haar"},
    "sliding_window, haar, rbf": {
        "kind": "sliding_window",
        "basis": "haar",
        "window_kernel": "rbf",
    },
    "hough_forest": {"kind": "hough_forest"},
    "parts": {"kind": "parts"},
}
# Each test's file, and the widths of its cars.
_TESTS = {
    "single-scale": ("test_single.json", (100, 100)),
    "multi-scale": ("test_multi.json", (85, 215)),
}
_QUICK_DETECTORS = {"sliding_window, haar": DETECTORS["sliding_window, haar"]}
_QUICK_SHARE = 20  # one photo in this many


@dataclass(frozen=True, eq=False)
class CarPhoto:
    image: bytes
    cars_xywh: Floats  # (N, 4)


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    files = ["train.json", *(file for file, _ in _TESTS.values())]
    if data is None or not all((data / file).is_file() for file in files):
        raise OptionError(
            f"This experiment needs data: a folder with the UIUC cars as {', '.join(files)} in "
            "COCO format, and their photos in images/."
        )
    every = _QUICK_SHARE if quick else 1
    dataset = load_dataset(data / "train.json")
    dataset = replace(dataset, photos=dataset.photos[::every])
    tests = {test: read_scenes(data / file)[::every] for test, (file, _) in _TESTS.items()}
    plots = dict(zip(_TESTS, figure.subplots(1, len(_TESTS), sharey=True), strict=True))
    rows = []
    for name, options in (_QUICK_DETECTORS if quick else DETECTORS).items():
        start = time.perf_counter()
        model = train(dataset, seed=seed, **options)
        row: list[Cell] = [name, f"{time.perf_counter() - start:.0f}"]
        for test, (_, widths) in _TESTS.items():
            scenes, fixed = tests[test], widths[0] == widths[1]
            cars, start = sum(len(scene.cars_xywh) for scene in scenes), time.perf_counter()
            told = ranked_hits(model, scenes, widths, fixed_size=fixed)
            each_ms = 1e3 * (time.perf_counter() - start) / len(scenes)
            untold = ranked_hits(model, scenes, None, fixed_size=fixed)
            row += [equal_recall(told, cars), f"{each_ms:.1f}", equal_recall(untold, cars)]
            found = np.cumsum(told)
            plots[test].plot(1 - found / np.arange(1, len(told) + 1), found / cars, label=name)
        rows.append(tuple(row))

    for test, axes in plots.items():
        axes.plot([0, 1], [1, 0], ":", color="grey")
        axes.set(
            title=test, xlabel="1 − precision", ylabel="recall", xlim=(0, 0.25), ylim=(0.75, 1)
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    columns = [
        title for test in _TESTS for title in (test, "a photo, ms", f"{test}, sizes unknown")
    ]
    return Table(
        "Detectors on the UIUC cars",
        ("detector", "training, s", *columns),
        tuple(rows),
        "Recall where it equals precision. As in the literature, a detector is told the cars' "
        "widths (`object_size` of 100, or 85 to 215); with sizes unknown, it is told nothing.",
    )


def read_scenes(labels: Path) -> list[CarPhoto]:
    """A test's photos. `load_dataset` would clip the windows that reach outside them."""
    try:
        coco = json.loads(labels.read_bytes())
        return [
            CarPhoto(
                (labels.parent / "images" / image["file_name"]).read_bytes(),
                np.reshape(
                    [a["bbox"] for a in coco["annotations"] if a["image_id"] == image["id"]],
                    (-1, 4),
                ),
            )
            for image in coco["images"]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LabelError(f"'{labels}' is not a whole COCO set of cars: {error!r}.") from error


def ranked_hits(
    model: Model, scenes: Sequence[CarPhoto], widths: tuple[int, int] | None, *, fixed_size: bool
) -> Bools:
    """Whether each of the model's candidates is right, from the most confident down."""
    confidences, right = [], []
    for scene in scenes:
        objects = model.detect(scene.image, min_confidence=0, object_size=widths).objects
        confidences += [item.confidence for item in objects]
        boxes = np.reshape([item.box.xywh for item in objects], (-1, 4))
        right += hits(boxes, scene.cars_xywh, fixed_size=fixed_size)
    return np.array(right, bool)[np.argsort(np.negative(confidences), kind="stable")]


def hits(found_xywh: Floats, cars_xywh: Floats, *, fixed_size: bool) -> list[bool]:
    """Which boxes, best first, find a car. Each car is credited once.

    With the car's width w, the errors of the centre's x and y and of the width, over w/4, w/10 and
    w/4, must lie in the unit ball. The single-scale rule takes no notice of the width.
    """
    free, right = np.ones(len(cars_xywh), bool), []
    for box in found_xywh:
        errors = box - cars_xywh
        errors[:, :2] += errors[:, 2:] / 2
        weights = np.array([4, 10, 0 if fixed_size else 4]) / cars_xywh[:, 2:3]
        near = np.flatnonzero(free & (np.square(errors[:, :3] * weights).sum(axis=1) <= 1))
        free[near[:1]] = False
        right.append(bool(len(near)))
    return right


def equal_recall(ranked: Bools, cars: int) -> float:
    """Recall equals precision where as many boxes are accepted as there are cars."""
    return float(ranked[:cars].sum() / cars)
