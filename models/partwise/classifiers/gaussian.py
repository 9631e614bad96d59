"""One Gaussian a class."""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import ScoringClassifier, check_positive
from partwise.classifiers.scorers import GaussianScorer, Scorer


@dataclass(eq=False, repr=False)
class GaussianClassifier(ScoringClassifier):
    """Scores a row by each class's log density, with diagonal covariances and no priors.

    Parameters
    ----------
    smoothing : float
        The share of a feature's overall variance that is added to its variance in each class, so
        that a class of few or equal rows has some width.
    """

    smoothing: float = 0.01

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        check_positive(self, "smoothing")
        classes = [X[labels == label] for label in range(len(self.classes_))]
        floor = self.smoothing * np.where(np.ptp(X, axis=0) > 0, X.var(axis=0), 1)
        return GaussianScorer(
            means=np.array([rows.mean(axis=0) for rows in classes]),
            variances=np.array([rows.var(axis=0) + floor for rows in classes]),
        )
