"""A photo's pixels at any zoom, in the photo's own coordinates.

In a photo, pixel i spans i to i + 1. In a crop or a tile, pixel i is centred on i, as the cells of
feature maps are.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import cv2
import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Pixels
from partwise.bases import Tap
from partwise.data.dataset import Photo
from partwise.data.images import Picture
from partwise.geometry.boxes import centres_of, overlap
from partwise.recognisers.base import Checkpoint
from partwise.recognisers.framework.tiles import Tile, Tiling

_DEFAULT_TILING = Tiling()


class FeatureExtractor(Protocol):
    """A basis, or anything else that turns (N, H, W, 3) images into feature maps."""

    @property
    def taps(self) -> tuple[Tap, ...]: ...

    def maps(self, images: Pixels) -> list[Floats]: ...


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
        self.checkpoint = checkpoint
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
        if self.checkpoint:
            self.checkpoint()
        (xx, xy), (yx, yy) = steps.tolist()
        (zoom_x, zoom_y), (left, top) = self._zoom_xy.tolist(), self._corner.tolist()
        # Bilinear sampling aliases little while it shrinks by less than about 1.6.
        shrinking = math.sqrt(abs(xx * yy - xy * yx)) * zoom_x
        level = max(0, math.floor(math.log2(shrinking + 1e-9) + 0.35))
        levels = self._levels
        while len(levels) <= level and min(levels[-1].shape[:2]) > 3:
            self._levels = levels = [*levels, _halved(levels[-1])]  # other threads may be cutting
        level = min(level, len(levels) - 1)
        zoom_x, zoom_y, origin = zoom_x / 2**level, zoom_y / 2**level, complex(origin)
        matrix = np.array(
            [
                [xx * zoom_x, xy * zoom_x, (origin.real - left) * zoom_x - 0.5],
                [yx * zoom_y, yy * zoom_y, (origin.imag - top) * zoom_y - 0.5],
            ]
        )
        flags, edges = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        cut = cv2.warpAffine(levels[level], matrix, (width, height), None, flags, edges)
        return np.asarray(cut, np.uint8)

    def crop(self, centre: complex, step: complex, side: int) -> Pixels:
        """A square about `centre`, where one pixel to the right is `step` in the photo."""
        return self.cut(centre - step * middle(side), as_matrix(step), side, side)

    def tiles(
        self,
        features: FeatureExtractor,
        zoom: float,
        tiling: Tiling = _DEFAULT_TILING,
        window: tuple[float, ...] | None = None,
    ) -> Iterator[Tile]:
        """Overlapping tiles that cover the canvas or a `window` of it, computed one at a time."""
        x, y, *extent = window or (*self._corner, self.width, self.height)
        stride = max(tap.stride for tap in features.taps)
        lefts, width = tiling.spans(extent[0] * zoom, stride)
        tops, height = tiling.spans(extent[1] * zoom, stride)
        for top in tops:
            for left in lefts:
                origin = complex(x, y) + complex(left, top) / zoom
                pixels = self.cut(origin, np.eye(2) / zoom, width, height)
                yield Tile(features.maps(pixels[None]), origin, zoom, width, height)


def random_window(
    photo: Photo, side_px: float, rng: Generator
) -> tuple[Photo, tuple[float, ...] | None]:
    """Bound the area of a training photo to `side_px` squared, about one of its objects.

    Returns the photo with the labels in the window, of which those that it cuts are ignored, and
    the window's x, y, width and height. A small photo needs no window.
    """
    whole = np.array([photo.width, photo.height])
    if whole.prod() <= side_px**2:
        return photo, None
    extent = np.minimum(whole, max(side_px, side_px**2 / whole.min()))
    boxes = np.reshape([label.box_xywh for label in photo.labels], (-1, 4))
    centre = rng.choice(centres_of(boxes)) if len(boxes) else rng.random(2) * whole
    window = np.concatenate([(centre - extent / 2).clip(0, whole - extent), extent])
    shares = overlap(boxes, window, of_first=True)[:, 0]
    labels = tuple(
        label if share > 0.9 else replace(label, ignored=True)
        for label, share in zip(photo.labels, shares, strict=True)
        if share > 0
    )
    return replace(photo, labels=labels), tuple(window.tolist())


def middle(side: int) -> complex:
    """The centre of a square crop."""
    return (side - 1) / 2 * (1 + 1j)


def as_matrix(factor: complex) -> Floats:
    """The 2 × 2 matrix that turns and scales as multiplying by `factor` does."""
    return np.array([[factor.real, -factor.imag], [factor.imag, factor.real]])


def _halved(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.resize(pixels, None, None, 0.5, 0.5, cv2.INTER_AREA), np.uint8)
