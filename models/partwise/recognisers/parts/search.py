"""The coarse search of a whole photo: part hypotheses → accepted groups → candidate objects."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from partwise.arrays import NONE, Bools, Floats, Ints, Points, check_shapes
from partwise.classifiers.radial import in_blocks
from partwise.geometry.frames import fit_similarity
from partwise.geometry.groups import Arrangements, GroupModel, Hypotheses
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.framework.peaks import local_maxima
from partwise.recognisers.framework.suppression import nearby_pairs, suppress_pairs
from partwise.recognisers.framework.tiles import Tile
from partwise.recognisers.parts.stage import Stage

_MOST_PEAKS = 1024  # of a part in a tile: more than it has room for objects
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class SearchSettings:
    """Scores are in 0..1, and lengths are shares of the object's size."""

    min_peak: float = 0.04  # a lower peak is no hypothesis
    strong_peak: float = 0.15  # a part keeps every peak from here up
    weak_peaks: int = 3  # and of the others, those among its best few
    leading_groups: int = 8  # the best arrangements propose, beside the best of each hypothesis
    scale_reach: float = 1.7  # the factor by which an object may differ from a level's size
    group_weight: float = 0.2  # in a proposal's score; the rest is the parts' maps
    duplicate_distance: float = 0.3  # proposals whose parts are nearer on average are one
    support_radius: float = 0.2  # a hypothesis this near to where its part should be supports it


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the search found in one tile. Points are in the photo."""

    hypotheses: Hypotheses  # (P)
    groups: Arrangements
    owners: Ints  # (P,) the one candidate that each hypothesis supports, or NONE
    landmarks: Points  # (Q, L) of the candidates
    scores: Floats  # (Q,)

    def group_owners(self) -> Ints:
        """(A,) the candidate that holds all of each arrangement, or NONE."""
        return _sole_owners(self.owners, self.groups)


@dataclass(frozen=True, eq=False)
class CoarseSearch:
    """Finds a class's objects where they are about `object_px` long."""

    stage: Stage  # a map for each searched landmark, and votes for their offsets in x, then in y
    object_px: float
    searched: Ints  # (M,) the landmarks that have maps
    groups: GroupModel  # over those
    views: Points  # (T, L) training shapes that stand for all
    share: float = 1.0  # of the windows that are scored
    settings: SearchSettings = SearchSettings()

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

    def hypotheses(self, tile: Tile) -> tuple[Floats, Hypotheses]:
        """The part maps and their peaks, whose points are in units of `object_px`."""
        scores, *votes = self.stage(tile.maps, self.share)
        heat, settings = scores[0, :, :, : len(self.searched)].clip(0, 1), self.settings
        peaks = local_maxima(
            heat,
            settings.min_peak,
            max_per_map=_MOST_PEAKS,
            weak_score=settings.strong_peak,
            max_weak_rank=settings.weak_peaks,
        )
        points = (peaks.interpolated(heat) / self._cells_an_object).astype(np.complex64)
        voted = np.zeros((len(points), 0), np.complex64)
        if votes:
            cast, count = votes[0][0, peaks.rows, peaks.columns], len(self.searched)
            offsets = cast[:, :count] + 1j * cast[:, count:]
            voted = offsets + (points - offsets[np.arange(len(points)), peaks.channels])[:, None]
        return heat, Hypotheses(peaks.channels, points, peaks.scores, voted)

    def __call__(self, tile: Tile, shape: ShapeModel) -> Evidence:
        heat, found = self.hypotheses(tile)
        accepted = self.groups.accept(found)
        in_photo = replace(found, points=tile.to_photo(found.points * self.object_px))
        if not len(accepted.members):
            owners = np.full(len(found.parts), NONE)
            return Evidence(in_photo, accepted, owners, self.views[:0], accepted.confidences)

        leaders = accepted[self._leaders(accepted)]
        centres, axes, views, scores = self._propose(found, leaders, heat, shape)
        placed = centres[:, None] + axes[:, None] * self._searched_views[views]
        reach = self.settings.duplicate_distance * abs(axes)
        first, second = nearby_pairs(placed @ self._evenly, reach)
        same = abs(placed.take(first, 0) - placed.take(second, 0)) @ self._evenly < reach[first]
        kept = suppress_pairs(first[same], second[same], scores)

        placed, views = placed[kept], views[kept]
        proposals, rows = self._support(found, placed, abs(axes[kept]), leaders.members[kept])
        owners = self._assign(found, proposals, rows, placed, scores[kept])
        consensus = self.groups.consensus(accepted, _sole_owners(owners, accepted), len(kept))
        weights, sums = np.zeros(placed.shape, np.float32), np.zeros(placed.shape, np.complex64)
        slots, strengths = proposals * placed.shape[1] + found.parts[rows], found.scores[rows]
        np.add.at(weights.ravel(), slots, strengths)
        np.add.at(sums.ravel(), slots, strengths * found.points[rows])
        centres, axes = self._fit(
            self._searched_views[views], sums / (weights + 1e-12), weights, shape
        )
        landmarks = centres[:, None] + axes[:, None] * self.views[views]
        scores = (scores[kept] + consensus) / 2
        return Evidence(
            in_photo, accepted, owners, tile.to_photo(landmarks * self.object_px), scores
        )

    def _leaders(self, accepted: Arrangements) -> Ints:
        """The arrangements that propose. Every object has some, however many objects there are."""
        order = (-accepted.confidences).argsort()
        leading = np.arange(len(order)) < self.settings.leading_groups
        members = accepted.members.take(order, 0)
        leading[_firsts(members.ravel()) // members.shape[1]] = True
        return order[leading]

    def _propose(
        self, found: Hypotheses, leaders: Arrangements, heat: Floats, shape: ShapeModel
    ) -> tuple[Points, Points, Ints, Floats]:
        """Lay every view on each arrangement, and keep the one that best agrees with all maps.

        Returns the (G,) centres, axes, views and scores.
        """
        model = self._searched_views[:, found.parts[leaders.members]]  # (T, G, 4)
        centres, axes = self._fit(model, found.points[leaders.members], None, shape)
        placed = centres[..., None] + axes[..., None] * self._searched_views[:, None]
        cells = self._cells_an_object * placed + (1.5 + 1.5j)
        # Blurring lets a part lie a little off its place; the margin stands for the outside.
        blurred = cv2.addWeighted(heat, 0.5, cv2.dilate(heat, _NEIGHBOURHOOD), 0.5, 0)
        padded = cv2.copyMakeBorder(blurred, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        height, width, parts = padded.shape
        rows = cells.imag.clip(0, height - 1).astype(np.intp)
        columns = cells.real.clip(0, width - 1).astype(np.intp)
        agreement = padded.take((rows * width + columns) * parts + np.arange(parts)) @ self._evenly
        best, weight = (
            (agreement.argmax(axis=0), np.arange(axes.shape[1])),
            self.settings.group_weight,
        )
        scores = (1 - weight) * agreement[best] + weight * leaders.confidences
        return centres[best], axes[best], best[0], scores

    def _support(
        self, found: Hypotheses, placed: Points, sizes: Floats, members: Ints
    ) -> tuple[Ints, Ints]:
        """Pairs of a proposal and a hypothesis: of its group, or near where its part should be."""

        def agreeing(rows: Ints) -> Bools:
            distances = abs(placed[rows].take(found.parts, axis=1) - found.points)
            return distances < self.settings.support_radius * sizes[rows, None]

        support = in_blocks(agreeing, np.arange(len(placed)), len(found.parts))
        support[np.arange(len(placed))[:, None], members] = True
        proposals, rows = np.divmod(support.ravel().nonzero()[0], len(found.parts))
        return proposals, rows

    def _assign(
        self, found: Hypotheses, proposals: Ints, rows: Ints, placed: Points, scores: Floats
    ) -> Ints:
        """(P,) for each hypothesis, the best of the proposals that it supports, or NONE."""
        claims = scores[proposals]
        if found.votes.size:  # between touching objects, it goes to the one that it votes for
            errors = abs(found.votes.take(rows, 0) - placed.take(proposals, 0)) ** 2 @ self._evenly
            claims = claims / (1 + errors / (2 * self.groups.association.vote_error**2))
        order = (-claims).argsort(kind="stable")
        won = order[_firsts(rows[order])]
        claimed, winners = rows[won], proposals[won]
        # A proposal keeps one of each part: the strongest, as rows are best first.
        kept = _firsts(winners * placed.shape[1] + found.parts[claimed])
        owners = np.full(len(found.parts), NONE)
        owners[claimed[kept]] = winners[kept]
        return owners

    def _fit(
        self, model: Points, seen: Points, weights: Floats | None, shape: ShapeModel
    ) -> tuple[Points, Points]:
        """A similarity fit, held to the sizes and angles that this level searches."""
        tilt = math.pi if self.groups.any_angle else math.radians(shape.tilt_deg)
        reach = self.settings.scale_reach

        def constrain(axes: Points) -> Points:
            return abs(axes).clip(1 / reach, reach) * np.exp(1j * np.angle(axes).clip(-tilt, tilt))

        return fit_similarity(model, seen, weights, constrain)

    @property
    def _cells_an_object(self) -> float:
        return self.object_px / self.stage.stride

    @cached_property
    def _searched_views(self) -> Points:
        return self.views[:, self.searched]

    @cached_property
    def _evenly(self) -> Floats:
        """A product with this is the mean over the searched parts, and quicker than `mean`."""
        return np.full(len(self.searched), 1 / len(self.searched), np.float32)


def _sole_owners(owners: Ints, accepted: Arrangements) -> Ints:
    each = owners[accepted.members.T.copy()]
    return np.where((each == each[0]).all(axis=0), each[0], NONE)


def _firsts(keys: Ints) -> Ints:
    """Where each of the small whole numbers in `keys` first occurs, from the least number up."""
    firsts = np.full(keys.max() + 1, len(keys))
    np.minimum.at(firsts, keys, np.arange(len(keys)))
    return firsts[firsts < len(keys)]
