"""Filter banks: one family of filters, with m outputs at each of n settings.

The source's patch is 30 pixels wide, and its filters are smooth at that size. So they are held as
15×15 kernels and run on the image at half size, at a sixteenth of the cost.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from partwise.arrays import Floats, Points, check_shapes
from partwise.bases.base import Tap
from partwise.bases.pyramid import PyramidBasis, halve, octave_taps, octaves, smooth, to_grey

SIDE = 15
RADIUS = SIDE / 2
_FLOOR = 0.02  # the least contrast: about five grey levels
_MOST_KERNELS = 1024


@dataclass(frozen=True, eq=False)
class FilterBank(PyramidBasis):
    """Linear filters of the grey patch, divided by its contrast.

    The first tap is the source's basis: all n × m outputs, setting by setting. The others give it
    context, at three octaves: the middle setting's positive and negative outputs, pooled over
    cells, and the brightness and contrast that the filters don't see.
    """

    kernels: Floats  # (n, kernels a setting, 15, 15)

    def __post_init__(self) -> None:
        sizes = check_shapes(self, kernels=f"N K {SIDE} {SIDE}")
        if not 0 < sizes["N"] * sizes["K"] <= _MOST_KERNELS:
            raise ValueError(f"A filter bank holds 1 to {_MOST_KERNELS} kernels")

    @property
    def settings(self) -> int:
        """n: how many settings the first tap holds."""
        return len(self.kernels)

    @property
    def outputs(self) -> int:
        """m: how many numbers a setting gives."""
        return self.kernels.shape[1]

    @property
    def taps(self) -> tuple[Tap, ...]:
        return (Tap(4, self.settings * self.outputs), *octave_taps(2 * self.outputs + 2))

    def mixed(self, alpha: Floats) -> Self:
        """The basis of one setting, Σ_k α_k φ_k. With α folded in, it costs m convolutions."""
        folded = np.tensordot(alpha, self.kernels, axes=1)
        return replace(self, kernels=folded[None].astype(np.float32))

    def outputs_of(self, responses: Floats) -> Floats:
        """The responses of a setting's kernels, (K, ...), to its outputs, (m, ...)."""
        return responses

    def all_settings(self, responses: Floats) -> Floats:
        """Every kernel's responses, (n, K, h, w), to the first tap as (settings, m, h, w)."""
        return responses

    def image_maps(self, rgb: Floats) -> list[Floats]:
        middle = self.kernels[len(self.kernels) // 2]
        maps = []
        for octave, (grey,) in enumerate(octaves(to_grey(rgb))):
            rows, (brightness, contrast) = _unfold(grey), lighting(grey)
            outputs = self.outputs_of(_correlate(middle, rows) / contrast)
            rectified = np.maximum(np.concatenate([outputs, -outputs]), 0)
            maps.append(np.sqrt(halve(np.concatenate([rectified, [brightness, contrast]]))))
            if octave == 1:
                responses = _correlate(self.kernels, rows)
                responses /= contrast
                first = self.all_settings(responses).reshape(-1, *contrast.shape)
        return [first, *maps]


@dataclass(frozen=True, eq=False)
class NonlinearBank(FilterBank):
    """A bank whose outputs are a non-linear function of each setting's responses.

    A mixture of settings can't be folded into the kernels, so it is taken of the outputs.
    """

    alpha: Floats | None = None  # (n,)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None:
            check_shapes(self, alpha=str(len(self.kernels)))

    @property
    def settings(self) -> int:
        return len(self.kernels) if self.alpha is None else 1

    def mixed(self, alpha: Floats) -> Self:
        alpha = alpha if self.alpha is None else alpha * self.alpha
        return replace(self, alpha=alpha.astype(np.float32))

    def all_settings(self, responses: Floats) -> Floats:
        outputs = self.outputs_of(responses.swapaxes(0, 1)).swapaxes(0, 1)
        if self.alpha is None:
            return outputs
        return np.einsum("k,kmyx->myx", self.alpha, outputs)[None]


def offsets() -> Points:
    """(15, 15): where each entry of a kernel lies, as x + iy from its centre."""
    steps = np.arange(SIDE) - SIDE // 2
    return steps + 1j * steps[:, None]


def window(width: float) -> Floats:
    """(15, 15): a Gaussian whose ±σ spans `width` of the patch, fading to 0 at the patch's rim.

    The rim is round, so that no direction is favoured.
    """
    distance = np.abs(offsets()) / RADIUS
    return np.exp(-0.5 * (distance / width) ** 2) * np.clip(4 * (1.05 - distance), 0, 1)


def without_mean(kernels: Floats, envelope: Floats) -> Floats:
    """Take as much of `envelope` from each kernel as makes it blind to brightness."""
    return kernels - envelope * kernels.sum(axis=(-2, -1), keepdims=True) / envelope.sum()


def unit_gain(kernels: Floats) -> Floats:
    """Scale each kernel so that its absolute values sum to 1."""
    return (kernels / np.abs(kernels).sum(axis=(-2, -1), keepdims=True)).astype(np.float32)


def lighting(grey: Floats) -> tuple[Floats, Floats]:
    """The mean and the deviation of the patch around every second pixel of an (h, w) plane."""
    mean, square = (smooth(plane, RADIUS / 4) for plane in halve(np.stack([grey, grey**2])))
    return mean, np.sqrt(square - mean**2 + _FLOOR**2)


def _unfold(grey: Floats) -> Floats:
    """(⌈h/2⌉, 225, ⌈w/2⌉): the patch around every second pixel.

    Only rows are copied. The patches of one output row are then a contiguous matrix, which overlaps
    the next one in memory and which BLAS reads in place.
    """
    margin = SIDE // 2
    padded = cv2.copyMakeBorder(grey, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    rows = np.empty((len(padded), SIDE, (grey.shape[1] + 1) // 2), np.float32)
    rows[:] = sliding_window_view(padded, SIDE, axis=1)[:, ::2].transpose(0, 2, 1)
    shape = ((len(grey) + 1) // 2, SIDE * SIDE, rows.shape[2])
    return as_strided(rows, shape, (2 * rows.strides[0], *rows.strides[1:]), writeable=False)


def _correlate(kernels: Floats, rows: Floats) -> Floats:
    """(..., 15, 15) kernels and unfolded patches to (..., h, w) responses."""
    flat = kernels.reshape(-1, SIDE * SIDE).astype(np.float32, copy=False)
    responses = np.empty((len(flat), len(rows), rows.shape[2]), np.float32)
    np.matmul(flat, rows, out=responses.transpose(1, 0, 2))
    return responses.reshape(*kernels.shape[:-2], *responses.shape[1:])
