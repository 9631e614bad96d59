"""From the peaks of score maps to one box an object."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from partwise.arrays import Floats, Ints, Rows, to_xy
from partwise.geometry.boxes import boxes_at, centres_of
from partwise.limits import MAX_OBJECTS_PER_PHOTO
from partwise.recognisers.framework.peaks import Peaks, local_maxima
from partwise.recognisers.framework.suppression import intersecting_pairs, suppress_pairs
from partwise.recognisers.framework.tiles import Tile

PATCHES = 8  # listed as the evidence of one object
MAX_CANDIDATES = 15 * MAX_OBJECTS_PER_PHOTO  # an object is seen at several scales
_SPARE_PEAKS = 8  # for a tile that is hardly larger than the window


@dataclass(frozen=True, eq=False)
class Candidates(Rows):
    """N possible objects, each with the patches that add most to its score."""

    classes: Ints  # (N,)
    scores: Floats  # (N,)
    boxes_xywh: Floats  # (N, 4)
    patches_xy: Floats  # (N, PATCHES, 2)
    support: Floats  # (N, PATCHES) in 0..1, the strongest first

    def to_photo(self, tile: Tile) -> Self:
        origin_xy = to_xy(np.array(tile.origin))
        boxes = self.boxes_xywh / tile.zoom + [*origin_xy, 0, 0]
        return replace(self, boxes_xywh=boxes, patches_xy=self.patches_xy / tile.zoom + origin_xy)


def strongest_patches(patches_xy: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The candidates' patches and support, from (N, P, 2) positions and their (N, P) weights."""
    best = np.argsort(-weights, axis=1, kind="stable")[:, :PATCHES]
    support = np.take_along_axis(weights, best, axis=1).clip(0, 1)
    return np.take_along_axis(patches_xy, best[..., None], axis=1), support


@dataclass(frozen=True)
class BoxDecoder:
    """The settings of peak finding, non-maximum suppression and box voting."""

    min_peak_score: float
    voting_margin: float  # a box's vote falls to 0 at this much below the winner's score
    voting_iou: float = 0.5  # with the winner, above which a box of its class votes
    peaks_per_window: int = 3  # of a tile's area: more than could lie side by side
    # Two boxes are one object above these.
    same_class_iou: float = 0.35
    same_class_inside: float = 0.7  # their intersection, over the smaller one
    any_class_iou: float = 0.6

    def __post_init__(self) -> None:
        if not (
            self.voting_margin > 0 and self.voting_iou < 1 and 1 <= self.peaks_per_window <= 16
        ):
            raise ValueError("the box decoder's settings are out of range")

    def peaks(self, maps: Floats, windows: float, min_score: float) -> Peaks:
        """The best peaks of a tile's (h, w, K) maps. Its area is that of this many `windows`."""
        found = local_maxima(maps, max(self.min_peak_score, min_score))
        return found.best(_SPARE_PEAKS + int(self.peaks_per_window * windows))

    def merge(self, candidates: Candidates) -> Candidates:
        """The best candidate of each object, best first.

        Its box is the weighted mean of those that the object has at neighbouring scales.
        """
        every = candidates[np.argsort(-candidates.scores, kind="stable")[:MAX_CANDIDATES]]
        boxes, scores, areas = every.boxes_xywh, every.scores, every.boxes_xywh[:, 2:].prod(axis=1)
        first, second, shared = intersecting_pairs(boxes)
        ious = shared / (areas[first] + areas[second] - shared)
        inside = shared > self.same_class_inside * np.minimum(areas[first], areas[second])
        alike = every.classes[first] == every.classes[second]
        same = (alike & ((ious > self.same_class_iou) | inside)) | (ious > self.any_class_iou)
        kept = suppress_pairs(first[same], second[same], scores)

        voting = alike & (ious > self.voting_iou)
        first, second = first[voting], second[voting]
        weights = (1 - (scores[first] - scores[second]) / self.voting_margin).clip(0, 1)
        votes = np.column_stack([np.ones(len(boxes)), centres_of(boxes), np.log(boxes[:, 2:])])
        sums = np.zeros_like(votes)
        np.add.at(sums, first, weights[:, None] * votes[second])
        means = sums[kept, 1:] / sums[kept, :1]
        return replace(every[kept], boxes_xywh=boxes_at(means[:, :2], np.exp(means[:, 2:])))
