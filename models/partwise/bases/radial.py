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
_CROPS = 64


@dataclass(frozen=True, eq=False)
class Centres:
    """The radial functions of one tap, over its descriptions times `gain`."""

    gain: Floats  # (D,)
    points: Floats  # (M, D)

    def __post_init__(self) -> None:
        if not check_shapes(self, gain="D", points="M D")["M"]:
            raise ValueError("Centres.points is empty")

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
    pairs = zip(maps, basis.taps, strict=True)
    return RadialFunctions(basis, tuple(_choose_centres(batch, tap, rng) for batch, tap in pairs))


def _choose_centres(batch: Floats, tap: Tap, rng: np.random.Generator) -> Centres:
    spread = batch.std(axis=(0, 2, 3))
    # At this gain, two locations drawn at random are about 1 apart.
    gain = np.tile(1 / (spread + 0.1 * spread.mean() + 1e-6), tap.window**2) / np.sqrt(2 * tap.size)
    samples = [_descriptions(cells, tap) for cells in batch]
    pool = np.concatenate([rng.choice(each.T, CENTRES) for each in samples]) * gain
    # Seeding as in k-means++ spreads the centres, where most locations are the same background.
    chosen = [rng.choice(pool)]
    distances = np.full(len(pool), np.inf)
    while len(chosen) < CENTRES:
        distances = np.minimum(distances, np.square(pool - chosen[-1]).sum(axis=1) + 1e-12)
        chosen.append(rng.choice(pool, p=distances / distances.sum()))
    return Centres(gain.astype(np.float32), np.array(chosen, np.float32))


def _descriptions(cells: Floats, tap: Tap) -> Floats:
    """(C, h, w) to (tap.size, h × w): the window around every cell, by row, column and channel."""
    reach = (tap.window // 2, (tap.window - 1) // 2)
    padded = np.pad(cells, ((0, 0), reach, reach), mode="edge")
    windows = sliding_window_view(padded, (tap.window, tap.window), axis=(1, 2))
    return windows.transpose(3, 4, 0, 1, 2).reshape(tap.size, -1)
