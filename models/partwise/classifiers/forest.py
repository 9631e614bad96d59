"""scikit-learn's random forest, kept as arrays."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from partwise.arrays import Floats, Ints
from partwise.classifiers.base import ScoringClassifier
from partwise.classifiers.scorers import ForestScorer, Scorer
from partwise.threads import core_count

# With fewer numbers than this, growing a tree is mostly Python, and threads only slow it.
_NUMBERS_FOR_THREADS = 20_000


@dataclass(eq=False, repr=False)
class ForestClassifier(ScoringClassifier):
    """A random forest. Its scores are the class probabilities.

    Parameters
    ----------
    n_estimators, min_samples_leaf, max_features, random_state
        As in `RandomForestClassifier`.
    """

    n_estimators: int = 100
    _: KW_ONLY
    min_samples_leaf: int = 1
    max_features: str | int | float | None = "sqrt"
    random_state: Any = 0

    def _fit(self, X: Floats, labels: Ints) -> Scorer:
        threads = core_count() if X.size >= _NUMBERS_FOR_THREADS else 1
        forest = RandomForestClassifier(**self.get_params(), n_jobs=threads).fit(X, labels)
        return ForestScorer.join([_as_scorer(grown.tree_) for grown in forest.estimators_])


def _as_scorer(tree: Any) -> ForestScorer:
    """scikit-learn numbers a tree's nodes together, and a scorer its splits and leaves apart."""
    leaf = tree.children_left < 0
    links = np.where(leaf, -leaf.cumsum(), (~leaf).cumsum() - 1)
    children = links[np.c_[tree.children_left, tree.children_right][~leaf]]
    splits = tree.feature[~leaf], tree.threshold[~leaf], children
    return ForestScorer(tree.n_features, links[:1], *splits, tree.value[leaf, 0])
