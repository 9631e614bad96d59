"""Trains the SVMs against the clutter that they get wrong (Sung and Poggio, 1998)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import Ridge

from partwise.arrays import Bools, Floats, Ints, Rows
from partwise.classifiers import (
    IntersectionKernelSVC,
    RadialScorer,
    Scorer,
    SupportVectorClassifier,
)
from partwise.data.dataset import ObjectClass, Photo
from partwise.evaluation.folds import FOLDS
from partwise.geometry.boxes import boxes_at, centres_of, overlap
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.framework.peaks import local_maxima
from partwise.recognisers.scanning.candidates import BoxDecoder
from partwise.recognisers.scanning.examples import MAX_SIZE_ERROR
from partwise.recognisers.scanning.mosaics import IGNORED
from partwise.recognisers.scanning.scanner import WindowSearch
from partwise.recognisers.scanning.training_data import (
    SHARE_OF_WORK,
    LabelledCells,
    TrainingData,
    prepare,
)
from partwise.recognisers.scanning.window import CELL_PX, Window
from partwise.recognisers.sliding_window.recogniser import (
    SlidingWindow,
    describe_windows,
    encode_boxes,
    score_windows,
    window_centres,
)

_CLUTTER = -1  # as a class
_ROUNDS = 3
_NEW_NEGATIVES, _KEPT_NEGATIVES = 900, 1400  # a round
_EASY = -1.02  # clutter that scores less is beyond the margin, and has no say
_CLUTTER_OVERLAP = 0.45  # a window is clutter if it overlaps no object's own window more
_COST = 4.0  # of a margin violation, for descriptions of length 1
_BOX_RIDGE = 0.3  # likewise
_BOX_SIZE_ERROR = 1.25
_CENTRES, _TABLE_STEPS = 768, 12
# A window that scores under -1.1 is beyond the margin, on the side of clutter.
_DECODER = BoxDecoder(min_peak_score=-1.1, voting_margin=0.6)


@dataclass(frozen=True, eq=False)
class _Windows(Rows):
    described: Floats  # (N, D)
    classes: Ints  # (N,); _CLUTTER for clutter
    folds: Ints  # (N,)
    box_codes: Floats  # (N, 4)


def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    rng = np.random.default_rng(options.seed)
    data = prepare(photos, classes, options, progress, rng)
    search, window = data.search, data.search.window
    shares = iter(np.linspace(SHARE_OF_WORK, 0.95, _ROUNDS + FOLDS + 1).tolist())
    filled = [image for image in data.images if (image.classes >= 0).any()]
    positives = _Windows.join(
        [_examples(image, window, MAX_SIZE_ERROR, 0, rng) for image in filled]
    )
    # The box is also read from windows that miss a little in size, or by a cell in place.
    placed = _Windows.join(
        [_examples(image, window, _BOX_SIZE_ERROR, CELL_PX, rng) for image in filled]
    )

    clear = [_clear_of_objects(image, window) for image in data.images]
    negatives = _hard_negatives(data, clear, (rng.random(each.shape, np.float32) for each in clear))
    ordinary = negatives[np.arange(0, len(negatives.folds), 15)]  # so that every fold has some
    for _ in range(_ROUNDS):
        progress("mining clutter", next(shares))
        templates, biases = _fit_linear(_Windows.join([positives, negatives]))
        scores = (negatives.described @ templates.T + biases).max(axis=1)
        count = min(np.count_nonzero(scores > _EASY), _KEPT_NEGATIVES)
        maps = (score_windows(p.cells, window, templates, biases).max(axis=0) for p in data.images)
        negatives = _Windows.join(
            [negatives[np.argsort(-scores)[:count]], _hard_negatives(data, clear, maps)]
        )

    windows, fits = _Windows.join([positives, ordinary, negatives]), []
    counts = {"examples": len(positives.folds), "clutter_windows": len(negatives.folds)}
    # The fits need this memory.
    data.images.clear()
    del filled, positives, negatives
    for fold in range(FOLDS + 1):  # the last leaves nothing out
        progress("fitting", next(shares))
        seen, seen_placed = windows[windows.folds != fold], placed[placed.folds != fold]
        fits.append(_fit(search, seen, seen_placed, options))
    return data.validate(fits[-1], fits[:-1], **counts)


def _examples(
    image: LabelledCells, window: Window, max_size_error: float, jitter_px: float, rng: Generator
) -> _Windows:
    """The windows that are nearest to the image's examples, give or take `jitter_px`."""
    boxes, classes = image.examples(window, max_size_error)
    shift = rng.uniform(-jitter_px, jitter_px, (len(boxes), 2))
    first = window_centres(window, np.zeros(1, int), np.zeros(1, int))
    columns, rows = np.rint((centres_of(boxes) + shift - first) / CELL_PX).astype(int).T
    codes = encode_boxes(boxes, window_centres(window, rows, columns), window)
    described = describe_windows(image.cells, window, rows, columns)
    return _Windows(described, classes, np.full(len(rows), image.fold), codes)


def _clear_of_objects(image: LabelledCells, window: Window) -> Bools:
    """(h, w): the cells whose windows count as clutter."""
    rows, columns = np.indices(image.cells.shape[:2]).reshape(2, -1)
    windows, clear = boxes_at(window_centres(window, rows, columns), window.size), rows >= 0
    for box in window.around(image.boxes_xywh):
        clear &= overlap(windows, box)[:, 0] < _CLUTTER_OVERLAP
    for box in image.boxes_xywh[image.classes == IGNORED]:
        clear &= overlap(windows, box, of_first=True)[:, 0] < _CLUTTER_OVERLAP / 2
    return clear.reshape(image.cells.shape[:2])


def _hard_negatives(data: TrainingData, clear: Sequence[Bools], maps: Iterable[Floats]) -> _Windows:
    """The clutter windows at the highest peaks of the images' (h, w) maps. None is given twice."""
    found = []
    for index, (allowed, scores) in enumerate(zip(clear, maps, strict=True)):
        masked = np.where(allowed, scores, -np.inf)
        peaks = local_maxima(masked[..., None], -np.inf, max_per_map=_NEW_NEGATIVES // 20)
        found.append([np.full(len(peaks.rows), index), peaks.rows, peaks.columns, peaks.scores])
    images, rows, columns, scores = (np.concatenate(each) for each in zip(*found, strict=True))
    count = np.clip(np.count_nonzero(scores > _EASY), _NEW_NEGATIVES // 10, _NEW_NEGATIVES)
    best, pieces = np.argsort(-scores, kind="stable")[:count], []
    for index in np.unique(images[best]).tolist():
        image, own = data.images[index], best[images[best] == index]
        clear[index][rows[own], columns[own]] = False
        described = describe_windows(image.cells, data.search.window, rows[own], columns[own])
        classes, folds = np.full(len(own), _CLUTTER), np.full(len(own), image.fold)
        pieces.append(_Windows(described, classes, folds, np.zeros((len(own), 4))))
    return _Windows.join(pieces)


def _fit(
    search: WindowSearch, windows: _Windows, placed: _Windows, options: TrainOptions
) -> SlidingWindow:
    count, numbers = len(search.class_names), windows.described.shape[1]
    weights, biases = np.zeros((count, numbers, 4), np.float32), np.zeros((count, 4), np.float32)
    for index in range(count):
        own = placed[placed.classes == index]
        ridge = Ridge(_BOX_RIDGE * numbers).fit(own.described, own.box_codes)
        weights[index], biases[index] = ridge.coef_.T, ridge.intercept_
    linear, kernel = _fit_linear(windows), _fit_kernel(windows, options)
    return SlidingWindow(search, _DECODER, *linear, kernel, weights, biases)


def _fit_linear(windows: _Windows) -> tuple[Floats, Floats]:
    """(K, D) templates and their biases."""
    machine = SupportVectorClassifier(_COST / windows.described.shape[1], "linear", tol=0.01)
    scorer = machine.fit(windows.described, windows.classes).scorer_
    assert isinstance(scorer, RadialScorer)
    return scorer.linear.T[1:].astype(np.float32, order="C"), scorer.bias[1:].astype(np.float32)


def _fit_kernel(windows: _Windows, options: TrainOptions) -> Scorer | None:
    if options.window_kernel == "linear":
        return None
    # Between like descriptions, either kernel changes about a quarter as fast as the dot product.
    cost, numbers = 4 * _COST, windows.described.shape[1]
    machine = (
        SupportVectorClassifier(
            cost, "rbf", n_centres=_CENTRES, tol=0.01, random_state=options.seed
        )
        if options.window_kernel == "rbf"
        else IntersectionKernelSVC(cost / numbers, n_bins=_TABLE_STEPS, tol=0.01)
    )
    return machine.fit(windows.described, windows.classes).scorer_
