"""Fourier magnitudes of the polar patch, which turning the image leaves alone."""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats, check_shapes
from partwise.bases.bank import RADIUS, NonlinearBank, offsets, window, without_mean

RADII = tuple(np.linspace(0.3, 0.8, 5))  # as shares of the patch's radius
HARMONICS = 5


@dataclass(frozen=True, eq=False)
class PolarFourier(NonlinearBank):
    """A ring's mean above the patch's, then the magnitudes of its first five harmonics."""

    def __post_init__(self) -> None:
        check_shapes(self, kernels=f"N {1 + 2 * HARMONICS} S S")
        super().__post_init__()

    @property
    def outputs(self) -> int:
        return 1 + HARMONICS

    def outputs_of(self, responses: Floats) -> Floats:
        cosines, sines = np.split(responses[1:], 2)
        return np.concatenate([responses[:1], np.sqrt(cosines**2 + sines**2)])


def polar_fourier_bank() -> PolarFourier:
    """5 rings, each about a kernel's pixel thick."""
    distance = np.abs(offsets())
    phases = np.arange(1, HARMONICS + 1)[:, None, None] * np.angle(offsets())
    waves = np.concatenate([[np.ones_like(distance)], np.cos(phases), np.sin(phases)])
    disc = window(np.inf)
    rings = [np.exp(-0.5 * (distance - r * RADIUS) ** 2) * disc * (distance > 0) for r in RADII]
    kernels = [without_mean(waves * ring / ring.sum(), disc) for ring in rings]
    return PolarFourier(np.array(kernels, np.float32))
