"""Kernels as explicit features, so that one linear solver serves a method's every form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import check_counts, check_positive, make_rng
from partwise.classifiers.radial import balanced_sample, radial_functions, scale_gamma
from partwise.classifiers.scorers import RadialScorer

# Added to the centres' kernel matrix: repeated rows stay solvable, and weights fit float32.
_JITTER = 1e-6


def choose_radial(estimator: Any, X: Floats, labels: Ints) -> tuple[Floats, float]:
    """The centres and gamma that an estimator's `n_centres`, `gamma` and `random_state` ask for."""
    if estimator.gamma != "scale":
        check_positive(estimator, "gamma")
    if estimator.n_centres == "auto":
        # Few dimensions are covered by few radial functions.
        count = int(np.clip(8 * X.shape[1], 96, 512))
    else:
        check_counts(estimator, "n_centres")
        count = estimator.n_centres
    centres = X[balanced_sample(labels, count, make_rng(estimator.random_state))]
    return centres, scale_gamma(X) if estimator.gamma == "scale" else float(estimator.gamma)


def whitener(matrix: Floats, ridge: float) -> Floats:
    """A W such that Wᵀ(matrix + ridge·I)W = I."""
    # Not SciPy's: it has its own BLAS, whose threads fight NumPy's and make a fit ten times slower.
    return np.linalg.inv(np.linalg.cholesky(matrix + ridge * np.eye(len(matrix)), upper=True))


def kernel_features(
    estimator: Any, X: Floats, labels: Ints
) -> tuple[Floats, Callable[[Floats, Floats], RadialScorer]]:
    """Features whose dot products are the estimator's `kernel`, and the way back from them.

    The second result turns (n_features, C) weights and (C,) biases into a scorer of plain rows.
    The RBF kernel is exact where every row is a centre, and otherwise Nyström's approximation.
    """
    if estimator.kernel == "linear":
        return X, RadialScorer.from_linear
    if estimator.kernel != "rbf":
        raise ValueError(f"kernel is {estimator.kernel!r}; choose 'linear' or 'rbf'.")
    centres, gamma = choose_radial(estimator, X, labels)
    origin = centres.mean(axis=0)  # far from 0, distances would lose more than the jitter
    gram = radial_functions(centres - origin, centres - origin, gamma)
    inverse = whitener(gram, _JITTER)

    def to_scorer(weights: Floats, bias: Floats) -> RadialScorer:
        linear = np.zeros((X.shape[1], len(bias)))
        return RadialScorer(centres, gamma, inverse @ weights, linear, bias)

    return radial_functions(X - origin, centres - origin, gamma) @ inverse, to_scorer
