"""Fits a stage in closed form: once on all samples, and once more without each fold."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints
from partwise.bases import Tap
from partwise.classifiers import make_classifier
from partwise.classifiers.radial import balanced_sample, radial_design, solve_ridge
from partwise.classifiers.scorers import RadialScorer
from partwise.cores import side_by_side
from partwise.evaluation.calibration import fit_calibration
from partwise.filters.fisher import Moments, fisher_projection, principal_projection
from partwise.options import TrainOptions
from partwise.recognisers.parts.recipe import FOLDS, StageRecipe
from partwise.recognisers.parts.samples import COVER, Samples, class_count
from partwise.recognisers.parts.stage import PartClassifier, Stage, margins

_BLOCK = 4096  # samples whose regressors are in memory at once
_STAND_IN_CENTRES, _ROUGH_CENTRES = 700, 160
_FITS_AT_ONCE = 3  # each needs about 100 MB; and the final fit takes a third of the time of all
_CLASSIFIER_SAMPLES = 3000  # for the classifiers whose cost grows faster than their samples


class StageTrainer:
    """Gathers samples. Their moments are summed once, so a further fit costs only its solves."""

    def __init__(
        self,
        samples: Samples,
        taps: tuple[Tap, ...],
        recipe: StageRecipe,
        options: TrainOptions,
        rng: Generator,
    ) -> None:
        self._taps, self._recipe, self._options, self._rng = taps, recipe, options, rng
        self._origin = samples.descriptions[:: len(samples.folds) // 500 + 1].mean(axis=0)
        self._class_count = class_count(samples.heat.shape[1], recipe)
        self._batches: list[tuple[int, Samples]] = []  # each of one fold, and centred
        self._moments: dict[int, Moments] = {}  # by fold
        self.add(samples)

    def add(self, samples: Samples) -> None:
        """Takes the samples over: their descriptions may be changed in place."""

        def centred(fold: int) -> tuple[Samples, Moments]:
            rows = np.flatnonzero(samples.folds == fold)
            contiguous = rows[-1] - rows[0] == len(rows) - 1  # as most are; a slice copies nothing
            own = samples[slice(rows[0], rows[-1] + 1) if contiguous else rows]
            np.subtract(own.descriptions, self._origin, out=own.descriptions)
            return own, Moments.of(own.descriptions, own.classes, self._class_count)

        folds = np.unique(samples.folds).tolist()
        for fold, (own, moments) in zip(folds, side_by_side(centred, folds), strict=True):
            self._batches.append((fold, own))
            self._moments[fold] = (
                self._moments[fold] + moments if fold in self._moments else moments
            )

    def fits(self) -> list[Stage]:
        """The stage without each fold in turn, then the stage with all of them."""
        # The last takes longest, so it starts first.
        return self._fits([[fold] for fold in range(FOLDS, -1, -1)], rough=False)[::-1]

    def rough_fits(self, held_out: Sequence[Collection[int]]) -> list[Stage]:
        """Small, quick stages, good enough to find clutter with: one without each set of folds."""
        return self._fits(held_out, rough=True)

    def _fits(self, held_out: Sequence[Collection[int]], *, rough: bool) -> list[Stage]:
        pieces = list(zip(held_out, self._rng.spawn(len(held_out)), strict=True))
        return side_by_side(lambda piece: self._fit(*piece, rough=rough), pieces, _FITS_AT_ONCE)

    def _fit(self, without: Collection[int], rng: Generator, *, rough: bool) -> Stage:
        recipe, stands_in = self._recipe, any(fold in self._moments for fold in without)
        if not any(fold not in without and batch.on_body.any() for fold, batch in self._batches):
            without = ()  # no usable example lies in the other folds
        batches = [batch for fold, batch in self._batches if fold not in without]
        moments = reduce(add, (each for fold, each in self._moments.items() if fold not in without))
        if self._options.filter == "fisher":
            projection = fisher_projection(moments, recipe.outputs, recipe.regularisation)
        else:  # a shared filter is already folded into the basis, and has few outputs to drop
            projection = principal_projection(moments, recipe.outputs)
        projection = projection.astype(np.float32)
        # A fit that only stands in for the final one can be smaller.
        count = sum(len(batch.folds) for batch in batches)
        step = max(1, round(count / recipe.stand_in_samples)) if stands_in or rough else 1
        samples = Samples.join([_projected(batch[::step], projection) for batch in batches])
        scale = samples.descriptions.std() + np.float32(1e-9)
        np.divide(samples.descriptions, scale, out=samples.descriptions)
        centres = min(recipe.centres, _STAND_IN_CENTRES) if stands_in else recipe.centres
        ridge, votes = self._fit_ridge(
            samples, min(centres // 3, _ROUGH_CENTRES) if rough else centres, rng
        )
        other = not rough and self._options.part_classifier != "kernel_ridge"
        return Stage(
            self._taps,
            recipe.stride,
            projection / scale,
            -self._origin @ projection / scale,
            ridge,
            votes,
            recipe.vote_step,
            self._fit_classifier(samples, rng) if other else None,
        )

    def _fit_ridge(
        self, samples: Samples, centre_count: int, rng: Generator
    ) -> tuple[RadialScorer, Floats]:
        """Radial and linear terms: the scores are fitted everywhere, and the rest on the object."""
        responses, recipe = samples.descriptions, self._recipe
        covered = samples.classes == COVER
        odds = (
            samples.heat.max(axis=1).astype(np.float64) + 0.3 * (samples.on_body | covered) + 0.15
        )
        count = min(centre_count, len(responses))
        centres = responses[rng.choice(len(responses), count, False, odds / odds.sum())]
        gamma, ridge = recipe.gamma / responses.shape[1], recipe.ridge * len(responses)
        targets = np.hstack(
            [samples.heat, samples.on_body[:, None], covered[:, None], samples.votes]
        )
        scores = samples.heat.shape[1] + 1

        def normal_equations(rows: Ints) -> tuple[Floats, Floats]:
            size = count + responses.shape[1] + 1
            gram, moments = np.zeros((size, size)), np.zeros((size, targets.shape[1]))
            for block in _blocks(rows):
                design = radial_design(responses[block], centres, gamma)
                gram += design.T @ design
                moments += design.T @ targets[block]
            return gram, moments

        regions = samples.on_body, covered, ~samples.on_body & ~covered
        grams, moments = zip(*(normal_equations(np.flatnonzero(r)) for r in regions), strict=True)
        weights = solve_ridge(reduce(add, grams), reduce(add, moments)[:, :scores], ridge)
        if recipe.visibility:
            occlusion = solve_ridge(add(*grams[:2]), add(*moments[:2])[:, scores, None], ridge)
            weights = np.hstack([weights, occlusion])
        votes = solve_ridge(grams[0], moments[0][:, scores + 1 :], ridge)
        scorer = RadialScorer.from_ridge(centres, gamma, weights.astype(np.float32))
        return scorer, votes.astype(np.float32)

    def _fit_classifier(self, samples: Samples, rng: Generator) -> PartClassifier:
        """The chosen classifier, on each part's best samples against everything far from all."""
        heat = samples.heat
        labels = np.where(heat.max(axis=1) > 0.5, heat.argmax(axis=1) + 1, 0)
        parts, rest = np.flatnonzero(labels), np.flatnonzero(heat.max(axis=1) < 0.15)
        half = _CLASSIFIER_SAMPLES // 2
        parts = parts[balanced_sample(labels[parts], half, rng)]
        rows = np.concatenate([parts, rng.permutation(rest)[:half]])
        estimator = make_classifier(self._options.part_classifier, seed=self._options.seed)
        scorer = estimator.fit(samples.descriptions[rows], labels[rows]).scorer_
        known = estimator.classes_.tolist()
        columns = tuple(known.index(p) if p in known else 0 for p in range(1, heat.shape[1] + 1))

        fresh = rng.permutation(len(heat))[: 3 * _CLASSIFIER_SAMPLES]
        scores = margins(scorer(samples.descriptions[fresh]))
        curves = [
            fit_calibration(scores[wanted > 0.5, column], scores[wanted <= 0.5, column])
            for column, wanted in zip(columns, heat[fresh].T, strict=True)
        ]
        slopes, intercepts = np.array([(c.slope, c.intercept) for c in curves], np.float32).T
        return PartClassifier(scorer, columns, slopes, intercepts)


def _projected(samples: Samples, projection: Floats) -> Samples:
    return replace(samples, descriptions=samples.descriptions @ projection)


def _blocks(rows: Ints) -> Iterator[Ints]:
    return (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
