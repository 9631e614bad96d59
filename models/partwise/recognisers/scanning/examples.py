"""Chooses a bounded number of examples from a dataset, and copies them into mosaics."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Pixels
from partwise.classifiers.radial import balanced_sample
from partwise.data.dataset import Photo
from partwise.data.images import open_photo
from partwise.evaluation.folds import FOLDS
from partwise.recognisers.framework.augmentation import background_piece
from partwise.recognisers.scanning import mosaics
from partwise.recognisers.scanning.mosaics import BACKGROUND_PX, IGNORED, Copy, LabelledImage
from partwise.recognisers.scanning.window import Window

MAX_SIZE_ERROR = 1.16  # an example within this factor of the window's size is a positive
_EXAMPLES = 1500  # in all; the next two are copies of one class
_LEAST_COPIES, _ENOUGH_COPIES = 30, 480
_BACKGROUNDS = 600
_EMPTY_MOSAICS = 36

Cutouts = dict[int, list[LabelledImage]]  # of one class, by fold


def labelled_boxes(photos: Sequence[Photo], names: Sequence[str]) -> tuple[Ints, Floats, Ints]:
    """The (N,) photo, (N, 4) box and (N,) class or IGNORED of every label, in the photos' order."""
    labels = [(index, label) for index, photo in enumerate(photos) for label in photo.labels]
    boxes = np.reshape([label.box_xywh for _, label in labels], (-1, 4)).astype(np.float64)
    return (
        np.array([index for index, _ in labels], int),
        np.hstack([boxes[:, :2], np.maximum(boxes[:, 2:], 1)]),
        np.array([IGNORED if a.ignored else names.index(a.class_name) for _, a in labels], int),
    )


def cut_examples(
    photos: Sequence[Photo], folds: Ints, names: Sequence[str], window: Window, rng: Generator
) -> list[Cutouts]:
    """The examples of each class. Each photo is decoded once."""
    owners, boxes, classes = labelled_boxes(photos, names)
    usable, wanted = np.flatnonzero(classes != IGNORED), np.zeros(len(classes), bool)
    strata = classes[usable] * FOLDS + folds[owners[usable]]
    wanted[usable[balanced_sample(strata, _EXAMPLES, rng)]] = True
    examples: list[Cutouts] = [defaultdict(list) for _ in names]
    for index in np.unique(owners[wanted]).tolist():
        own = slice(*np.searchsorted(owners, [index, index + 1]))
        picture, chosen = open_photo(photos[index]), np.flatnonzero(wanted[own])
        for cutout in mosaics.cut_out(picture, boxes[own], classes[own], chosen, window):
            examples[cutout.classes[0]][int(folds[index])].append(cutout)
    for by_fold in examples:
        # A class whose photos all show rarer ones can fall into one fold. All fits need it.
        if len(by_fold) == 1:
            [(fold, cutouts)] = by_fold.items()
            by_fold[(fold + 1) % FOLDS].append(cutouts.pop())
    return examples


def cut_backgrounds(
    photos: Sequence[Photo], folds: Ints, zoom: float, rng: Generator
) -> list[list[Pixels]]:
    """For each fold, pieces of its photos without objects."""
    pieces: list[list[Pixels]] = [[] for _ in range(FOLDS)]
    empty = [index for index, photo in enumerate(photos) if not photo.labels]
    for index in rng.permutation(empty)[:_BACKGROUNDS].tolist():
        picture = open_photo(photos[index])
        room = int(picture.width * picture.height * (zoom / BACKGROUND_PX) ** 2)
        for _ in range(max(min(room, _BACKGROUNDS // len(empty)), 1)):
            pieces[folds[index]].append(background_piece(picture, zoom, BACKGROUND_PX, rng))
    return pieces


def make_mosaics(
    examples: Sequence[Cutouts],
    backgrounds: Sequence[Sequence[Pixels]],
    quarter_turns: Sequence[bool],
    window: Window,
    rng: Generator,
) -> Iterator[tuple[int, LabelledImage]]:
    """Mosaics, each with the one fold that it is made of: those with examples, then empty ones."""
    for fold in range(FOLDS):
        copies = [
            copy
            for by_fold, turns in zip(examples, quarter_turns, strict=True)
            for copy in _plan_copies(by_fold.get(fold, []), turns, len(examples), rng)
        ]
        waiting = [copies[index] for index in rng.permutation(len(copies))]
        while waiting:
            image = mosaics.backdrop(backgrounds[fold] if rng.random() < 0.6 else [], rng)
            yield fold, mosaics.scatter(image, waiting, window, rng)
    for index in range(_EMPTY_MOSAICS):
        image = mosaics.backdrop(backgrounds[index % FOLDS] if index % 2 else [], rng)
        yield index % FOLDS, LabelledImage(image, np.zeros((0, 4)), np.zeros(0, int))


def _plan_copies(
    cutouts: Sequence[LabelledImage], turns: bool, class_count: int, rng: Generator
) -> list[Copy]:
    """The copies of one class in one fold. A third are too large or too small for the window."""
    most = max(_EXAMPLES // class_count, _LEAST_COPIES) // FOLDS
    count = min(max(2 * len(cutouts), _ENOUGH_COPIES // FOLDS), most) if cutouts else 0
    errors = MAX_SIZE_ERROR + (2 - MAX_SIZE_ERROR) * rng.random(count // 2) ** 2
    wrong_sizes = errors ** rng.choice([-1, 1], count // 2)
    sizes = np.concatenate([MAX_SIZE_ERROR ** rng.uniform(-0.75, 0.75, count), wrong_sizes])
    return [
        Copy(cutouts[index % len(cutouts)], size, int(rng.integers(4)) * turns)
        for index, size in enumerate(sizes.tolist())
    ]
