"""Support vector machines, one for each class against the rest, solved by scikit-learn's `SVC`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from partwise.arrays import Bools, Floats, Ints
from partwise.classifiers.base import ScoringClassifier, check_positive
from partwise.classifiers.kernels import kernel_features
from partwise.classifiers.radial import balanced_sample, in_blocks
from partwise.classifiers.scorers import Scorer

Kernel = Callable[[Floats, Floats], Floats]

# The whole kernel matrix is computed up to this many rows (200 MB).
_MAX_GRAM_ROWS = 5000


@dataclass(eq=False, repr=False)
class SupportVectorClassifier(ScoringClassifier):
    """A soft-margin SVM for each class against the rest.

    Parameters
    ----------
    C : float
        The cost of a margin violation.
    kernel : "linear" or "rbf"
    gamma : float or "scale"
        The RBF kernel is exp(−gamma·|x − z|²); "scale" is as in `SVC`.
    n_centres : int or "auto"
        The RBF kernel is exact up to this many rows. Past it, it is approximated on that many,
        which bounds the cost of scoring. "auto" is 8 a feature, between 96 and 512.
    tol : float
        The solver's tolerance, as in `SVC`.
    random_state : int, RandomState or None
        Picks the centres.
    """

    C: float = 1.0
    kernel: str = "rbf"
    gamma: float | str = "scale"
    _: KW_ONLY
    n_centres: int | str = 1024
    tol: float = 0.001
    random_state: Any = 0

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        check_positive(self, "C", "tol")
        features, to_scorer = kernel_features(self, X, labels)
        return to_scorer(*linear_machines(features, labels, self.C, self.tol))


def linear_machines(X: Floats, labels: Ints, C: float, tol: float) -> tuple[Floats, Floats]:
    """`one_against_rest` with the dot product: (d, n_classes) weights and (n_classes,) biases."""
    mean = X.mean(axis=0)  # libsvm keeps kernel values in float32, which an offset would swamp
    centred = X - mean
    duals, bias = one_against_rest(lambda A, B: A @ B.T, centred, labels, C, tol)
    weights = centred.T @ duals
    return weights, bias - mean @ weights


def one_against_rest(
    kernel: Kernel, X: Floats, labels: Ints, C: float, tol: float
) -> tuple[Floats, Floats]:
    """(n, n_classes) dual weights and (n_classes,) biases. Two classes share one machine."""
    n_classes = int(labels.max()) + 1
    sides = [labels == label for label in (range(n_classes) if n_classes > 2 else [1])]
    if len(X) <= _MAX_GRAM_ROWS:
        gram = kernel(X, X)
        machines = [_solve(gram, side, C, tol) for side in sides]
    else:
        machines = [_solve_by_working_set(kernel, X, side, C, tol) for side in sides]
    if n_classes == 2:
        machines.insert(0, (-machines[0][0], -machines[0][1]))
    duals, biases = zip(*machines, strict=True)
    return np.column_stack(duals), np.array(biases)


def _solve(gram: Floats, side: Bools, C: float, tol: float) -> tuple[Floats, float]:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine = SVC(C=C, kernel="precomputed", tol=tol, random_state=0).fit(gram, side)
    duals = np.zeros(len(gram))
    duals[machine.support_] = machine.dual_coef_[0]
    return duals, float(machine.intercept_[0])


def _solve_by_working_set(
    kernel: Kernel, X: Floats, side: Bools, C: float, tol: float
) -> tuple[Floats, float]:
    """The same machine, in memory that grows with its support vectors and not with the rows.

    Rows outside the margin have no say, so solve on a sample, add the worst violators, and repeat.
    """
    step = _MAX_GRAM_ROWS // 4
    rows = balanced_sample(side.astype(int), step, np.random.default_rng(0))
    while True:
        chosen, duals = X[rows], np.zeros(len(X))
        duals[rows], bias = _solve(kernel(chosen, chosen), side[rows], C, tol)
        margins = np.where(side, 1, -1) * (_expand(kernel, X, duals) + bias)
        margins[rows] = np.inf
        violators = np.argsort(margins)[: min(step, np.count_nonzero(margins < 1 - tol))]
        if not len(violators):
            return duals, bias
        rows = np.concatenate([rows, violators])


def _expand(kernel: Kernel, X: Floats, duals: Floats) -> Floats:
    support, weights = X[duals != 0], duals[duals != 0]
    return in_blocks(lambda block: kernel(block, support) @ weights, X, len(support) // 16)
