"""Local eigenfilters: the principal components of patches under a Gaussian window."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partwise.arrays import Floats, Pixels
from partwise.bases.bank import SIDE, FilterBank, offsets, window
from partwise.bases.pyramid import halve, to_grey, to_planes

WIDTHS = tuple(np.linspace(0.15, 0.75, 10))
COMPONENTS = 10
_CROPS, _PATCHES_A_CROP = 200, 50
_PRIOR = 1e-6


def eigenfilter_bank(crops: Pixels, rng: np.random.Generator) -> FilterBank:
    """10 window widths, each with 10 components of patches drawn from (N, H, W, 3) `crops`."""
    moments = _patch_moments(crops, rng)
    kernels = np.array([_components(moments, window(width).ravel()) for width in WIDTHS])
    # Components come with any sign, and those of like variance in any mixture. Settings can only be
    # added if output j means the same in each, so turn each set to match its inner neighbour.
    middle = len(kernels) // 2
    for index in [*range(middle + 1, len(kernels)), *range(middle - 1, -1, -1)]:
        neighbour = kernels[index - np.sign(index - middle)]
        left, _, right = np.linalg.svd(neighbour @ kernels[index].T)
        kernels[index] = left @ right @ kernels[index]
    kernels /= np.abs(kernels).sum(axis=2).mean(axis=1)[:, None, None]
    return FilterBank(kernels.reshape(len(WIDTHS), COMPONENTS, SIDE, SIDE).astype(np.float32))


def _patch_moments(crops: Pixels, rng: np.random.Generator) -> Floats:
    """(225, 225): the second moments of patches."""
    # A faint smooth prior gives sound filters even if the crops are blank.
    places = offsets().ravel()
    moments = _PRIOR * np.exp(-np.abs(places - places[:, None]) / SIDE)
    for index in rng.permutation(len(crops))[:_CROPS]:
        grey = np.pad(halve(to_grey(to_planes(crops[index])))[0], SIDE // 2, mode="reflect")
        everywhere = sliding_window_view(grey, (SIDE, SIDE))
        rows, columns = rng.integers(everywhere.shape[:2], size=(_PATCHES_A_CROP, 2)).T
        patches = everywhere[rows, columns].reshape(_PATCHES_A_CROP, -1).astype(np.float64)
        moments += patches.T @ patches
    return moments


def _components(moments: Floats, envelope: Floats) -> Floats:
    """(10, 225) kernels, which take a patch's mean away, window it and project it."""
    windowing = np.diag(envelope) - np.outer(envelope, envelope) / envelope.sum()
    _, vectors = np.linalg.eigh(windowing @ moments @ windowing)
    return vectors[:, ::-1][:, :COMPONENTS].T @ windowing
