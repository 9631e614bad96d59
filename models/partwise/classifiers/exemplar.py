"""A learned distance for every training row, in its triplet form and in its EM form."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from scipy.special import softmax

from partwise.arrays import Bools, Floats, Ints
from partwise.classifiers.base import ScoringClassifier, check_counts, check_positive
from partwise.classifiers.metric_scorers import ExemplarScorer
from partwise.classifiers.scorers import Scorer

_BLOCK_NUMBERS = 2**22  # elementary distances held at once
_UNIT_MISSES = 10  # an exemplar's unit of distance is its mean to this many rows of other classes
_FEWEST = 3  # of either kind in an exemplar's triplets, however far they lie
_DUAL_STEPS = 100


class _ExemplarDistances(ScoringClassifier):
    """Nearest neighbours, where each exemplar F measures D(F, I) = w_F·d(F, I), with w_F ≥ 0."""

    patch_size: int | None
    scorer_: ExemplarScorer

    @abstractmethod
    def _learn(self, gaps: Floats, hits: Bools, misses: Bools) -> Floats:
        """(F, P) weights from (F, n, P) elementary distances, whose mean is 1.

        `hits` and `misses`, (F, n), mark the other rows of an exemplar's class, and the rest.
        """

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        exemplars = X[..., None]
        if self.patch_size is not None:
            check_counts(self, "patch_size")
            if X.shape[1] % self.patch_size:
                raise ValueError(f"patch_size doesn't divide the {X.shape[1]} feature(s).")
            exemplars = X.reshape(len(X), -1, self.patch_size).astype(np.float32)
        self.weights_ = np.ones(exemplars.shape[:2])
        scorer = ExemplarScorer(exemplars, self.patch_size is not None, self.weights_, labels)
        rows, held_out = np.arange(len(X)), np.empty((len(X), len(X)), np.float32)
        step = max(1, _BLOCK_NUMBERS // self.weights_.size)
        for focal in np.split(rows, range(step, len(X), step)):
            gaps = scorer.gaps(X, focal)
            misses = labels[focal, None] != labels
            hits = ~misses & (focal[:, None] != rows)
            typical = gaps.mean(axis=(1, 2), keepdims=True)
            weights = self._learn(gaps / np.where(typical > 0, typical, 1), hits, misses)
            weights[~weights.any(axis=1) | ~hits.any(axis=1)] = 1  # nothing to learn from
            distances = (gaps @ weights.astype(gaps.dtype)[..., None])[..., 0]
            units = _units(distances, misses)
            self.weights_[focal], held_out[focal] = weights / units, distances / units
        np.fill_diagonal(held_out, np.inf)
        self._held_out_scores = scorer.pool(held_out.T)[rows, labels]
        return replace(scorer, weights=self.weights_)

    def _own_scores(self, X: Floats, labels: Ints) -> Floats:
        return self._held_out_scores


def _units(distances: Floats, misses: Bools) -> Floats:
    """(F, 1) lengths that make the distances of different exemplars comparable."""
    ranked = np.sort(np.where(misses, distances, np.inf), axis=1)[:, :_UNIT_MISSES]
    near = ranked.mean(axis=1, where=np.isfinite(ranked), keepdims=True)
    units = np.maximum(near, 1e-6 * distances.mean(axis=1, keepdims=True))
    return np.where(units > 0, units, 1)


@dataclass(eq=False, repr=False)
class ExemplarClassifier(_ExemplarDistances):
    """The distance per exemplar of Frome, Singer and Malik, learned from triplets.

    For an exemplar F, rows S of its class and rows T of other classes, all among its closest, w
    minimises ½|w|² + C·Σξ subject to w·(d(T) − d(S)) ≥ 1 − ξ and w ≥ 0. A class's score is minus a
    soft minimum of its exemplars' distances, each in units of that exemplar's nearest misses.

    Parameters
    ----------
    C : float
        The cost of a triplet in the wrong order.
    n_closest : int
        How many rows make an exemplar's triplets. The three nearest of either kind always do.
    patch_size : int or None
        With a number, a row is a set of patches of that many numbers, and d_j is the squared
        distance from F's j-th patch to its best match in the other row. With None, d_j is the
        squared difference in feature j.

    Attributes
    ----------
    weights_ : (n_samples, n_patches or n_features)
    """

    C: float = 1.0
    _: KW_ONLY
    n_closest: int = 15
    patch_size: int | None = None

    def _learn(self, gaps: Floats, hits: Bools, misses: Bools) -> Floats:
        check_positive(self, "C")
        check_counts(self, "n_closest")
        triplets = []
        for own, hit, miss in zip(gaps, hits, misses, strict=True):
            order = np.argsort(np.where(hit | miss, own.sum(axis=1), np.inf), kind="stable")
            same, other = (
                order[chosen[order]][: max(_FEWEST, chosen[order[: self.n_closest]].sum())]
                for chosen in (hit, miss)
            )
            triplets.append((own[other, None] - own[same]).reshape(-1, own.shape[1]))
        # A triplet of zeros costs the same at every w, so it serves as padding.
        padded = np.zeros((len(gaps), max(1, *map(len, triplets)), gaps.shape[2]))
        for rows, found in zip(padded, triplets, strict=True):
            rows[: len(found)] = found
        return solve_triplets(padded, self.C, _DUAL_STEPS)


def solve_triplets(differences: Floats, C: float, steps: int) -> Floats:
    """For (F, T, P) differences x, the (F, P) w ≥ 0 that minimise ½|w|² + C·Σ max(0, 1 − w·x).

    Accelerated projected ascent on the dual, where w = max(0, Σ αx) and 0 ≤ α ≤ C.
    """
    # The absolute row sums of the dual's curvature bound it, and give each α a safe step.
    magnitudes = np.abs(differences)
    rates = 1 / (magnitudes @ magnitudes.sum(axis=1)[..., None] + 1e-12)
    duals = ahead = np.zeros((*differences.shape[:2], 1))
    for step in range(steps):
        weights = np.maximum(differences.mT @ ahead, 0)
        moved = np.clip(ahead + rates * (1 - differences @ weights), 0, C)
        duals, ahead = moved, moved + step / (step + 3) * (moved - duals)
    return np.maximum(differences.mT @ duals, 0)[..., 0]


@dataclass(eq=False, repr=False)
class ExemplarEMClassifier(_ExemplarDistances):
    """The distance per exemplar in the EM form of Todorovic and Ahuja.

    Which rows are closest depends on w. So it alternates between each row's probability of being
    the nearest hit or the nearest miss, and the unit w ≥ 0 with the widest expected margin.

    Parameters
    ----------
    softness : float
        The probabilities fall by e over this many standard deviations of the misses' distances.
    n_rounds : int
        How often it alternates.
    patch_size
        As in `ExemplarClassifier`, whose scores and `weights_` this shares.
    """

    softness: float = 1.0
    _: KW_ONLY
    n_rounds: int = 8
    patch_size: int | None = None

    def _learn(self, gaps: Floats, hits: Bools, misses: Bools) -> Floats:
        check_positive(self, "softness")
        check_counts(self, "n_rounds")
        hits = hits | ~hits.any(axis=1, keepdims=True)  # a lone exemplar's result is not used
        weights = _unit(np.ones((len(gaps), gaps.shape[2]), gaps.dtype))
        for _ in range(self.n_rounds):
            distances = (gaps @ weights[..., None])[..., 0]
            spread = distances.std(axis=1, where=misses, keepdims=True) + 1e-9
            nearness = -distances / (self.softness * spread)
            miss, hit = (softmax(np.where(of, nearness, -np.inf), axis=1) for of in (misses, hits))
            margins = ((miss - hit)[:, None] @ gaps)[:, 0]
            # Half a step, as whole ones can swing between two sets of neighbours.
            weights = _unit(weights + _unit(np.maximum(margins, 0)))
        return weights


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)
