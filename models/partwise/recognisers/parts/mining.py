"""Mines the training crops for the locations that a rough stage gets most wrong.

Least squares on even samples leaves a faint peak on whatever resembles a part, such as the other
paw. Samples from just those places flatten it.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Points, to_xy
from partwise.bases import Basis
from partwise.bases.sampling import describe
from partwise.cores import side_by_side
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.crops import Crops
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.samples import (
    BATCHES_AT_ONCE,
    Samples,
    crops_a_batch,
    without_surfaces,
)
from partwise.recognisers.parts.stage import Stage

_POWER = 2.5  # a location is drawn with odds of its error to this power
_MISSED = 0.5  # a score that is too low, against one that is as much too high


def mined_samples(
    data: ClassData,
    crops: Crops,
    basis: Basis,
    stage: Stage,
    recipe: StageRecipe,
    count: int,
    rng: Generator,
) -> Samples:
    """About `count` samples from `crops`, where `stage` errs about the labelled parts."""
    labelled, each = data.shape.labelled, max(1, round(count / len(crops.sizes)))
    batch, pixels = crops_a_batch(recipe.side), np.arange(0, recipe.side, recipe.stride)
    cells = (pixels + 1j * pixels[:, None]).ravel()
    starts = range(0, len(crops.sizes), batch)
    generators = dict(zip(starts, rng.spawn(len(starts)), strict=True))
    described = np.empty((len(crops.sizes), each, sum(t.size for t in basis.taps)), np.float32)

    def mine(start: int) -> Points:
        own = crops[start : start + batch]
        maps = basis.maps(own.images)
        errors = stage(maps)[0][..., :labelled].transpose(0, 3, 1, 2)
        errors = errors - _peaks(own.landmarks[:, :labelled], recipe.blob * own.sizes, pixels)
        worst = np.maximum(errors.max(axis=1), -_MISSED * errors.min(axis=1))
        # Gumbel noise makes the top a weighted draw, so that no one patch takes all samples.
        keys = _POWER * np.log(worst.clip(1e-3)) + generators[start].gumbel(size=worst.shape)
        points = cells[keys.reshape(len(keys), -1).argsort(axis=1)[:, -each:]]
        index, out = np.arange(points.size) // each, described[start : start + batch]
        describe(maps, basis.taps, index, to_xy(points.ravel()), out.reshape(points.size, -1))
        return points

    points = np.vstack(side_by_side(mine, starts, BATCHES_AT_ONCE))
    found = data.label(crops, points, np.arange(len(data.shape.mean)), recipe, rng)
    found = replace(found, classes=without_surfaces(found.classes, recipe))
    kept = _compacted(described.reshape(points.size, -1), found.crops * each + found.columns)
    return found.as_samples(kept, data.folds[crops.examples])


def _compacted(values: Floats, rows: Ints) -> Floats:
    """`values[rows]` for ascending rows, in place: a copy would set the peak of memory."""
    for target, row in enumerate(rows.tolist()):
        values[target] = values[row]
    return values[: len(rows)]


def _peaks(landmarks: Points, spreads: Floats, pixels: Ints) -> Floats:
    """The (N, K, h, w) Gaussians of (N,) `spreads` about (N, K) landmarks."""
    offsets = (pixels - to_xy(landmarks)[..., None]) / spreads[:, None, None, None]
    profiles = np.exp(-np.minimum(offsets**2 / 2, 20), dtype=np.float32)
    return profiles[:, :, 1, :, None] * profiles[:, :, 0, None]
