"""What the classical bases share: an image's octaves, and pooling over cells.

Arrays here are planes, (C, h, w) float32. Halving keeps pixel 2i as cell i, so cell i of every map
is centred on pixel i × stride.
"""

from abc import abstractmethod

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels
from partwise.bases.base import Basis, Tap

# One map an octave, each with cells of 4 of that octave's pixels.
STRIDES = (4, 8, 16)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class PyramidBasis(Basis):
    """A basis that works on one image at a time, which keeps its arrays in the CPU's cache."""

    @abstractmethod
    def image_maps(self, rgb: Floats) -> list[Floats]:
        """(3, H, W) in 0..1 to one (channels, ⌈H/stride⌉, ⌈W/stride⌉) array a tap."""

    def maps(self, images: Pixels) -> list[Floats]:
        count, height, width = images.shape[:3]
        maps: list[Floats] = [
            np.empty((count, t.channels, -(-height // t.stride), -(-width // t.stride)), np.float32)
            for t in self.taps
        ]
        for index, image in enumerate(images):
            for batch, single in zip(maps, self.image_maps(to_planes(image)), strict=True):
                batch[index] = single
        return maps


def octave_taps(channels: int) -> tuple[Tap, ...]:
    """One tap an octave. Their 3×3 windows span 12, 24 and 48 pixels."""
    return tuple(Tap(stride, channels, window=3) for stride in STRIDES)


def to_planes(image: Pixels) -> Floats:
    """(H, W, 3) bytes to (3, H, W) in 0..1."""
    return np.ascontiguousarray(image.transpose(2, 0, 1)) * np.float32(1 / 255)


def to_grey(rgb: Floats) -> Floats:
    """(3, H, W) to (1, H, W)."""
    return np.einsum("c,chw->hw", _LUMA, rgb)[None]


def halve(planes: Floats, times: int = 1) -> Floats:
    """Smooth with a binomial kernel and keep every second pixel, `times` times."""
    for _ in range(times):
        count, height, width = planes.shape
        halved = np.empty((count, (height + 1) // 2, (width + 1) // 2), np.float32)
        for plane, out in zip(planes, halved, strict=True):
            cv2.pyrDown(plane, dst=out)
        planes = halved
    return planes


def octaves(planes: Floats) -> list[Floats]:
    """The planes at full, half and quarter size: one for each of `STRIDES`."""
    levels = [planes]
    for _ in STRIDES[1:]:
        levels.append(halve(levels[-1]))
    return levels


def smooth(plane: Floats, sigma: float) -> Floats:
    """A Gaussian blur of one (h, w) plane."""
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma), np.float32)


def block_norm(cells: Floats, floor: float) -> Floats:
    """(C, h, w) to the (h, w) length of the cells' vectors around each cell, at least `floor`.

    Dividing by it removes the lighting; the floor keeps noise in flat regions from being raised.
    """
    return np.sqrt(smooth(np.einsum("chw,chw->hw", cells, cells), 1.0) + floor**2)
