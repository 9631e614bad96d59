"""Colour statistics: the mean and the spread of brightness and of two opponent colours."""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats
from partwise.bases.base import Tap
from partwise.bases.pyramid import PyramidBasis, halve, octave_taps, octaves

_DARK = 0.1  # below this brightness, colour is mostly noise
# Well above the rounding of a variance in float32, so that flat regions are exactly alike.
_LEAST_VARIANCE = 1e-5


@dataclass(frozen=True)
class Colour(PyramidBasis):
    """A cell has the means of brightness, red−green and yellow−blue, then their deviations.

    The two colours are divided by the brightness, so that shade changes them little.
    """

    @property
    def taps(self) -> tuple[Tap, ...]:
        return octave_taps(6)

    def image_maps(self, rgb: Floats) -> list[Floats]:
        red, green, blue = rgb
        brightness = (red + green + blue) / 3
        gain = 1 / (brightness + _DARK)
        values = np.stack([brightness, (red - green) * gain, (brightness - blue) * 1.5 * gain])
        moments = octaves(halve(np.concatenate([values, values**2]), 2))
        for cells in moments:
            cells[3:] = np.sqrt(np.maximum(cells[3:] - cells[:3] ** 2, _LEAST_VARIANCE))
        return moments
