"""Chooses among the classical bases, by how well each finds the parts in held-out photos.

A full training for each would take minutes. So each fits only a small second look, on crops that
all share, and each family's maps are computed once.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from partwise.bases import Tap, make_basis
from partwise.options import BasisName, TrainOptions
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.recipe import StageRecipe
from partwise.recognisers.parts.samples import Samples
from partwise.recognisers.parts.stage_training import StageTrainer

Names = tuple[BasisName, ...]

# The first is the quickest, and wins unless another is clearly better.
CANDIDATES: tuple[Names, ...] = (
    ("gradients", "colour"),
    ("gradients", "colour", "haar"),
    ("gradients", "colour", "derivatives"),
    ("gradients", "colour", "invariants"),
    ("gradients", "colour", "eigen"),
)
_LEAST_GAIN = 0.005
_CROPS = 240  # of a class
_MOST_CLASSES = 3


def choose_basis(
    all_data: Sequence[ClassData], recipe: StageRecipe, rng: Generator
) -> tuple[Names, dict[str, Any]]:
    """The chosen names; and for the report, the choice with every score and the reason."""
    recipe = replace(recipe, crops=_CROPS, samples=recipe.samples * _CROPS // recipe.crops)
    tried = [all_data[index] for index in rng.permutation(len(all_data))[:_MOST_CLASSES]]
    scores = np.mean([_score_candidates(data, recipe, rng) for data in tried], axis=0)
    best = int(scores.argmax())
    gain = scores[best] - scores[0]
    titles = [" + ".join(names) for names in CANDIDATES]
    if gain >= _LEAST_GAIN:
        reason = f"{titles[best]} scored best, {gain:.3f} above the quickest choice, {titles[0]}."
    else:
        best, reason = 0, f"{titles[0]} is the quickest, and none scored {_LEAST_GAIN} above it."
    return CANDIDATES[best], {
        "chosen": list(CANDIDATES[best]),
        "reason": reason,
        "score": "The share of the part maps' variance that is explained in held-out photos.",
        "scores": dict(zip(titles, scores.round(3).tolist(), strict=True)),
    }


def _score_candidates(data: ClassData, recipe: StageRecipe, rng: Generator) -> list[float]:
    [crops] = data.cut([recipe], rng)
    located = data.locate(crops, np.arange(crops.landmarks.shape[1]), recipe, rng)
    families = dict.fromkeys(name for names in CANDIDATES for name in names)
    bases = {name: make_basis([name], crops.images, rng) for name in families}
    folds = data.folds[crops.examples]
    samples = {name: located.described(basis, crops.images, folds) for name, basis in bases.items()}
    seed = int(rng.integers(2**32))  # the same draws for all, so that only the basis differs
    scores = []
    for names in CANDIDATES:
        descriptions = np.hstack([samples[name].descriptions for name in names])
        taps = tuple(tap for name in names for tap in bases[name].taps)
        joined = replace(samples[names[0]], descriptions=descriptions)
        scores.append(_held_out_score(joined, taps, recipe, np.random.default_rng(seed)))
    return scores


def _held_out_score(
    samples: Samples, taps: tuple[Tap, ...], recipe: StageRecipe, rng: Generator
) -> float:
    """R² of the part scores, each fold being scored by a fit to the others."""
    trainer = StageTrainer(
        replace(samples, descriptions=samples.descriptions.copy()),
        taps,
        recipe,
        TrainOptions(),
        rng,
    )
    error, folds = 0.0, np.unique(samples.folds).tolist()
    for fold, stage in zip(folds, trainer.rough_fits([[fold] for fold in folds]), strict=True):
        held = samples[samples.folds == fold]
        outputs = stage.score(held.descriptions @ stage.projection + stage.offset)
        error += float(np.square(outputs[:, : held.heat.shape[1]] - held.heat).sum())
    return 1 - error / float(np.square(samples.heat - samples.heat.mean(axis=0)).sum() + 1e-9)
