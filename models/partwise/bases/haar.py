"""Overcomplete Haar wavelets, as in the detector of Papageorgiou, Oren and Poggio (1998).

Vertical, horizontal and diagonal wavelets overlap densely. Only a coefficient's size counts, since
an object may be darker or lighter than its ground. It is taken in the colour where it is largest,
and divided by the coefficients around it.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats
from partwise.bases.base import Tap
from partwise.bases.pyramid import PyramidBasis, block_norm, halve, octave_taps, octaves

SUPPORTS = (4, 8, 16)  # the wavelets' sides, in an octave's pixels
_FLOOR = 0.02


@dataclass(frozen=True)
class Haar(PyramidBasis):
    """A cell has three wavelets at each of three sizes: 1, 2 and 4 cells wide."""

    @property
    def taps(self) -> tuple[Tap, ...]:
        return octave_taps(3 * len(SUPPORTS))

    def image_maps(self, rgb: Floats) -> list[Floats]:
        return [
            np.concatenate([_cells(level, side) for side in SUPPORTS]) for level in octaves(rgb)
        ]


def _cells(rgb: Floats, support: int) -> Floats:
    cells = halve(np.max([np.abs(_coefficients(plane, support)) for plane in rgb], axis=0))
    return np.sqrt(cells / block_norm(cells, _FLOOR))


def _coefficients(plane: Floats, support: int) -> Floats:
    """(3, ⌈h/2⌉, ⌈w/2⌉): the vertical, horizontal and diagonal wavelets at every second pixel."""
    half, reach = support // 2, support // 4
    # A quadrant has an even side, so centred on a pixel it covers half of each end pixel.
    box = np.convolve(np.ones(half), [0.5, 0.5]) / half
    padded = cv2.copyMakeBorder(plane, reach, reach, reach, reach, cv2.BORDER_REFLECT_101)
    means = np.asarray(cv2.sepFilter2D(padded, -1, box, box), np.float32)
    top, bottom = means[:-half:2], means[half::2]
    both, rise = top + bottom, bottom - top
    left, right = np.s_[:, :-half:2], np.s_[:, half::2]
    return np.stack([both[right] - both[left], rise[right] + rise[left], rise[right] - rise[left]])
