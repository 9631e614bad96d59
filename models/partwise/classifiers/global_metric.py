"""The global distance metric of Xing, Ng, Jordan and Russell (2003)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import check_counts, check_positive, check_training_data, make_rng
from partwise.classifiers.radial import balanced_sample, squared_distances


@dataclass(eq=False, repr=False)
class GlobalMetric(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Maps rows so that plain distances are those of a learned metric A. Put it before neighbours.

    A minimises the mean of |x − z|²_A over pairs in one class, while the mean of |x − z|_A over
    pairs in different classes stays at least 1. It pulls all of a class together, so it fails on a
    class with several modes.

    Parameters
    ----------
    shrinkage : float
        Adds shrinkage × trace(A) × the mean variance along the rows' span to the cost. Without it,
        A would rest on directions in which few rows make a class look narrow.
    max_iter, tol : int, float
        The ascent stops after that many steps, or when a step gains less than that share.
    max_samples : int
        The cost grows with the square of the rows, so at most this many are used.
    random_state : int, RandomState or None
        Picks those rows, evenly from the classes.

    Attributes
    ----------
    components_ : (n_components, n_features)
        A = components_ᵀ components_.
    n_iter_ : int
    """

    shrinkage: float = 0.01
    _: KW_ONLY
    max_iter: int = 200
    tol: float = 1e-06
    max_samples: int = 1500
    random_state: Any = 0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from (n_samples, n_features) rows and their (n_samples,) classes."""
        check_positive(self, "shrinkage", "tol")
        check_counts(self, "max_iter", "max_samples")
        rows, labels, classes = check_training_data(self, X, y)
        count = max(self.max_samples, len(classes))
        chosen = balanced_sample(labels, count, make_rng(self.random_state))
        rows, labels = rows[chosen] - rows[chosen].mean(axis=0), labels[chosen]
        whitener = self._whitener(rows, labels)
        self.components_ = (whitener @ self._spread_apart(rows @ whitener, labels)).T
        self._n_features_out = len(self.components_)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """(n_samples, n_features) to (n_samples, n_components)."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64) @ self.components_.T

    def _whitener(self, X: Floats, labels: Ints) -> Floats:
        """Coordinates in which the cost of A is its trace. They span the rows, and no more."""
        span = np.linalg.svd(X, full_matrices=False)[2].T
        counts, inside = np.bincount(labels), X @ span
        means = np.eye(len(counts))[labels].T @ inside / counts[:, None]
        deviations = inside - means[labels]
        pairs = max((counts * (counts - 1)).sum(), 1)
        spreads, axes = np.linalg.eigh(2 * (deviations.T * counts[labels]) @ deviations / pairs)
        floor = self.shrinkage * (inside.var(axis=0).mean() or 1)
        return span @ (axes / np.sqrt(spreads.clip(0) + floor))

    def _spread_apart(self, X: Floats, labels: Ints) -> Floats:
        """The L, with A = LLᵀ, that parts the classes most for its trace, scaled to the constraint.

        The mean distance is convex in L, so a jump to its own gradient never loses. It is concave
        in A, so from a start of full rank the ascent ends at the global optimum.
        """
        differ = labels[:, None] != labels
        factor, previous, self.n_iter_ = np.eye(X.shape[1]) / np.sqrt(X.shape[1]), 0.0, 0
        while True:
            mapped = X @ factor
            distances = np.sqrt(squared_distances(mapped, mapped))
            mean = distances[differ].mean()
            if mean <= previous * (1 + self.tol) or self.n_iter_ == self.max_iter:
                break
            pulls = differ / np.maximum(distances, 1e-6 * mean)
            gradient = X.T @ (pulls.sum(axis=1)[:, None] * mapped - pulls @ mapped)
            factor, previous = gradient / np.linalg.norm(gradient), mean
            self.n_iter_ += 1
        axes, lengths, _ = np.linalg.svd(factor / (mean or 1))
        return (axes * lengths)[:, lengths > 1e-4 * lengths[0]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
