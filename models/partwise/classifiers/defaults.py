"""The part and group classifiers, by the names that the training options give them."""

from typing import assert_never

from partwise.classifiers.base import ScoringClassifier
from partwise.classifiers.gaussian import GaussianClassifier
from partwise.classifiers.kernel_ridge import KernelRidgeClassifier
from partwise.classifiers.margin_variance import MarginVarianceClassifier
from partwise.classifiers.neighbours import NeighboursClassifier
from partwise.classifiers.svm import SupportVectorClassifier
from partwise.options import ClassifierName


def make_classifier(name: ClassifierName, *, seed: int) -> ScoringClassifier:
    """An unfitted classifier, set for standardised rows and for a bounded cost."""
    match name:
        case "kernel_ridge":
            return KernelRidgeClassifier(n_centres="auto", random_state=seed)
        case "neighbours":
            return NeighboursClassifier()
        case "gaussian":
            return GaussianClassifier()
        case "mvc":
            return MarginVarianceClassifier(
                100.0, 3.0, "rbf", n_centres="auto", tol=0.01, max_iter=120, random_state=seed
            )
        case "svm":
            return SupportVectorClassifier(3.0, n_centres="auto", tol=0.01, random_state=seed)
        case "forest":
            # sklearn.ensemble loads slowly.
            from partwise.classifiers.forest import ForestClassifier

            return ForestClassifier(40, min_samples_leaf=3, random_state=seed)
        case _:
            assert_never(name)
