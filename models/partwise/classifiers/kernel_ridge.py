"""Ridge regression to class indicators, on radial functions and linear terms."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import ScoringClassifier, check_positive
from partwise.classifiers.kernels import choose_radial
from partwise.classifiers.radial import radial_design, solve_ridge
from partwise.classifiers.scorers import RadialScorer, Scorer


@dataclass(eq=False, repr=False)
class KernelRidgeClassifier(ScoringClassifier):
    """Least squares towards 1 for a row's class and 0 for the others: one linear solve.

    Parameters
    ----------
    alpha : float
        The penalty on the squared coefficients.
    gamma : float or "scale"
        A radial function is exp(−gamma·|x − centre|²); "scale" is as in `SVC`.
    n_centres : int or "auto"
        The most training rows that become centres. "auto" is 8 a feature, between 96 and 512.
    random_state : int, RandomState or None
        Picks the centres, evenly from the classes.
    """

    alpha: float = 0.1
    gamma: float | str = "scale"
    _: KW_ONLY
    n_centres: int | str = 768
    random_state: Any = 0

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        check_positive(self, "alpha")
        centres, gamma = choose_radial(self, X, labels)
        design, targets = radial_design(X, centres, gamma), np.eye(len(self.classes_))[labels]
        coefficients = solve_ridge(design.T @ design, design.T @ targets, self.alpha)
        return RadialScorer.from_ridge(centres, gamma, coefficients)
