"""Histograms of gradient directions, normalised by their neighbours.

After Dalal and Triggs (2005), with both signed and unsigned directions as in Felzenszwalb,
Girshick, McAllester and Ramanan (2010).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats
from partwise.bases.base import Tap
from partwise.bases.pyramid import PyramidBasis, block_norm, halve, octave_taps, octaves

DIRECTIONS = 18
_FLOOR = 0.01  # a slope of about one grey level a pixel


@dataclass(frozen=True)
class Gradients(PyramidBasis):
    """A cell has 18 signed directions from +x towards +y, 9 unsigned ones, and its contrast."""

    @property
    def taps(self) -> tuple[Tap, ...]:
        return octave_taps(DIRECTIONS + DIRECTIONS // 2 + 1)

    def image_maps(self, rgb: Floats) -> list[Floats]:
        return [_normalised(halve(_votes(level), 2)) for level in octaves(rgb)]


def _votes(rgb: Floats) -> Floats:
    """(DIRECTIONS, h, w): each pixel's slope, shared between its two nearest directions."""
    slope, angle = _steepest(rgb)
    position = angle.ravel() * np.float32(DIRECTIONS / (2 * np.pi))
    lower = np.floor(position)
    upper_vote = slope.ravel() * (position - lower)
    # Two spare planes take the votes that wrap around, which is quicker than a modulo a pixel.
    votes = np.zeros((DIRECTIONS + 2, *slope.shape), np.float32)
    index = lower.astype(np.intp) * slope.size + np.arange(slope.size)
    votes.ravel()[index] = slope.ravel() - upper_vote
    votes[1:].ravel()[index] = upper_vote
    votes[:2] += votes[DIRECTIONS:]
    return votes[:DIRECTIONS]


def _steepest(rgb: Floats) -> tuple[Floats, Floats]:
    """The slope and direction (0 to 2π) at each pixel, in the colour where it is steepest."""
    dx = [cv2.Sobel(plane, cv2.CV_32F, 1, 0, ksize=1) for plane in rgb]
    dy = [cv2.Sobel(plane, cv2.CV_32F, 0, 1, ksize=1) for plane in rgb]
    # Squared until the end. cv2.magnitude rounds by where its arrays lie, so runs would differ.
    slope = dx[0] ** 2 + dy[0] ** 2
    for x, y in zip(dx[1:], dy[1:], strict=True):
        other = x**2 + y**2
        steeper = (other > slope).view(np.uint8)
        for source, best in ((x, dx[0]), (y, dy[0]), (other, slope)):
            cv2.copyTo(source, steeper, best)
    return np.sqrt(slope, dtype=np.float32), np.asarray(cv2.phase(dx[0], dy[0]), np.float32)


def _normalised(signed: Floats) -> Floats:
    unsigned = signed[: DIRECTIONS // 2] + signed[DIRECTIONS // 2 :]
    norm = block_norm(unsigned, _FLOOR)
    # The root keeps one strong edge from drowning the others, as clipping does in the papers.
    return np.sqrt(np.concatenate([signed / norm, unsigned / norm, norm[None]]))
