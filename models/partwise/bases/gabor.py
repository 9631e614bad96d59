"""Gabor filters: waves under a Gaussian window."""

import numpy as np

from partwise.bases.bank import FilterBank, offsets, unit_gain, window, without_mean

FREQUENCIES = tuple(np.linspace(0.2, 0.5, 5))  # radians a pixel of the 30 px patch
WIDTHS = tuple(np.linspace(0.1, 0.75, 5))
ORIENTATIONS = 4


def gabor_bank() -> FilterBank:
    """25 settings, by frequency and then width. The outputs are 4 even waves, then 4 odd ones."""
    directions = np.exp(1j * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS)
    along_px = 2 * (offsets() * directions.conj()[:, None, None]).real
    kernels = []
    for frequency in FREQUENCIES:
        waves = np.concatenate([np.cos(frequency * along_px), np.sin(frequency * along_px)])
        kernels += [without_mean(waves * window(width), window(width)) for width in WIDTHS]
    return FilterBank(unit_gain(np.array(kernels)))
