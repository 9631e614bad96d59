"""Distances, radial functions and ridge regression on them, in NumPy alone.

Results have the precision of their first argument, so float32 feature maps stay float32.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partwise.arrays import Floats, Ints

# Intermediate numbers in one block of rows: few enough to stay in the processor's cache.
_BLOCK_NUMBERS = 2**18
# exp(-50) is as good as 0, and keeps float32 products clear of the slow subnormal range.
_MAX_EXPONENT = 50.0


def as_floats(X: Floats) -> Floats:
    """`X` itself if it is float32 or float64, otherwise a float64 copy."""
    X = np.asarray(X)
    return X if X.dtype == np.float32 else X.astype(np.float64, copy=False)


def in_blocks(
    function: Callable[[NDArray[Any]], NDArray[Any]],
    X: NDArray[Any],
    width: int,
    fewest_rows: int = 64,
) -> NDArray[Any]:
    """`function(X)` by blocks of rows, for a function that needs `width` numbers a row."""
    rows = max(fewest_rows, _BLOCK_NUMBERS // max(width, 1))
    if len(X) <= rows:
        return function(X)
    return np.concatenate([function(X[start : start + rows]) for start in range(0, len(X), rows)])


def lift_centres(centres: Floats, factor: float = 1.0) -> Floats:
    """(M, d) to the (d + 2, M) matrix whose product with `lift_rows(X)` is factor·|x − c|²."""
    squares = np.einsum("ij,ij->i", centres, centres)
    return factor * np.vstack([-2 * centres.T, np.ones_like(squares), squares])


def lift_rows(X: Floats) -> Floats:
    """(n, d) to (n, d + 2): each row, its squared length, and 1."""
    lifted = np.empty((len(X), X.shape[1] + 2), X.dtype)
    lifted[:, :-2], lifted[:, -2], lifted[:, -1] = X, np.vecdot(X, X), 1
    return lifted


def decay(exponents: Floats) -> Floats:
    """exp of exponents that are at most 0 but for rounding, in place."""
    return np.exp(exponents.clip(-_MAX_EXPONENT, 0, out=exponents), out=exponents)


def squared_distances(X: Floats, centres: Floats) -> Floats:
    """(n, d) and (M, d) to (n, M)."""
    distances = lift_rows(X) @ lift_centres(centres).astype(X.dtype, copy=False)
    return np.maximum(distances, 0, out=distances)


def radial_functions(X: Floats, centres: Floats, gamma: float) -> Floats:
    """(n, M) values of exp(−gamma·|x − c|²)."""
    return decay(lift_rows(X) @ lift_centres(centres, -gamma).astype(X.dtype, copy=False))


def radial_design(X: Floats, centres: Floats, gamma: float) -> Floats:
    """(n, M + d + 1) regressors: the radial functions, the rows themselves, and 1."""
    count, lifted = len(centres), lift_centres(centres, -gamma).astype(X.dtype, copy=False)
    design = np.empty((len(X), count + X.shape[1] + 1), X.dtype)
    design[:, count:-1], design[:, -1] = X, 1
    rows = max(1, _BLOCK_NUMBERS // 2 // max(count, 1))
    for start in range(0, len(X), rows):
        design[start : start + rows, :count] = decay(lift_rows(X[start : start + rows]) @ lifted)
    return design


def solve_ridge(gram: Floats, moments: Floats, ridge: float) -> Floats:
    """The (P, C) coefficients B that minimise |DB − T|² + ridge·|B|², from DᵀD and DᵀT.

    The last regressor is the constant of `radial_design`, which is not penalised. Both matrices
    are sums over rows, so leaving out a fold is a subtraction. `RadialScorer.from_ridge` takes B.
    """
    system = gram.astype(np.float64)
    penalised = np.arange(len(system) - 1)
    system[penalised, penalised] += ridge
    return np.linalg.solve(system, moments.astype(np.float64))


def scale_gamma(X: Floats) -> float:
    """scikit-learn's `gamma="scale"`: a typical pair of standardised rows has similarity e⁻²."""
    variance = float(X.var())
    return 1 / (X.shape[1] * variance) if variance > 0 else 1.0


def balanced_sample(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """The sorted indices of at most `count` random rows, shared evenly between the classes."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    turn = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return np.sort(by_class[np.argsort(turn, kind="stable")[:count]])
