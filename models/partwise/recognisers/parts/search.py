"""The coarse search of a whole photo: part hypotheses → accepted groups → candidate objects."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from partwise.arrays import Bools, Floats, Ints, Points, check_shapes
from partwise.geometry.boxes import suppress
from partwise.geometry.groups import GroupModel, Hypotheses
from partwise.geometry.shapes import ShapeModel, fit_similarity
from partwise.recognisers.framework.peaks import local_maxima
from partwise.recognisers.framework.tiles import Tile
from partwise.recognisers.parts.stage import Stage

MOST_CANDIDATES = 100  # of a class, in a photo
AGREEMENT = 0.2  # of an object's size: a hypothesis this near where a part should be supports it
_LEAST_PEAK = 0.04
_SURE_PEAK = 0.15  # a part keeps all of its peaks from here up, and its best few below
_FEW_PEAKS, _MOST_PEAKS = 3, 64
_SCALE_REACH = 1.7  # how far from the usual size an object may be, in one level of the search
_SAME_OBJECT = 0.3  # of its size: the mean distance between two proposals' parts
_GROUP_SHARE = 0.2  # of a proposal's score; the rest is the parts' maps where it expects them
_AROUND = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the search found in one tile. Points are in the photo."""

    hypotheses: Hypotheses
    groups: Ints  # (A, 4) hypotheses of each accepted group
    confidences: Floats  # (A,)
    landmarks: Points  # (Q, L) of the candidates
    scores: Floats  # (Q,)
    support: Bools  # (Q, P) whether a hypothesis agrees with a candidate


@dataclass(frozen=True, eq=False)
class CoarseSearch:
    """Finds a class's objects where they are about `object_px` long."""

    stage: Stage  # one map for each searched landmark
    object_px: float
    searched: Ints  # (M,) the landmarks that have maps
    groups: GroupModel  # over those
    views: Points  # (T, L) training shapes that stand for all
    share: float = 1.0  # of the windows that are scored

    def __post_init__(self) -> None:
        sizes = check_shapes(self, searched="M", views="T L")
        if sizes["M"] != len(self.groups.reach) or sizes["T"] > 256 or sizes["M"] > 64:
            raise ValueError("the search's parts don't fit its groups")
        if not (16 <= self.object_px <= 256 and 0.01 <= self.share <= 1):
            raise ValueError("the search's size or share is out of range")
        if not ((self.searched >= 0) & (self.searched < sizes["L"])).all():
            raise ValueError("the search names a part that the class doesn't have")

    def heat(self, tile: Tile) -> Floats:
        """(h, w, M) part scores, in 0..1."""
        return self.stage(tile.maps, self.share)[0][0, :, :, : len(self.searched)].clip(0, 1)

    def __call__(self, tile: Tile, shape: ShapeModel) -> Evidence:
        heat = self.heat(tile)
        unit = self.object_px / self.stage.stride  # points are in units of the usual size
        found = find_peaks(heat, unit)
        groups, confidences = self.groups.accept(found)
        in_photo = Hypotheses(
            found.parts, tile.to_photo(found.points * self.object_px), found.scores
        )
        if not len(groups):
            nothing = self.views[:0], confidences, np.zeros((0, len(found.parts)), bool)
            return Evidence(in_photo, groups, confidences, *nothing)
        leaders = _leading_groups(groups, confidences)
        centres, axes, views, scores = self._propose(found, groups[leaders], heat, unit, shape)
        scores = (1 - _GROUP_SHARE) * scores + _GROUP_SHARE * confidences[leaders]

        placed = centres[:, None] + axes[:, None] * self._searched_views[views]
        apart = abs(placed[:, None] - placed).mean(axis=2)
        kept = suppress(apart < _SAME_OBJECT * abs(axes)[:, None], scores, MOST_CANDIDATES)
        placed, axes, views = placed[kept], axes[kept], views[kept]

        # A candidate stands on its group and on every hypothesis that agrees with it.
        support = abs(placed[:, found.parts] - found.points) < AGREEMENT * abs(axes)[:, None]
        support[np.arange(len(kept))[:, None], groups[leaders[kept]]] = True
        agreeing = support[:, groups].min(axis=2)
        consensus = self.groups.consensus(found.parts[groups], confidences, agreeing)
        model = self._searched_views[views][:, found.parts]
        centres, axes = self._fit(model, found.points, support * found.scores, shape)
        landmarks = centres[:, None] + axes[:, None] * self.views[views]
        return Evidence(
            in_photo,
            groups,
            confidences,
            tile.to_photo(landmarks * self.object_px),
            (scores[kept] + consensus) / 2,
            support,
        )

    def _propose(
        self, found: Hypotheses, groups: Ints, heat: Floats, unit: float, shape: ShapeModel
    ) -> tuple[Points, Points, Ints, Floats]:
        """Lay every view on each group, and keep the one that best agrees with all parts' maps."""
        model = self._searched_views[:, found.parts[groups]]  # (T, G, 4)
        centres, axes = self._fit(model, found.points[groups], None, shape)
        cells = unit * (centres[..., None] + axes[..., None] * self._searched_views[:, None])
        # Blurring lets a part lie a little off its place; the margin stands for the outside.
        padded = np.zeros((heat.shape[0] + 2, heat.shape[1] + 2, heat.shape[2]), np.float32)
        padded[1:-1, 1:-1] = (heat + cv2.dilate(heat, _AROUND)) / 2
        rows = (cells.imag + 1.5).clip(0, len(padded) - 1).astype(np.intp)
        columns = (cells.real + 1.5).clip(0, padded.shape[1] - 1).astype(np.intp)
        agreement = padded[rows, columns, np.arange(heat.shape[2])].mean(axis=2)
        best = agreement.argmax(axis=0), np.arange(len(groups))
        return centres[best], axes[best], best[0], agreement[best]

    @staticmethod
    def _fit(
        model: Points, seen: Points, weights: Floats | None, shape: ShapeModel
    ) -> tuple[Points, Points]:
        """A similarity fit, held to the sizes and angles that this level searches."""
        tilt = math.pi if shape.turns else math.radians(shape.tilt_deg)

        def hold(axes: Points) -> Points:
            sizes = abs(axes).clip(1 / _SCALE_REACH, _SCALE_REACH)
            return sizes * np.exp(1j * np.angle(axes).clip(-tilt, tilt))

        return fit_similarity(model, seen, weights, hold)

    @cached_property
    def _searched_views(self) -> Points:
        return self.views[:, self.searched]


def find_peaks(heat: Floats, unit: float) -> Hypotheses:
    """The local maxima of (h, w, M) maps, between cells, in steps of `unit` cells."""
    peaks = local_maxima(
        heat, _LEAST_PEAK, max_per_map=_MOST_PEAKS, weak_score=_SURE_PEAK, max_weak_rank=_FEW_PEAKS
    )
    points = peaks.interpolated(heat) / unit
    return Hypotheses(peaks.channels, points.astype(np.complex64), peaks.scores)


def _leading_groups(groups: Ints, confidences: Floats) -> Ints:
    """The best few groups, and the best of each hypothesis: every object has some, however many."""
    order = (-confidences).argsort()
    leading = np.arange(len(order)) < 8
    leading[np.unique(groups[order].ravel(), return_index=True)[1] // groups.shape[1]] = True
    return order[leading][: 6 * MOST_CANDIDATES]
