"""Turns the maps of any basis into one grid of cells, each with a few principal components."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels, check_shapes
from partwise.bases import Basis, Tap
from partwise.graph import Graph, Session
from partwise.recognisers.scanning.window import CELL_PX

# Coarser maps see far beyond a window: they blur an object's place, and learn its surroundings.
COARSEST_STRIDE = 16


@dataclass(frozen=True, eq=False)
class CellFeatures:
    """Projects a basis's maps onto the principal components of cells of 8 × 8 pixels.

    A cell stacks the values of finer maps that lie in it, and interpolates coarser maps.
    """

    basis: Basis
    grey: bool  # learned from grey photos, so colour would only be unfamiliar
    projection: Floats  # (channels, numbers of a cell): by tap, then channel, row and column
    bias: Floats

    def __post_init__(self) -> None:
        sizes = check_shapes(self, projection="C D", bias="C")
        if not 0 < sizes["C"] <= sizes["D"] == sum(_numbers(_taps(self.basis))):
            raise ValueError("CellFeatures.projection doesn't fit its basis")

    @property
    def channels(self) -> int:
        return len(self.bias)

    @property
    def taps(self) -> tuple[Tap, ...]:
        """The maps of the basis that are used."""
        return tuple(_taps(self.basis))

    def maps(self, images: Pixels) -> list[Floats]:
        """The cells of a batch of one image, as a tile holds them."""
        return [self(images[0])]

    def __call__(self, image: Pixels) -> Floats:
        """(H, W, 3), with sides that 16 divides, to (H / 8, W / 8, channels)."""
        if self.grey:
            image = np.dstack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)] * 3)
        maps = zip(self.basis.maps(image[None]), self.basis.taps, strict=True)
        return self._session(*(each for each, tap in maps if tap.stride <= COARSEST_STRIDE))[0][0]

    @cached_property
    def _session(self) -> Session:
        graph, taps = Graph(), self.taps
        blocks = np.split(self.projection, np.cumsum(_numbers(taps))[:-1], axis=1)
        terms = []
        for tap, block in zip(taps, blocks, strict=True):
            side, maps = _side(tap), graph.input([1, tap.channels, None, None])
            kernel = block.reshape(-1, tap.channels, side, side)
            term = graph.node("Conv", maps, kernel, self.bias / len(taps), strides=[side] * 2)
            if tap.stride > CELL_PX:
                term = graph.enlarge(term, tap.stride / CELL_PX)
            terms.append(term)
        return graph.compile(graph.node("Transpose", graph.node("Sum", *terms), perm=[0, 2, 3, 1]))


def fit_features(basis: Basis, grey: bool, crops: Pixels, channels: int) -> CellFeatures:
    """The principal components of the cells of (N, H, W, 3) `crops`, with a mean variance of 1."""
    sizes = _numbers(_taps(basis))
    # The numbers of a fine map are many and alike, and would crowd out the others.
    weights = np.repeat([1 / _side(tap) for tap in _taps(basis)], sizes)
    raw = CellFeatures(basis, grey, np.eye(sum(sizes), dtype=np.float32), np.zeros(sum(sizes)))
    cells = np.concatenate([raw(crop).reshape(-1, sum(sizes)) for crop in crops])
    mean, spread = cells.mean(axis=0, dtype=np.float64), cells.std(axis=0, dtype=np.float64)
    floors = [0.1 * part.mean() + 1e-6 for part in np.split(spread, np.cumsum(sizes)[:-1])]
    gain = weights / (spread + np.repeat(floors, sizes))
    cells = ((cells - mean) * gain).astype(np.float32)
    variances, directions = np.linalg.eigh((cells.T @ cells).astype(np.float64) / len(cells))
    variances, directions = variances[::-1][:channels], directions.T[::-1][:channels]
    # Halfway to whitening: the weak components count for more, and their noise not for too much.
    spreads = np.sqrt(np.maximum(variances, 0) + 1e-2 * variances.mean() + 1e-9)
    projection = directions * gain / np.sqrt(spreads * spreads.mean())[:, None]
    return CellFeatures(
        basis, grey, projection.astype(np.float32), (-projection @ mean).astype(np.float32)
    )


def _taps(basis: Basis) -> list[Tap]:
    return [tap for tap in basis.taps if tap.stride <= COARSEST_STRIDE]


def _side(tap: Tap) -> int:
    """How many of a map's cells lie along one of ours."""
    return max(CELL_PX // tap.stride, 1)


def _numbers(taps: Sequence[Tap]) -> list[int]:
    return [tap.channels * _side(tap) ** 2 for tap in taps]
