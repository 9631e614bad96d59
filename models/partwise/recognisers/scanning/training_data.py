"""What a scanner is trained and validated on. Its size is bounded, whatever the dataset's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Pixels
from partwise.bases import make_basis, with_radial_functions
from partwise.classifiers.radial import balanced_sample
from partwise.data.dataset import ObjectClass, Photo
from partwise.data.images import open_photo
from partwise.errors import LimitError
from partwise.evaluation.folds import FOLDS, PhotoFolds, split_photos
from partwise.geometry.boxes import lies_every_way
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.framework.canvas import random_window
from partwise.recognisers.framework.pyramid import Plan, Pyramid
from partwise.recognisers.framework.sizes import Sizes, learn_sizes
from partwise.recognisers.framework.tiles import Tile, Tiling
from partwise.recognisers.scanning.examples import (
    cut_backgrounds,
    cut_examples,
    labelled_boxes,
    make_mosaics,
)
from partwise.recognisers.scanning.features import COARSEST_STRIDE, CellFeatures, fit_features
from partwise.recognisers.scanning.mosaics import IGNORED, MOSAIC_PX, OTHER, LabelledImage
from partwise.recognisers.scanning.scanner import Scanner, WindowSearch
from partwise.recognisers.scanning.window import CELL_PX, Window, fit_window

MAX_CLASSES = 50
SHARE_OF_WORK = 0.5  # of a training's progress
_WINDOW_AREA_PX = {"fast": 72**2, "accurate": 96**2}
_LEVEL_RATIO = {"fast": 2 ** (1 / 4), "accurate": 2 ** (1 / 6)}
_MAX_SEARCH_PIXELS = 500e6  # about half a minute's work
_MAX_ZOOM = 4
_TILE_PX = 1024
_CHANNELS = 64
_VALIDATION_PHOTOS, _VALIDATION_PIXELS = 300, 20e6
_FALSE_ALARMS = 50  # kept of a held-out photo, beyond its number of labels
_SAMPLE_MOSAICS = 8  # that the features are fitted on


@dataclass(frozen=True, eq=False)
class LabelledCells:
    """The features of a mosaic or a tile, with the boxes that are labelled there, in its pixels."""

    cells: Floats  # (h, w, channels)
    fold: int
    boxes_xywh: Floats  # (N, 4)
    classes: Ints  # (N,) of the examples; OTHER or IGNORED for the rest

    def size_errors(self, window: Window) -> Floats:
        """(N,) the factor, 1 or more, by which each box is larger or smaller than the window."""
        ratios = self.boxes_xywh[:, 2:].max(axis=1) / window.length
        return np.maximum(ratios, 1 / ratios)

    def examples(self, window: Window, max_size_error: float) -> tuple[Floats, Ints]:
        """The examples' boxes and classes."""
        usable = (self.classes >= 0) & (self.size_errors(window) < max_size_error)
        return self.boxes_xywh[usable], self.classes[usable]


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The features and boxes that a scanner learns from, and the photos that validate it."""

    search: WindowSearch
    images: list[LabelledCells]  # the mosaics, then the tiles of the validation photos
    validation: list[tuple[Photo, int, list[Tile]]]  # each with its fold
    empty_mosaics: list[LabelledCells]
    details: dict[str, Any]
    split: PhotoFolds

    def validate(self, final: Scanner, without_fold: Sequence[Scanner], **details: Any) -> Trained:
        """Show each photo and empty mosaic to the scanner that was fitted without its fold."""
        held_out, clutter = [], []
        for photo, fold, tiles in self.validation:
            most = _FALSE_ALARMS + len(photo.labels)
            found = without_fold[fold].scan(tiles, photo.width, photo.height, max_objects=most)
            held_out.append((photo, found))
        for mosaic in self.empty_mosaics:
            size = MOSAIC_PX, MOSAIC_PX
            tiles = [Tile([mosaic.cells], 0j, 1.0, *size)]
            found = without_fold[mosaic.fold].scan(tiles, *size, max_objects=_FALSE_ALARMS)
            clutter.append(found.objects.scores.tolist())
        return Trained(final, held_out, clutter, self.details | details, split=self.split)


def prepare(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
    rng: Generator,
) -> TrainingData:
    """Choose the window and the features, and describe mosaics and whole photos with them."""
    if len(classes) > MAX_CLASSES:
        raise LimitError(
            f"A {options.kind} learns at most {MAX_CLASSES} classes, and the dataset has "
            f"{len(classes)}. Split it between several models."
        )
    names, split = tuple(each.name for each in classes), split_photos(photos)
    folds = split.folds
    owners, boxes, box_classes = labelled_boxes(photos, names)
    box_sizes = [boxes[box_classes == index, 2:] for index in range(len(names))]
    turning = [lies_every_way(each) for each in box_sizes]
    window = fit_window(box_sizes, turning, _WINDOW_AREA_PX[options.preset])
    lengths = np.array([np.median(each.max(axis=1)) for each in box_sizes])

    progress("cutting examples", 0.0)
    examples = cut_examples(photos, folds, names, window, rng)
    backgrounds = cut_backgrounds(photos, folds, window.length / np.median(lengths), rng)
    mosaics = list(make_mosaics(examples, backgrounds, turning, window, rng))
    grey = all(_is_grey(c.pixels) for by_fold in examples for own in by_fold.values() for c in own)
    features = _fit_features([mosaic for _, mosaic in mosaics], grey, options, rng)
    sizes = tuple(_learn_sizes(photos, name, window) for name in names)
    pyramid = Pyramid(_LEVEL_RATIO[options.preset], 1.0, _MAX_SEARCH_PIXELS)
    tiling = Tiling(_TILE_PX, window.length + 4 * CELL_PX, CELL_PX, COARSEST_STRIDE, centred=True)
    search = WindowSearch(names, lengths, sizes, window, features, pyramid, tiling)

    images, validation = [], []
    for done, (fold, each) in enumerate(mosaics):
        progress("describing examples", SHARE_OF_WORK * (0.2 + 0.4 * done / len(mosaics)))
        images.append(LabelledCells(features(each.pixels), fold, each.boxes_xywh, each.classes))
    del mosaics, examples, backgrounds  # several hundred megabytes
    empty = [image for image in images if not len(image.classes)]

    shown = np.full(len(photos), IGNORED)
    np.maximum.at(shown, owners, box_classes)
    distinct, strata = [photos[i] for i in split.distinct], (shown - IGNORED) * FOLDS + folds
    chosen = _validation_photos(distinct, strata[split.distinct], search, rng)
    for done, (index, plan, side_px) in enumerate(chosen):
        progress("describing photos", SHARE_OF_WORK * (0.6 + 0.4 * done / len(chosen)))
        photo, region = random_window(distinct[index], side_px, rng)
        fold = int(folds[split.distinct[index]])
        tiles = list(search.planned_tiles(open_photo(photo), plan, region))
        validation.append((photo, fold, tiles))
        _, boxes, box_classes = labelled_boxes([photo], names)
        for tile in tiles:
            in_tile = (boxes - [tile.origin.real, tile.origin.imag, 0, 0]) * tile.zoom
            images.append(LabelledCells(tile.maps[0], fold, in_tile, box_classes.clip(max=OTHER)))
    details = {
        "window_px": window.size.astype(int).tolist(),
        "object_size_px": {name: list(own.pixels) for name, own in zip(names, sizes, strict=True)},
        "turning_classes": [name for name, turns in zip(names, turning, strict=True) if turns],
        "grey": grey,
    }
    return TrainingData(search, images, validation, empty, details, split)


def _is_grey(pixels: Pixels) -> bool:
    return bool(np.ptp(pixels[::4, ::4], axis=2).max() <= 2)


def _learn_sizes(photos: Sequence[Photo], name: str, window: Window) -> Sizes:
    own = [(p, a) for p in photos for a in p.labels if a.class_name == name and not a.ignored]
    sizes = learn_sizes(own, [max(label.box_xywh[2:]) for _, label in own])
    return replace(sizes, smallest_px=max(sizes.smallest_px, window.length / _MAX_ZOOM))


def _fit_features(
    mosaics: Sequence[LabelledImage], grey: bool, options: TrainOptions, rng: Generator
) -> CellFeatures:
    filled = [mosaic.pixels for mosaic in mosaics if len(mosaic.classes)]
    sample = np.array([filled[index] for index in rng.permutation(len(filled))[:_SAMPLE_MOSAICS]])
    names = ("gradients", "colour") if "auto" in options.basis else options.basis
    basis = make_basis(names, sample, rng)
    if options.radial:
        basis = with_radial_functions(basis, sample, rng)
    return fit_features(basis, grey, sample, _CHANNELS)


def _validation_photos(
    photos: Sequence[Photo], strata: Ints, search: WindowSearch, rng: Generator
) -> list[tuple[int, Plan, float]]:
    """As many photos as the budget of pixels allows, shared evenly between the (N,) strata.

    Each comes with its levels, and the side of the largest square of it that is searched.
    """
    pool = balanced_sample(strata, _VALIDATION_PHOTOS, rng)
    sides = [(photos[index].width, photos[index].height) for index in pool]
    plans = [search.pyramid.plan([search.ranges(*s)], [search.window.length]) for s in sides]
    costs = np.array([sum(zoom**2 for zoom in plan) for plan in plans]) + 1e-9  # a photo's pixel
    pixels = [
        np.prod(np.outer(list(p), s) + 2 * COARSEST_STRIDE, axis=1).sum()
        for p, s in zip(plans, sides, strict=True)
    ]
    # However large the photos are, each fold gets one with objects and one without.
    count = max(int(_VALIDATION_PIXELS / (np.mean(pixels) + 1)), 2 * FOLDS)
    chosen = balanced_sample(strata[pool], count, rng).tolist()
    within_budget = sum(pixels[row] for row in chosen) <= 1.5 * _VALIDATION_PIXELS
    allowed = math.inf if within_budget else 1.5 * _VALIDATION_PIXELS / len(chosen)
    return [(pool[row], plans[row], math.sqrt(allowed / costs[row])) for row in chosen]
