"""Sinusoids of the patch x: sin(ω u·x) and cos(ω u·x), for a few directions u.

Where ω u·x is small, the sine is linear in the patch and the cosine measures its energy. At higher
frequencies they are Fourier features of a radial kernel (Rahimi and Recht, 2007).
"""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats
from partwise.bases.bank import SIDE, NonlinearBank, offsets, unit_gain, window, without_mean

FREQUENCIES = tuple(np.geomspace(0.75, 6, 5))  # radians for a response as large as the contrast
_WIDTH = 0.4


@dataclass(frozen=True, eq=False)
class Sinusoids(NonlinearBank):
    """The sine of each response, then 1 − its cosine, so that a flat patch gives zeros."""

    @property
    def outputs(self) -> int:
        return 2 * self.kernels.shape[1]

    def outputs_of(self, responses: Floats) -> Floats:
        return np.concatenate([np.sin(responses), 1 - np.cos(responses)])


def sinusoid_bank() -> Sinusoids:
    """5 frequencies. The directions are the 9 smoothest cosines, where patches vary most."""
    phase = np.pi * (offsets() / SIDE + 0.5 + 0.5j)
    patterns = [
        np.cos(x * phase.real) * np.cos(y * phase.imag) for x in range(4) for y in range(4 - x)
    ]
    directions = unit_gain(without_mean(np.array(patterns[1:]) * window(_WIDTH), window(_WIDTH)))
    return Sinusoids(np.array([frequency * directions for frequency in FREQUENCIES], np.float32))
