"""What the estimators share: checking input, and answering through a `Scorer`."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from partwise.arrays import Bools, Floats, Ints
from partwise.classifiers.scorers import Scorer


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier with one score function a class.

    Subclasses are dataclasses of their parameters, which leave `==` and `repr` to scikit-learn.

    Attributes
    ----------
    classes_ : (n_classes,)
    scorer_ : Scorer
        The score functions, in the order of `classes_`.
    intervals_ : (n_classes, 2)
        The lowest and highest score that each class gave its own training rows.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from (n_samples, n_features) rows and their (n_samples,) classes."""
        rows, labels, self.classes_ = check_training_data(self, X, y)
        self.scorer_ = self._fit(rows, labels)
        own = self._own_scores(rows, labels)
        by_class = [own[labels == label] for label in range(len(self.classes_))]
        self.intervals_ = np.array([(scores.min(), scores.max()) for scores in by_class])
        return self

    @abstractmethod
    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        """Learn from float64 rows, and labels that index `classes_`."""

    def _own_scores(self, X: Floats, labels: Ints) -> Floats:
        return self.scorer_(X)[np.arange(len(X)), labels]

    def class_scores(self, X: ArrayLike) -> Floats:
        """(n_samples, n_classes) scores, with two columns for two classes."""
        check_is_fitted(self)
        return self.scorer_(validate_data(self, X, reset=False, dtype=np.float64))

    def decision_function(self, X: ArrayLike) -> Floats:
        """`class_scores`; for two classes, half the second one's lead, as (n_samples,)."""
        scores = self.class_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class with the highest score."""
        best = self.class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def accepts(self, X: ArrayLike) -> Bools:
        """True where the predicted class's score is inside its training interval."""
        scores = self.class_scores(X)
        best, (low, high) = scores.max(axis=1), self.intervals_[scores.argmax(axis=1)].T
        # A training row at an end of the interval must not fall outside it by rounding.
        slack = 1e-9 * (1 + np.abs(best))
        return (best >= low - slack) & (best <= high + slack)


def check_training_data(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike
) -> tuple[Floats, Ints, NDArray[Any]]:
    """The rows as float64, each row's index into the sorted classes, and those classes."""
    rows, targets = validate_data(estimator, X, y, dtype=np.float64, order="C")
    check_classification_targets(targets)
    classes, labels = np.unique(targets, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"{type(estimator).__name__} needs two classes or more; y has 1 class.")
    return rows, labels, classes


def check_positive(estimator: BaseEstimator, *names: str, or_zero: bool = False) -> None:
    """Refuse a parameter that is not a finite number above 0."""
    for name in names:
        value = getattr(estimator, name)
        check_scalar(value, name, Real, min_val=0, include_boundaries="left")
        if not np.isfinite(value) or not (value or or_zero):
            raise ValueError(f"{name} == {value}, must be a finite number above 0.")


def check_counts(estimator: BaseEstimator, *names: str) -> None:
    """Refuse a parameter that is not a whole number of 1 or more."""
    for name in names:
        check_scalar(getattr(estimator, name), name, Integral, min_val=1)


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from any of scikit-learn's kinds of `random_state`."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31))
