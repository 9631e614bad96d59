"""Finds the local maxima of score maps."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, Points, Rows

_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)
# To the cells on the left, above, on the right and below.
_STEPS_ACROSS, _STEPS_DOWN = np.array([[-1, 0, 1, 0], [0, -1, 0, 1]])[..., None]


@dataclass(frozen=True, eq=False)
class Peaks(Rows):
    """P cells of (h, w, M) score maps."""

    rows: Ints  # (P,)
    columns: Ints  # (P,)
    channels: Ints  # (P,) the map of each
    scores: Floats  # (P,)

    def best(self, count: int) -> "Peaks":
        """The highest of all maps, best first."""
        return self[np.argsort(-self.scores, kind="stable")[:count]]

    def interpolated(self, maps: Floats) -> Points:
        """(P,) positions in cells: the top of a parabola through each peak and its neighbours."""
        rows = np.minimum(abs(self.rows + _STEPS_DOWN), maps.shape[0] - 1)
        columns = np.minimum(abs(self.columns + _STEPS_ACROSS), maps.shape[1] - 1)
        before, after = maps[rows, columns, self.channels].reshape(2, 2, -1)
        across, down = (after - before) / (2 * (2 * self.scores - before - after) + 1e-6)
        return self.columns + across + 1j * (self.rows + down)


def local_maxima(
    maps: Floats,
    min_score: float,
    *,
    max_per_map: float = math.inf,
    weak_score: float = -math.inf,
    max_weak_rank: int = 0,
) -> Peaks:
    """The peaks of (h, w, M) maps that are above `min_score`, by map and then best first.

    A peak of `weak_score` or less is kept only if it is among the `max_weak_rank` best of its map.
    """
    nearby = cv2.dilate(maps, _NEIGHBOURHOOD).reshape(maps.shape)
    [places] = ((maps >= nearby) & (maps > min_score)).ravel().nonzero()
    scores = maps.ravel()[places]
    cells, channels = np.divmod(places, maps.shape[2])
    order = np.lexsort((-scores, channels))
    ranks = np.arange(len(order)) - channels[order].searchsorted(channels[order])
    kept = order[(ranks < max_per_map) & ((scores[order] > weak_score) | (ranks < max_weak_rank))]
    return Peaks(*np.divmod(cells[kept], maps.shape[1]), channels[kept], scores[kept])
