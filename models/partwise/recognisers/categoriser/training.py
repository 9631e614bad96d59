"""Trains a categoriser, and scores every training photo by a classifier fitted without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partwise.arrays import Floats, Ints, Pixels
from partwise.classifiers.radial import balanced_sample
from partwise.classifiers.scorers import Scorer
from partwise.data.dataset import ObjectClass, Photo
from partwise.data.images import open_photo
from partwise.evaluation.folds import FOLDS, fold_of
from partwise.options import BasisName, TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.categoriser import fitting
from partwise.recognisers.categoriser.cells import CellGrid, square
from partwise.recognisers.categoriser.descriptors import Descriptor
from partwise.recognisers.categoriser.recogniser import (
    Categoriser,
    whole_photo_objects,
    with_whole_photo_labels,
)

# What `basis="auto"` chooses from.
_CANDIDATES: tuple[tuple[BasisName, ...], ...] = (
    ("gradients",),
    ("gradients", "colour"),
    ("colour",),
    ("derivatives",),
)
_SAMPLE = 400  # photos held in memory, to fit the stages that use no labels
_BATCH = 32
_MAX_EXEMPLARS = 1000  # their cost grows with the square of their number
_MAX_CLUTTER = 100
_HELD_OUT_CLASSES = 20  # kept a photo, best first


@dataclass(frozen=True)
class _BasisTrial:
    """One choice of basis, with the rows of all photos and their held-out scores."""

    basis: tuple[BasisName, ...]
    cells: CellGrid
    descriptor: Descriptor
    rows: Floats
    scores: Floats


def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    """Learn from the photos that show exactly one class. Those that show none only calibrate."""
    names = tuple(cls.name for cls in classes)
    examples = whole_photo_examples(photos)
    labels = np.array([names.index(photo.labels[0].class_name) for photo in examples])
    candidates = _CANDIDATES if options.basis == ("auto",) else (options.basis,)

    best = None
    accuracy: dict[str, float] = {}
    for index, basis in enumerate(candidates):

        def report(stage: str, share: float, done: int = index) -> None:
            progress(stage, 0.85 * (done + share) / len(candidates))

        trial = _try_basis(examples, labels, replace(options, basis=basis), report)
        share = float((trial.scores.argmax(axis=1) == labels).mean())
        if share > max(accuracy.values(), default=-1):
            best = trial
        accuracy["+".join(basis)] = share
    assert best is not None

    progress("fitting the classifier", 0.85)
    scorer, used = _fit(best.rows, labels, best.descriptor, options)
    exemplars = used if options.method in fitting.EXEMPLAR_METHODS else used[:0]
    categoriser = Categoriser(
        names, best.cells, best.descriptor, scorer, tuple(examples[i].name for i in exemplars)
    )
    held_out = [
        (photo, whole_photo_objects(classes, scores, photo.width, photo.height, _HELD_OUT_CLASSES))
        for photo, scores in zip(examples, best.scores, strict=True)
    ]
    clutter = [photo for photo in photos if not photo.labels][:_MAX_CLUTTER]
    alarms = scorer(describe(clutter, best.cells, best.descriptor)).tolist() if clutter else []
    details: dict[str, Any] = {
        "method": options.method,
        "basis": list(best.basis),
        "held_out_accuracy": max(accuracy.values()),
        "photos_used": len(used),
        "photos_with_several_classes": sum(len(photo.shown_classes) > 1 for photo in photos),
    }
    if len(candidates) > 1:
        details["held_out_accuracy_by_basis"] = accuracy
    return Trained(categoriser, held_out, alarms, details)


def whole_photo_examples(photos: Sequence[Photo]) -> list[Photo]:
    """The photos of one class, each with one label that spans it, whatever boxes it had."""
    examples = []
    for photo in map(with_whole_photo_labels, photos):
        if len(labels := tuple(label for label in photo.labels if not label.ignored)) == 1:
            examples.append(replace(photo, labels=labels))
    return examples


def _try_basis(
    photos: Sequence[Photo], labels: Ints, options: TrainOptions, progress: Progress
) -> _BasisTrial:
    rng = np.random.default_rng(options.seed)
    progress("describing photos", 0.0)
    sample = balanced_sample(labels, _SAMPLE, rng)
    images = _squares([photos[index] for index in sample], fitting.side_px(options.basis))
    cells, sample_cells = fitting.fit_cells(options.basis, images, options, rng)
    descriptor, sample_rows = fitting.fit_descriptor(images, sample_cells, options, rng)
    rows = np.empty((len(photos), sample_rows.shape[1]), np.float32)
    rows[sample] = sample_rows
    rest = np.setdiff1d(np.arange(len(photos)), sample)
    for start in range(0, len(rest), _BATCH):
        progress("describing photos", 0.6 * (len(sample) + start) / len(photos))
        batch = rest[start : start + _BATCH]
        rows[batch] = describe([photos[index] for index in batch], cells, descriptor)

    folds, scores = fold_of(photos), np.empty((len(photos), labels.max() + 1))
    for fold in range(FOLDS):
        progress("scoring held-out photos", 0.6 + 0.4 * fold / FOLDS)
        held = folds == fold
        scores[held] = _fit(rows[~held], labels[~held], descriptor, options)[0](rows[held])
    return _BasisTrial(options.basis, cells, descriptor, rows, scores)


def _fit(
    rows: Floats, labels: Ints, descriptor: Descriptor, options: TrainOptions
) -> tuple[Scorer, Ints]:
    """The scorer, and the indices of the rows that it learned from."""
    most = _MAX_EXEMPLARS if options.method in fitting.EXEMPLAR_METHODS else len(rows)
    used = balanced_sample(labels, max(most, labels.max() + 1), np.random.default_rng(options.seed))
    return fitting.fit_scorer(rows[used], labels[used], descriptor, options), used


def describe(photos: Sequence[Photo], cells: CellGrid, descriptor: Descriptor) -> Floats:
    images = _squares(photos, cells.side_px)
    return descriptor(images, cells(images))


def _squares(photos: Sequence[Photo], side_px: int) -> Pixels:
    return np.array([square(open_photo(p), side_px) for p in photos])
