"""Nearest neighbours with a score for every class."""

from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import ScoringClassifier, check_counts
from partwise.classifiers.radial import decay, in_blocks
from partwise.classifiers.scorers import NeighbourScorer, Scorer

# The values that C_c is chosen from, in units of 1 / the typical squared distance to a neighbour.
_SHARPNESS_GRID = np.logspace(-2, 2, 25)


@dataclass(eq=False, repr=False)
class NeighboursClassifier(ScoringClassifier):
    """score_c(x) = Σ exp(−C_c·d²) over the nearest training rows of class c.

    C_c is the one of 25 log-spaced values that gives class c's rows the highest median margin: own
    score minus best other score. There, and in `intervals_`, a row is not its own neighbour.

    Parameters
    ----------
    n_neighbours : int
        How many rows of each class count.
    comparable : bool
        The class with the smallest C_c has the highest scores nearly everywhere. True mends that by
        raising each class's mean term to the power C / C_c, for one common C. The order of a
        class's own scores is the same either way. False gives the plain sums.

    Attributes
    ----------
    sharpness_ : (n_classes,)
        The chosen C_c.
    """

    n_neighbours: int = 5
    _: KW_ONLY
    comparable: bool = True
    scorer_: NeighbourScorer = field(init=False)

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        check_counts(self, "n_neighbours")
        counts, rows = np.bincount(labels), np.arange(len(X))
        examples = X[np.argsort(labels, kind="stable")]
        ones = np.ones(len(counts))
        scorer = NeighbourScorer(examples, counts, ones, ones, int(self.n_neighbours))
        distances = _distances_to_others(scorer, X, labels)
        own = distances[rows, labels]
        # What is left of a distance of 0 after rounding says nothing of the scale.
        apart = own[np.isfinite(own) & (own > 1e-9 * X.var(axis=0).sum())]
        typical = np.median(apart) if len(apart) else X.var(axis=0).sum() or 1
        grid = _SHARPNESS_GRID / typical
        margins = np.empty((len(grid), len(X)))
        for margin, sharpness in zip(margins, grid, strict=True):
            scores = decay(-sharpness * distances) @ np.ones(distances.shape[2])
            margin[:], scores[rows, labels] = scores[rows, labels], 0
            margin -= scores.max(axis=1)
        medians = [np.median(margins[:, labels == label], axis=1) for label in range(len(counts))]
        self.sharpness_ = grid[np.argmax(medians, axis=1)]
        powers = 1 / (typical * self.sharpness_) if self.comparable else ones
        return replace(scorer, sharpness=self.sharpness_, powers=powers)

    def _own_scores(self, X: Floats, labels: Ints) -> Floats:
        scores = self.scorer_.score_nearest(_distances_to_others(self.scorer_, X, labels))
        return scores[np.arange(len(X)), labels]


def _distances_to_others(scorer: NeighbourScorer, X: Floats, labels: Ints) -> Floats:
    """`scorer.nearest` of its own training rows, each row being left out."""
    wider = replace(scorer, n_neighbours=scorer.n_neighbours + 1)
    distances = np.sort(in_blocks(wider.nearest, X, len(X) // 8), axis=2)
    own = np.arange(len(X)), labels
    distances[own] = np.column_stack([distances[own][:, 1:], np.full(len(X), np.inf)])
    return distances[..., : scorer.n_neighbours]
