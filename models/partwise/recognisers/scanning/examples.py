"""Chooses a bounded number of examples from a dataset, and has them copied onto sheets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Pixels
from partwise.classifiers.radial import balanced_sample
from partwise.data.dataset import Photo
from partwise.data.images import open_photo
from partwise.evaluation.folds import FOLDS
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.scanning import collage
from partwise.recognisers.scanning.collage import IGNORED, Collage, Copy, Cutting
from partwise.recognisers.scanning.window import Window

FITTING = 1.16  # an example within this factor of the window's size fits it
_EXAMPLES = 1500  # in all; the next two are copies of one class
_LEAST_COPIES, _ENOUGH_COPIES = 30, 480
_SCRAPS = 600
_BLANK_SHEETS = 36


@dataclass(frozen=True, eq=False)
class Objects:
    """Every labelled box of a dataset, in the order of the photos."""

    photos: Ints  # (N,)
    boxes_xywh: Floats  # (N, 4)
    classes: Ints  # (N,), or IGNORED

    @classmethod
    def of(cls, photos: Sequence[Photo], names: Sequence[str]) -> Self:
        labels = [(index, label) for index, photo in enumerate(photos) for label in photo.labels]
        boxes = np.array([label.box_xywh for _, label in labels], np.float64)
        return cls(
            np.array([index for index, _ in labels]),
            np.hstack([boxes[:, :2], np.maximum(boxes[:, 2:], 1)]),
            np.array([IGNORED if a.ignored else names.index(a.class_name) for _, a in labels]),
        )

    def in_photo(self, index: int) -> slice:
        return slice(*np.searchsorted(self.photos, [index, index + 1]).tolist())


def turns_freely(box_sizes: Floats) -> bool:
    """Whether a class lies both across and upright in its (N, 2) labels, and so may lie any way."""
    aspects = box_sizes[:, 0] / box_sizes[:, 1]
    return bool(min((aspects > 1.25).mean(), (aspects < 0.8).mean()) >= 0.1)


def cut_examples(
    photos: Sequence[Photo], folds: Ints, objects: Objects, window: Window, rng: Generator
) -> list[dict[int, list[Cutting]]]:
    """For each class, its examples by fold. Each photo is decoded once."""
    usable = np.flatnonzero(objects.classes != IGNORED)
    strata = objects.classes[usable] * FOLDS + folds[objects.photos[usable]]
    wanted = np.zeros(len(objects.classes), bool)
    wanted[usable[balanced_sample(strata, _EXAMPLES, rng)]] = True
    examples: list[dict[int, list[Cutting]]] = [
        defaultdict(list) for _ in range(objects.classes.max() + 1)
    ]
    for index in np.unique(objects.photos[wanted]).tolist():
        own = objects.in_photo(index)
        boxes, classes, chosen = (
            objects.boxes_xywh[own],
            objects.classes[own],
            np.flatnonzero(wanted[own]),
        )
        cuttings = collage.cut_examples(open_photo(photos[index]), boxes, classes, chosen, window)
        for kind, cutting in zip(classes[chosen], cuttings, strict=True):
            examples[kind][int(folds[index])].append(cutting)
    for by_fold in examples:
        # A class whose photos all show rarer ones can fall into one fold. All fits need it.
        if len(by_fold) == 1:
            [(fold, own_cuttings)] = by_fold.items()
            by_fold[(fold + 1) % FOLDS].append(own_cuttings.pop())
    return examples


def cut_scraps(
    photos: Sequence[Photo], folds: Ints, zoom: float, rng: Generator
) -> list[list[Pixels]]:
    """For each fold, pieces of its photos without objects."""
    scraps: list[list[Pixels]] = [[] for _ in range(FOLDS)]
    empty = [index for index, photo in enumerate(photos) if not photo.labels]
    for index in rng.permutation(empty)[:_SCRAPS].tolist():
        canvas = Canvas(open_photo(photos[index]), zoom)
        room = int(canvas.width * canvas.height * (zoom / collage.SCRAP_PX) ** 2)
        count = max(min(room, _SCRAPS // len(empty)), 1)
        scraps[folds[index]] += [collage.cut_scrap(canvas, zoom, rng) for _ in range(count)]
    return scraps


def make_sheets(
    examples: Sequence[dict[int, list[Cutting]]],
    scraps: Sequence[Sequence[Pixels]],
    turning: Sequence[bool],
    window: Window,
    rng: Generator,
) -> Iterator[tuple[int, Collage]]:
    """Sheets, each with the one fold that it is made of: those with examples, then blank ones."""
    for fold in range(FOLDS):
        copies = [
            copy
            for kind, (by_fold, turns) in enumerate(zip(examples, turning, strict=True))
            for copy in _order_copies(by_fold.get(fold, []), kind, turns, len(examples), rng)
        ]
        waiting = [copies[index] for index in rng.permutation(len(copies))]
        while waiting:
            sheet = collage.backdrop(scraps[fold] if rng.random() < 0.6 else [], rng)
            yield fold, collage.scatter(sheet, waiting, window, rng)
    for index in range(_BLANK_SHEETS):
        sheet = collage.backdrop(scraps[index % FOLDS] if index % 2 else [], rng)
        yield index % FOLDS, Collage(sheet, np.zeros((0, 4)), np.zeros(0, int))


def _order_copies(
    cuttings: Sequence[Cutting], kind: int, turns: bool, classes: int, rng: Generator
) -> list[Copy]:
    """Of one class in one fold. A third show how an object looks that doesn't fit the window."""
    most = max(_EXAMPLES // classes, _LEAST_COPIES) // FOLDS
    count = min(max(2 * len(cuttings), _ENOUGH_COPIES // FOLDS), most) if cuttings else 0
    misfits = (FITTING + (2 - FITTING) * rng.random(count // 2) ** 2) ** rng.choice(
        [-1, 1], count // 2
    )
    sizes = np.concatenate([FITTING ** rng.uniform(-0.75, 0.75, count), misfits])
    return [
        Copy(cuttings[index % len(cuttings)], kind, size, int(rng.integers(4)) * turns)
        for index, size in enumerate(sizes.tolist())
    ]
