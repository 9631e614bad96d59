"""Cuts a photo into overlapping tiles, so that memory is bounded whatever the photo's size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Points

HeatMaps = dict[tuple[str, str], Floats]  # by class and map name: (h, w), spanning the whole photo

MIN_TILE_PX = 32
_HEAT_MAP_PX = 256  # along the longer side, at most


@dataclass(frozen=True, eq=False)
class Tile:
    """The feature maps of a piece of a photo. Its pixel p shows the photo's origin + p / zoom."""

    maps: list[Floats]
    origin: complex
    zoom: float
    width: int
    height: int

    def to_photo(self, points: Points) -> Points:
        return self.origin + points / self.zoom


@dataclass(frozen=True)
class Tiling:
    """How tiles are laid over a scaled photo. Lengths are pixels of the tiles."""

    max_side_px: int = 896
    overlap_px: int = 128  # at least an object's length, so that each object is whole in some tile
    border_px: int = 4  # beyond the photo's edge, so that a peak can lie on the edge
    multiple_px: int = 8  # that the sides are rounded up to, or else to the features' stride
    centred: bool = False  # rounding extends both ends of a row of tiles, not just the far one

    def __post_init__(self) -> None:
        if not (
            0 <= 2 * self.overlap_px < self.max_side_px <= 2048
            and 0 <= self.border_px <= 64
            and 1 <= self.multiple_px <= 64
        ):
            raise ValueError("a tiling is out of range")

    def spans(self, length_px: float, stride: int) -> tuple[list[float], int]:
        """The starts and the common length of the tiles along one side of the photo."""
        multiple, overlap = max(self.multiple_px, stride), self.overlap_px
        advance = length_px + 2 * self.border_px - overlap
        count = max(1, math.ceil(advance / (self.max_side_px - overlap)))
        span = max(MIN_TILE_PX, multiple * math.ceil((advance / count + overlap) / multiple))
        excess = count * (span - overlap) + overlap - length_px
        first = -excess / 2 if self.centred else -self.border_px
        return [first + index * (span - overlap) for index in range(count)], span


def stitch(
    pieces: Iterable[tuple[Tile, float, Sequence[tuple[str, str]], Floats]], width: int, height: int
) -> HeatMaps:
    """Join the score maps of tiles into maps of the photo, keeping the maximum where they overlap.

    A piece is a tile, the stride of its maps in pixels, their M names, and the (h, w, M) maps.
    """
    zoom = min(1.0, _HEAT_MAP_PX / max(width, height))
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    stitched: HeatMaps = {}
    for tile, stride, names, maps in pieces:
        step, corner = zoom * stride / tile.zoom, tile.origin * zoom - (0.5 + 0.5j)
        matrix = np.array([[step, 0, corner.real], [0, step, corner.imag]])
        for name, scores in zip(names, maps.transpose(2, 0, 1), strict=True):
            stitched[name] = np.maximum(stitched.get(name, 0), cv2.warpAffine(scores, matrix, size))
    return stitched
