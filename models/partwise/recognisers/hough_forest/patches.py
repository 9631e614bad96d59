"""The patches that trees are grown on, as the outputs of discriminant filters.

A test on one channel of one cell says little. A test on a filter that was fitted to tell the zones
of an object from each other and from clutter says a lot, and there are few such filters to try.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Rows
from partwise.evaluation.folds import FOLDS
from partwise.filters.fisher import Moments, fisher_projection
from partwise.geometry.boxes import centres_of
from partwise.recognisers.hough_forest.recogniser import PATCH_CELLS
from partwise.recognisers.scanning.examples import MAX_SIZE_ERROR
from partwise.recognisers.scanning.mosaics import IGNORED
from partwise.recognisers.scanning.training_data import LabelledCells, TrainingData
from partwise.recognisers.scanning.window import CELL_PX, Window

CLUTTER, _UNUSED = 0, -1  # as labels
_FOR_TREES = 80_000, 240_000  # patches of objects, and of clutter
_FOR_FILTERS = 15_000, 35_000
_REGULARISATION = 0.05
_ZONE_CELLS = 1, 2  # the least and the most along a zone's side
_ZONES = 300  # of all classes, which leaves about 50 patches of objects to each
_CLUTTER_SIZE_ERROR = 1.3  # an object that is this much too large or small counts as clutter


@dataclass(frozen=True, eq=False)
class Patches(Rows):
    values: Floats  # (N, D)
    labels: Ints  # (N,) CLUTTER, or 1 + the class
    folds: Ints  # (N,)
    votes: Floats  # (N, 4) as in `HoughForest`; 0 outside any example


def filtered_patches(data: TrainingData, rng: Generator) -> tuple[Floats, Patches]:
    """The filters, and a sample of patches. There is a run of filters for each fold, in order,
    which was fitted without that fold."""
    window, images = data.search.window, data.images
    targets = [_targets(image, window) for image in images]
    class_count = len(data.search.class_names)
    filters = _fit_filters(
        Patches.join(list(_sample(images, targets, _FOR_FILTERS, rng))), window, class_count
    )
    sample = _sample(images, targets, _FOR_TREES, rng)
    return filters, Patches.join([replace(each, values=each.values @ filters) for each in sample])


def typical_counts(data: TrainingData) -> Floats:
    """How many patches lie in a typical object of each class."""
    examples = (image.examples(data.search.window, MAX_SIZE_ERROR) for image in data.images)
    boxes, classes = map(np.concatenate, zip(*examples, strict=True))
    areas = np.bincount(classes, boxes[:, 2:].prod(axis=1) / CELL_PX**2) / np.bincount(classes)
    return np.maximum(areas, 1)


def _targets(image: LabelledCells, window: Window) -> tuple[Ints, Floats]:
    """The (h, w) label and the (h, w, 4) vote of each cell."""
    labels = np.full(image.cells.shape[:2], CLUTTER, np.int32)
    votes = np.zeros((*labels.shape, 4), np.float32)
    size_errors, boxes = image.size_errors(window), image.boxes_xywh / CELL_PX
    for box in boxes[(size_errors < _CLUTTER_SIZE_ERROR) | (image.classes == IGNORED)]:
        labels[_inside(box)] = _UNUSED
    places = np.indices(labels.shape)[::-1].transpose(1, 2, 0)
    for index in np.flatnonzero(image.classes >= 0):
        inside = _inside(boxes[index])
        votes[inside][..., :2] = centres_of(boxes)[index] - places[inside]
        votes[inside][..., 2:] = np.log(boxes[index, 2:])
        if size_errors[index] < MAX_SIZE_ERROR:
            labels[inside] = image.classes[index] + 1
    return labels, votes


def _inside(box_xywh: Floats) -> tuple[slice, slice]:
    """The rows and columns within a box that is given in cells. A thin box has one at least."""
    centre, half = box_xywh[:2] + box_xywh[2:] / 2, np.maximum(box_xywh[2:] / 2, 0.5)
    (left, top), (right, bottom) = np.ceil([centre - half, centre + half]).clip(0).astype(int)
    return slice(top, bottom), slice(left, right)


def _sample(
    images: Sequence[LabelledCells],
    targets: Sequence[tuple[Ints, Floats]],
    wanted: tuple[int, int],
    rng: Generator,
) -> Iterator[Patches]:
    """Random patches, image by image: in all, up to about `wanted` of objects and of clutter."""
    objects = sum(np.count_nonzero(labels > CLUTTER) for labels, _ in targets)
    clutter = sum(np.count_nonzero(labels == CLUTTER) for labels, _ in targets)
    for image, (labels, votes) in zip(images, targets, strict=True):
        chances = np.where(labels > CLUTTER, wanted[0] / objects, wanted[1] / clutter)
        taken = (labels != _UNUSED) & (rng.random(labels.shape) < chances)
        padded = np.pad(image.cells, [(PATCH_CELLS // 2,), (PATCH_CELLS // 2,), (0,)])
        every = sliding_window_view(padded, (PATCH_CELLS, PATCH_CELLS, padded.shape[2]))
        values = every[taken].reshape(-1, every[0, 0].size)
        yield Patches(values, labels[taken], np.full(len(values), image.fold), votes[taken])


def _fit_filters(patches: Patches, window: Window, class_count: int) -> Floats:
    count = min(20 + 4 * class_count, 48)
    # The filters learn to ignore where in its zone a patch lies, and that blurs its votes. So zones
    # are as small as the sample allows; with many classes, the cost of the fit bounds them too.
    zone_cells = np.clip(np.sqrt(class_count * window.cells / _ZONES), *_ZONE_CELLS)
    # The zones of objects that are too small or too large are classes of their own.
    lengths = CELL_PX * np.exp(patches.votes[:, 2:].max(axis=1)) * patches.votes.any(axis=1)
    sizes = np.digitize(
        lengths, [1, window.length / _CLUTTER_SIZE_ERROR, window.length * _CLUTTER_SIZE_ERROR]
    )
    places = np.rint(patches.votes[:, :2] / zone_cells).astype(int)
    distinct, zones = np.unique(np.c_[patches.labels, places, sizes], axis=0, return_inverse=True)
    inside = (patches.folds == fold for fold in range(FOLDS))
    moments = [Moments.of(patches.values[own], zones[own], len(distinct)) for own in inside]
    filters = np.zeros((patches.values.shape[1], FOLDS, count), np.float32)
    for fold in range(FOLDS):
        others = reduce(operator.add, moments[:fold] + moments[fold + 1 :])
        projection = fisher_projection(others, count, _REGULARISATION)
        filters[:, fold, : projection.shape[1]] = projection
    return filters.reshape(len(filters), -1)
