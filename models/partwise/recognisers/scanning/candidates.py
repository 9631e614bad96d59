"""From the peaks of score maps to one box an object."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, Rows
from partwise.geometry.boxes import boxes_at, centres_of
from partwise.limits import MAX_OBJECTS_PER_PHOTO
from partwise.recognisers.framework.suppression import intersecting_pairs, suppress_pairs
from partwise.recognisers.scanning.pyramid import Tile
from partwise.recognisers.scanning.window import Window

PATCHES = 8  # given as the evidence of one object
MAX_CANDIDATES = 15 * MAX_OBJECTS_PER_PHOTO  # an object is seen at several scales
# Two boxes are one object if their intersection is this share of their union, or of the smaller.
_SAME_CLASS_OVERLAP, _SAME_CLASS_INSIDE, _ANY_CLASS_OVERLAP = 0.35, 0.7, 0.6
_AGREEING_OVERLAP = 0.5


@dataclass(frozen=True, eq=False)
class Candidates(Rows):
    """Possible objects, each with the patches that speak most for it."""

    classes: Ints  # (N,)
    scores: Floats  # (N,)
    boxes_xywh: Floats  # (N, 4)
    patches_xy: Floats  # (N, PATCHES, 2)
    support: Floats  # (N, PATCHES) in 0..1, the strongest first

    def to_photo(self, tile: Tile) -> Self:
        boxes, patches = tile.boxes_to_photo(self.boxes_xywh), tile.points_to_photo(self.patches_xy)
        return replace(self, boxes_xywh=boxes, patches_xy=patches)


def peaks(maps: Floats, floor: float, limit: int) -> tuple[Ints, Ints, Ints]:
    """The classes, rows and columns of the highest local maxima of (K, h, w) maps, best first."""
    nearby = np.array([cv2.dilate(values, np.ones((3, 3), np.uint8)) for values in maps])
    found = np.flatnonzero((maps >= nearby) & (maps > floor))
    best = found[np.argsort(-maps.ravel()[found], kind="stable")[:limit]]
    classes, rows, columns = np.unravel_index(best, maps.shape)
    return classes, rows, columns


def room_for(cells: Floats, window: Window) -> int:
    """How many candidates to take from a view: more than could lie in it side by side."""
    return 8 + 3 * cells.shape[0] * cells.shape[1] // window.cells


def strongest_patches(places_xy: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """From (N, P, 2) places and their (N, P) weights, the candidates' patches and support."""
    best = np.argsort(-weights, axis=1, kind="stable")[:, :PATCHES]
    support = np.take_along_axis(weights, best, axis=1).clip(0, 1)
    return np.take_along_axis(places_xy, best[..., None], axis=1), support


def best_of(every: Candidates, agreement: float) -> Candidates:
    """The best candidate of each object, best first.

    An object is seen at neighbouring scales too. Its box is the mean of those candidates' boxes,
    with weights that fall from 1 at its own score to 0 at `agreement` below it.
    """
    every = every[np.argsort(-every.scores, kind="stable")[:MAX_CANDIDATES]]
    boxes, scores, areas = every.boxes_xywh, every.scores, every.boxes_xywh[:, 2:].prod(axis=1)
    first, second, shared = intersecting_pairs(boxes)
    ious = shared / (areas[first] + areas[second] - shared)
    inside = shared > _SAME_CLASS_INSIDE * np.minimum(areas[first], areas[second])
    alike = every.classes[first] == every.classes[second]
    clash = (alike & ((ious > _SAME_CLASS_OVERLAP) | inside)) | (ious > _ANY_CLASS_OVERLAP)
    kept = suppress_pairs(first[clash], second[clash], scores)

    voting = alike & (ious > _AGREEING_OVERLAP)
    first, second = first[voting], second[voting]
    weights = (1 - (scores[first] - scores[second]) / agreement).clip(0, 1)
    votes = np.column_stack([np.ones(len(boxes)), centres_of(boxes), np.log(boxes[:, 2:])])
    sums = np.zeros_like(votes)
    np.add.at(sums, first, weights[:, None] * votes[second])
    means = sums[kept, 1:] / sums[kept, :1]
    return replace(every[kept], boxes_xywh=boxes_at(means[:, :2], np.exp(means[:, 2:])))
