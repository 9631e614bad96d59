"""Classifiers with scikit-learn's interface, one a file.

A fitted one holds a `scorer_`: plain arrays that a bundle can store and score with, without
scikit-learn. The estimators are imported on first use, so that detection never pays for them.
"""

from typing import TYPE_CHECKING

from partwise.classifiers.scorers import RadialScorer, Scorer
from partwise.lazy import lazy_exports

if TYPE_CHECKING:
    from partwise.classifiers.defaults import make_classifier
    from partwise.classifiers.exemplar import ExemplarClassifier, ExemplarEMClassifier
    from partwise.classifiers.forest import ForestClassifier
    from partwise.classifiers.gaussian import GaussianClassifier
    from partwise.classifiers.global_metric import GlobalMetric
    from partwise.classifiers.intersection import IntersectionKernelSVC
    from partwise.classifiers.kernel_ridge import KernelRidgeClassifier
    from partwise.classifiers.margin_variance import MarginVarianceClassifier
    from partwise.classifiers.neighbours import NeighboursClassifier
    from partwise.classifiers.svm import SupportVectorClassifier

__all__ = [
    "ExemplarClassifier",
    "ExemplarEMClassifier",
    "ForestClassifier",
    "GaussianClassifier",
    "GlobalMetric",
    "IntersectionKernelSVC",
    "KernelRidgeClassifier",
    "MarginVarianceClassifier",
    "NeighboursClassifier",
    "RadialScorer",
    "Scorer",
    "SupportVectorClassifier",
    "make_classifier",
]

_HOMES = {
    "ExemplarClassifier": "exemplar",
    "ExemplarEMClassifier": "exemplar",
    "ForestClassifier": "forest",
    "GaussianClassifier": "gaussian",
    "GlobalMetric": "global_metric",
    "IntersectionKernelSVC": "intersection",
    "KernelRidgeClassifier": "kernel_ridge",
    "MarginVarianceClassifier": "margin_variance",
    "NeighboursClassifier": "neighbours",
    "SupportVectorClassifier": "svm",
    "make_classifier": "defaults",
}

__getattr__ = lazy_exports(__name__, _HOMES)
