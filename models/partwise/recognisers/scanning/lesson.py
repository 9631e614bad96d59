"""What a scanner is trained on and checked with. Its size is bounded, whatever the dataset's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Pixels
from partwise.bases import make_basis, with_radial_functions
from partwise.classifiers.radial import balanced_sample
from partwise.data.dataset import ObjectClass, Photo
from partwise.data.images import open_photo
from partwise.errors import LimitError
from partwise.evaluation.folds import FOLDS, fold_of
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.framework.sizes import Sizes, learn_sizes
from partwise.recognisers.scanning.collage import IGNORED, OTHER, SHEET_PX, Collage
from partwise.recognisers.scanning.examples import (
    Objects,
    cut_examples,
    cut_scraps,
    make_sheets,
    turns_freely,
)
from partwise.recognisers.scanning.features import CellFeatures, fit_features
from partwise.recognisers.scanning.pyramid import Tile, View, views_of
from partwise.recognisers.scanning.scanner import MOST_UNSURE, Scanner, Search
from partwise.recognisers.scanning.window import Window, fit_window

MOST_CLASSES = 50
SHARE_OF_WORK = 0.5  # of a training's progress
_WINDOW_AREA_PX = {"fast": 72**2, "accurate": 96**2}
_STEP = {"fast": 2 ** (1 / 4), "accurate": 2 ** (1 / 6)}
_CHANNELS = 64
_CHECKED_PHOTOS, _CHECKED_PIXELS = 300, 20e6
_SAMPLE_SHEETS = 8  # that the features are fitted on
_WHOLE_SHEET = Tile(1.0, (0.0, 0.0), (SHEET_PX, SHEET_PX))


@dataclass(frozen=True, eq=False)
class Page:
    """The cells of a sheet or a tile, with all the boxes that are labelled there, in its pixels."""

    cells: Floats
    fold: int
    boxes_xywh: Floats  # (N, 4)
    classes: Ints  # (N,) of the examples; OTHER or IGNORED for the rest

    def misfits(self, window: Window) -> Floats:
        """(N,) the factor, 1 or more, by which each box is larger or smaller than the window."""
        ratios = self.boxes_xywh[:, 2:].max(axis=1) / window.length
        return np.maximum(ratios, 1 / ratios)

    def examples(self, window: Window, most_misfit: float = math.inf) -> tuple[Floats, Ints]:
        """The examples' boxes and classes."""
        usable = (self.classes >= 0) & (self.misfits(window) < most_misfit)
        return self.boxes_xywh[usable], self.classes[usable]


@dataclass(frozen=True, eq=False)
class Check:
    """A whole photo, with its views unless they are too large to keep."""

    photo: Photo
    fold: int
    views: list[View] | None


@dataclass(frozen=True, eq=False)
class Lesson:
    search: Search
    pages: list[Page]
    checks: list[Check]
    blanks: list[Page]  # the sheets without objects
    details: dict[str, Any]

    def conclude(self, final: Scanner, without_fold: Sequence[Scanner], **details: Any) -> Trained:
        """Show each photo and blank sheet to the scanner that did not see its fold."""
        held_out, clutter = [], []
        for check in self.checks:
            scanner, photo = without_fold[check.fold], check.photo
            found, most = scanner.scan(self._views(check)), MOST_UNSURE + len(photo.labels)
            held_out.append((photo, scanner.report(found, photo.width, photo.height, most=most)))
        for page in self.blanks:
            scanner = without_fold[page.fold]
            alarms = scanner.report(
                scanner.scan([View(_WHOLE_SHEET, page.cells)]), SHEET_PX, SHEET_PX, most=MOST_UNSURE
            )
            clutter.append(alarms.objects.scores.tolist())
        return Trained(final, held_out, clutter, self.details | details)

    def _views(self, check: Check) -> Iterable[View]:
        if check.views is not None:
            return check.views
        tiles = self.search.tiles(check.photo.width, check.photo.height)
        return views_of(open_photo(check.photo), tiles, self.search.features)


def prepare(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
    rng: Generator,
) -> Lesson:
    """Choose the window and the features, and describe examples, clutter and whole photos."""
    if len(classes) > MOST_CLASSES:
        raise LimitError(
            f"A {options.kind} learns at most {MOST_CLASSES} classes, and the dataset has "
            f"{len(classes)}. Split it between several models."
        )
    names = tuple(kind.name for kind in classes)
    objects, folds = Objects.of(photos, names), fold_of(photos)
    box_sizes = [objects.boxes_xywh[objects.classes == kind, 2:] for kind in range(len(names))]
    turning = [turns_freely(each) for each in box_sizes]
    window = fit_window(box_sizes, turning, _WINDOW_AREA_PX[options.preset])
    lengths = np.array([np.median(each.max(axis=1)) for each in box_sizes])

    progress("cutting examples", 0.0)
    examples = cut_examples(photos, folds, objects, window, rng)
    scraps = cut_scraps(photos, folds, window.length / np.median(lengths), rng)
    sheets = list(make_sheets(examples, scraps, turning, window, rng))
    grey = all(_is_grey(each.pixels) for kind in examples for own in kind.values() for each in own)
    features = _fit_features([sheet for _, sheet in sheets], grey, options, rng)
    sizes = tuple(_learn_sizes(photos, name) for name in names)
    search = Search(names, lengths, sizes, _STEP[options.preset], window, features)

    pages, checks = [], []
    for done, (fold, sheet) in enumerate(sheets):
        progress("describing examples", SHARE_OF_WORK * (0.2 + 0.4 * done / len(sheets)))
        pages.append(Page(features(sheet.pixels), fold, sheet.boxes_xywh, sheet.classes))
    del sheets, examples, scraps  # several hundred megabytes
    blanks = [page for page in pages if not len(page.classes)]
    chosen = _photos_to_check(photos, folds, objects, search, rng)
    for done, (index, tiles, whole) in enumerate(chosen):
        progress("describing photos", SHARE_OF_WORK * (0.6 + 0.4 * done / len(chosen)))
        views, fold = list(views_of(open_photo(photos[index]), tiles, features)), int(folds[index])
        checks.append(Check(photos[index], fold, views if whole else None))
        own = objects.in_photo(index)
        boxes, marks = objects.boxes_xywh[own], np.minimum(objects.classes[own], OTHER)
        pages += [
            Page(view.cells, fold, view.tile.boxes_from_photo(boxes), marks) for view in views
        ]
    details = {
        "window_px": window.size.astype(int).tolist(),
        "object_size_px": {
            name: list(each.pixels) for name, each in zip(names, sizes, strict=True)
        },
        "turning_classes": [name for name, turns in zip(names, turning, strict=True) if turns],
        "grey": grey,
    }
    return Lesson(search, pages, checks, blanks, details)


def _is_grey(pixels: Pixels) -> bool:
    return bool(np.ptp(pixels[::4, ::4], axis=2).max() <= 2)


def _learn_sizes(photos: Sequence[Photo], name: str) -> Sizes:
    own = [(p, a) for p in photos for a in p.labels if a.class_name == name and not a.ignored]
    return learn_sizes(own, [max(label.box_xywh[2:]) for _, label in own])


def _fit_features(
    sheets: Sequence[Collage], grey: bool, options: TrainOptions, rng: Generator
) -> CellFeatures:
    filled = [sheet.pixels for sheet in sheets if len(sheet.classes)]
    sample = np.array([filled[index] for index in rng.permutation(len(filled))[:_SAMPLE_SHEETS]])
    names = ("gradients", "colour") if "auto" in options.basis else options.basis
    basis = make_basis(names, sample, rng)
    if options.radial:
        basis = with_radial_functions(basis, sample, rng)
    return fit_features(basis, grey, sample, _CHANNELS)


def _photos_to_check(
    photos: Sequence[Photo], folds: Ints, objects: Objects, search: Search, rng: Generator
) -> list[tuple[int, list[Tile], bool]]:
    """As many photos as there is room for, shared between the classes and the folds.

    Each comes with the tiles to keep, and whether those are all of its tiles.
    """
    shown = np.full(len(photos), IGNORED)
    np.maximum.at(shown, objects.photos, objects.classes)
    strata = (shown - IGNORED) * FOLDS + folds
    pool = balanced_sample(strata, _CHECKED_PHOTOS, rng)
    tiles = {index: search.tiles(photos[index].width, photos[index].height) for index in pool}
    pixels = {index: sum(math.prod(tile.size) for tile in own) for index, own in tiles.items()}
    # However large the photos are, each fold gets one with objects and one without.
    count = max(int(_CHECKED_PIXELS / (np.mean(list(pixels.values())) + 1)), 2 * FOLDS)
    chosen = pool[balanced_sample(strata[pool], count, rng)].tolist()
    share = min(1.5 * _CHECKED_PIXELS / (sum(pixels[index] for index in chosen) + 1), 1)
    kept = [[tile for tile in tiles[index] if rng.random() < share] for index in chosen]
    return [
        (index, own, len(own) == len(tiles[index])) for index, own in zip(chosen, kept, strict=True)
    ]
