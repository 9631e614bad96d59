"""Radial functions centred on training patches: the kernel form of the discriminant filter.

A linear filter over exp(−|z − c|²), for many centres c, is a filter in the feature space of the
Gaussian kernel. Each tap of the inner basis gets its own centres, so it works at its own stride.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from partwise.arrays import Floats, Pixels, check_shapes
from partwise.bases.base import Basis, Tap

CENTRES = 96  # a tap
_MOST_CENTRES = 256  # that a bundle may ask for
_CROPS, _SAMPLES_A_CROP = 64, 32
_MEAN_EXPONENT = 3.0  # about the squared distance between two locations drawn at random
_LEAST_SPREAD = 0.02  # outputs are of the order of 1; one that hardly varies is not magnified


@dataclass(frozen=True, eq=False)
class Centres:
    """The radial functions of one tap, over its descriptions times `gain`."""

    gain: Floats  # (D,)
    points: Floats  # (M, D)

    def __post_init__(self) -> None:
        if not check_shapes(self, gain="D", points="M D")["M"]:
            raise ValueError("Centres.points is empty")

    @classmethod
    def among(cls, samples: Floats, count: int, rng: np.random.Generator) -> "Centres":
        """`count` centres, chosen from (S, D) descriptions."""
        spread = samples.std(axis=0)
        gain = np.sqrt(_MEAN_EXPONENT / (2 * len(spread))) / (spread + _LEAST_SPREAD)
        pool = (samples * gain).astype(np.float32)
        squares = np.einsum("sd,sd->s", pool, pool)
        # Seeding as in k-means++ spreads the centres, where most samples are the same background.
        chosen = [int(rng.integers(len(pool)))]
        gaps = np.full(len(pool), np.inf)
        while len(chosen) < count:
            last = chosen[-1]
            gaps = np.minimum(gaps, squares + squares[last] - 2 * pool @ pool[last]).clip(1e-12)
            chosen.append(rng.choice(len(pool), p=gaps / gaps.sum()))
        return cls(gain.astype(np.float32), pool[chosen])

    def nearness(self, descriptions: Floats) -> Floats:
        """(D, S) descriptions to (M, S) values in 0..1."""
        scaled = descriptions * self.gain[:, None]
        exponent = (2 * self.points) @ scaled
        exponent -= np.einsum("ds,ds->s", scaled, scaled)
        exponent -= np.einsum("md,md->m", self.points, self.points)[:, None]
        # The lower bound keeps denormal numbers, which are slow, out of later products.
        return np.exp(np.clip(exponent, -30, 0))


@dataclass(frozen=True, eq=False)
class RadialFunctions(Basis):
    """The taps of `inner`, then a tap of radial functions for each of them."""

    inner: Basis
    centres: tuple[Centres, ...]

    def __post_init__(self) -> None:
        if [len(each.gain) for each in self.centres] != [tap.size for tap in self.inner.taps]:
            raise ValueError("RadialFunctions.centres don't fit the inner basis")
        if isinstance(self.inner, RadialFunctions) or any(
            len(each.points) > _MOST_CENTRES for each in self.centres
        ):
            raise ValueError("RadialFunctions are nested, or have too many centres")

    @property
    def taps(self) -> tuple[Tap, ...]:
        pairs = zip(self.inner.taps, self.centres, strict=True)
        return (*self.inner.taps, *(Tap(tap.stride, len(each.points)) for tap, each in pairs))

    def maps(self, images: Pixels) -> list[Floats]:
        inner = self.inner.maps(images)
        radial: list[Floats] = []
        for batch, tap, centres in zip(inner, self.inner.taps, self.centres, strict=True):
            values = np.empty((len(batch), len(centres.points), *batch.shape[2:]), np.float32)
            for cells, out in zip(batch, values, strict=True):
                out[:] = centres.nearness(_descriptions(cells, tap)).reshape(out.shape)
            radial.append(values)
        return [*inner, *radial]


def with_radial_functions(basis: Basis, crops: Pixels, rng: np.random.Generator) -> Basis:
    """`basis`, with radial functions centred on locations drawn from (N, H, W, 3) `crops`."""
    maps = basis.maps(crops[rng.permutation(len(crops))[:_CROPS]])
    centres = []
    for batch, tap in zip(maps, basis.taps, strict=True):
        samples = [rng.choice(_descriptions(cells, tap).T, _SAMPLES_A_CROP) for cells in batch]
        centres.append(Centres.among(np.concatenate(samples), CENTRES, rng))
    return RadialFunctions(basis, tuple(centres))


def _descriptions(cells: Floats, tap: Tap) -> Floats:
    """(C, h, w) to (tap.size, h × w): the window around every cell, by row, column and channel."""
    reach = (tap.window // 2, (tap.window - 1) // 2)
    padded = np.pad(cells, ((0, 0), reach, reach), mode="edge")
    windows = sliding_window_view(padded, (tap.window, tap.window), axis=(1, 2))
    return windows.transpose(3, 4, 0, 1, 2).reshape(tap.size, -1)
