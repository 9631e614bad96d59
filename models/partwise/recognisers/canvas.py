"""A photo's pixels at any zoom, in the photo's own coordinates.

In a photo, pixel i spans i to i + 1. In a crop or a tile, pixel i is centred on i, as the cells of
feature maps are.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels, Points
from partwise.bases import Basis
from partwise.data.images import Picture
from partwise.recognisers.base import Checkpoint

_TILE_PX = 896  # bounds memory, whatever the photo's size
_OVERLAP_PX = 128  # about the longest that an object is in a search
_BORDER_PX = 4  # lets a part on the photo's edge be a peak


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


class Canvas:
    """Cuts crops and tiles from a photo, or from a `window` of it given as x, y, width, height."""

    def __init__(
        self,
        picture: Picture,
        zoom: float,
        window: tuple[float, ...] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        """`zoom` is the finest detail that is needed. `checkpoint` is called before each cut."""
        self._checkpoint = checkpoint
        pixels = picture.pixels(zoom)
        self._zoom_xy = np.divide(pixels.shape[1::-1], (picture.width, picture.height))
        self._corner, self.width, self.height = np.zeros(2), picture.width, picture.height
        if window:
            left, top, width, height = np.ceil(np.tile(self._zoom_xy, 2) * window).astype(int)
            pixels = pixels[top : top + height, left : left + width].copy()
            self._corner = (left, top) / self._zoom_xy
            self.width, self.height = pixels.shape[1::-1] / self._zoom_xy
        while self._zoom_xy[0] > 3 * zoom and min(pixels.shape[:2]) > 16:  # not every format
            pixels, self._zoom_xy = _halved(pixels), self._zoom_xy / 2  # decodes at reduced size
        self._levels = [pixels]

    def cut(self, origin: complex, steps: Floats, width: int, height: int) -> Pixels:
        """The image whose pixel p shows the photo at origin + `steps` @ p. Edges are repeated."""
        if self._checkpoint:
            self._checkpoint()
        step = math.sqrt(abs(steps[0, 0] * steps[1, 1] - steps[0, 1] * steps[1, 0]))
        # Bilinear sampling aliases little while it shrinks by less than about 1.6.
        level = max(0, math.floor(math.log2(step * self._zoom_xy[0] + 1e-9) + 0.35))
        while len(self._levels) <= level and min(self._levels[-1].shape[:2]) > 3:
            self._levels.append(_halved(self._levels[-1]))
        level = min(level, len(self._levels) - 1)
        zoom_xy = self._zoom_xy / 2**level
        matrix = np.empty((2, 3))
        matrix[:, :2] = steps * zoom_xy[:, None]
        matrix[:, 2] = ((origin.real, origin.imag) - self._corner) * zoom_xy - 0.5
        flags, edges = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        cut = cv2.warpAffine(self._levels[level], matrix, (width, height), None, flags, edges)
        return np.asarray(cut, np.uint8)

    def crop(self, centre: complex, step: complex, side: int) -> Pixels:
        """A square about `centre`, where one pixel to the right is `step` in the photo."""
        return self.cut(centre - step * middle(side), as_matrix(step), side, side)

    def tiles(self, basis: Basis, zoom: float) -> Iterator[Tile]:
        """Overlapping tiles that cover the canvas, computed one at a time."""
        multiple = max(8, *(tap.stride for tap in basis.taps))
        lefts, width = _spans(self.width * zoom, multiple)
        tops, height = _spans(self.height * zoom, multiple)
        for top in tops:
            for left in lefts:
                origin = complex(*self._corner) + complex(left, top) / zoom
                pixels = self.cut(origin, np.eye(2) / zoom, width, height)
                yield Tile(basis.maps(pixels[None]), origin, zoom, width, height)


def middle(side: int) -> complex:
    """The centre of a square crop."""
    return (side - 1) / 2 * (1 + 1j)


def as_matrix(factor: complex) -> Floats:
    """The 2 × 2 matrix that turns and scales as multiplying by `factor` does."""
    return np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])


def _halved(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.resize(pixels, None, None, 0.5, 0.5, cv2.INTER_AREA), np.uint8)


def _spans(length: float, multiple: int) -> tuple[list[int], int]:
    """The starts and the common length of equal tiles along one side."""
    whole = length + 2 * _BORDER_PX
    count = max(1, math.ceil((whole - _OVERLAP_PX) / (_TILE_PX - _OVERLAP_PX)))
    span = max(32, multiple * math.ceil(((whole - _OVERLAP_PX) / count + _OVERLAP_PX) / multiple))
    return [index * (span - _OVERLAP_PX) - _BORDER_PX for index in range(count)], span
