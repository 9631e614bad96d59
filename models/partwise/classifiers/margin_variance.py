"""The margin-variance classifier: a large margin, and scores that vary little within a class."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import ScoringClassifier, check_counts, check_positive
from partwise.classifiers.kernels import kernel_features, whitener
from partwise.classifiers.scorers import RadialScorer, Scorer
from partwise.classifiers.svm import linear_machines

# L-BFGS steps between two updates of the joint form's multipliers.
_STEPS_A_ROUND = 40
# About how many constraints on a class lie at the margin.
_ACTIVE_ROWS = 100


@dataclass(eq=False, repr=False)
class MarginVarianceClassifier(ScoringClassifier):
    """An SVM that also pays for the variance of each class's scores, so that it can reject.

    For two classes it minimises ½(|w|² + variance_weight·wᵀSw) + C·Σξ subject to
    y(w·x + b) ≥ 1 − ξ, S being the sum of the classes' covariances. More classes are solved
    jointly, under Weston and Watkins's constraints, each w_c paying for its own class's covariance.
    `accepts` is true where a score is inside the predicted class's training interval.

    Parameters
    ----------
    variance_weight : float
        0 gives the SVM.
    C, kernel, gamma, n_centres, tol, random_state
        As in `SupportVectorClassifier`.
    max_iter : int
        The most steps that the joint form takes. Two classes are always solved to `tol`.

    Attributes
    ----------
    coef_, intercept_ : (1, n_features) and (1,) for two classes, otherwise one row a class
        Only the linear kernel has `coef_`.
    n_iter_ : int
        The steps that the joint form took; at `max_iter`, it stopped short of `tol`. 1 for two
        classes.
    """

    variance_weight: float = 1.0
    C: float = 1.0
    kernel: str = "linear"
    gamma: float | str = "scale"
    _: KW_ONLY
    n_centres: int | str = 1024
    tol: float = 0.001
    max_iter: int = 2000
    random_state: Any = 0
    scorer_: RadialScorer = field(init=False)

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        check_positive(self, "C", "tol")
        check_positive(self, "variance_weight", or_zero=True)
        check_counts(self, "max_iter")
        features, to_scorer = kernel_features(self, X, labels)
        if len(self.classes_) == 2:
            weights, bias, self.n_iter_ = self._solve_pair(features, labels)
        else:
            # Each step calls NumPy's BLAS and SciPy's in turn, and their threads would fight.
            with threadpool_limits(1, "blas"):
                weights, bias, self.n_iter_ = self._solve_jointly(features, labels)
        return to_scorer(weights, bias)

    @property
    def coef_(self) -> Floats:
        if len(self.scorer_.centres):
            raise AttributeError("coef_ is only available with the linear kernel")
        return self.scorer_.linear.T[int(len(self.classes_) == 2) :]

    @property
    def intercept_(self) -> Floats:
        return self.scorer_.bias[int(len(self.classes_) == 2) :]

    def _solve_pair(self, X: Floats, labels: Ints) -> tuple[Floats, Floats, int]:
        """In coordinates where I + λS is the identity, the problem is the SVM's."""
        classes = [X[labels == label] for label in (0, 1)]
        deviations = np.vstack([(rows - rows.mean(axis=0)) / len(rows) ** 0.5 for rows in classes])
        axes = whitener(self.variance_weight * (deviations.T @ deviations), 1.0)
        weights, bias = linear_machines(X @ axes, labels, self.C, self.tol)
        return axes @ weights, bias, 1

    def _solve_jointly(self, X: Floats, labels: Ints) -> tuple[Floats, Floats, int]:
        """The method of multipliers: each round's problem is smooth, and their limit is exact.

        A step costs two products of the rows with the weights, however many constraints there are.
        """
        own, counts = (np.arange(len(X)), labels), np.bincount(labels)
        mean = X.mean(axis=0)
        stiffness = min(self.C, 1.0)
        # Unknowns along the principal axes, scaled by a guess of the curvature, take fewer steps.
        curvature = (_ACTIVE_ROWS * stiffness + self.variance_weight) / len(X)
        spreads, axes = np.linalg.eigh((X - mean).T @ (X - mean))
        scales = 1 / np.sqrt(1 + curvature * spreads.clip(0))
        bias_scale = 1 / np.sqrt(curvature * len(X))
        design = np.column_stack([(X - mean) @ (axes * scales), np.full(len(X), bias_scale)])
        penalty = np.append(scales**2, 0)[:, None]
        unknowns = np.zeros((design.shape[1], len(counts)))
        multipliers: Floats = np.zeros((len(X), len(counts)))

        def pull(scores: Floats) -> tuple[Floats, Floats]:
            """Each constraint's violation, and the multiplier that it calls for."""
            violations = scores - (scores[own] - 1)[:, None]
            violations[own] = 0
            return violations, (multipliers + stiffness * violations).clip(0, self.C)

        def objective(flat: Floats) -> tuple[float, Floats]:
            point = flat.reshape(unknowns.shape)
            scores = design @ point
            violations, forces = pull(scores)
            change = forces - multipliers
            deviations = scores[own] - (np.bincount(labels, scores[own]) / counts)[labels]
            spread = self.variance_weight * deviations / counts[labels]
            value = np.vdot(forces, violations) - np.vdot(change, change) / (2 * stiffness)
            value += (np.vdot(penalty * point, point) + spread @ deviations) / 2
            forces[own] = spread - forces.sum(axis=1)
            return value, (penalty * point + design.T @ forces).ravel()

        steps = 0
        while steps < self.max_iter:
            budget = min(_STEPS_A_ROUND, self.max_iter - steps)
            options = {"maxiter": budget, "gtol": self.tol * min(self.C, 1) / 10, "ftol": 0}
            found = minimize(
                objective, unknowns.ravel(), jac=True, method="L-BFGS-B", options=options
            )
            unknowns, steps = found.x.reshape(unknowns.shape), steps + max(found.nit, 1)
            previous, multipliers = multipliers, pull(design @ unknowns)[1]
            if found.nit < budget and np.abs(multipliers - previous).max() < self.tol * stiffness:
                break
            stiffness = min(2 * stiffness, 8 * self.C)
        weights = (axes * scales) @ unknowns[:-1]
        return weights, bias_scale * unknowns[-1] - mean @ weights, steps
