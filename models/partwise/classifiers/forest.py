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
        roots, features, thresholds, children, shares = [], [], [], [], []
        n_splits = n_leaves = 0
        for tree in (grown.tree_ for grown in forest.estimators_):
            leaf = tree.children_left < 0
            links = np.where(leaf, -n_leaves - leaf.cumsum(), n_splits + (~leaf).cumsum() - 1)
            roots.append(links[0])
            features.append(tree.feature[~leaf])
            thresholds.append(tree.threshold[~leaf])
            children.append(links[np.c_[tree.children_left, tree.children_right][~leaf]])
            shares.append(tree.value[leaf, 0])
            n_splits, n_leaves = n_splits + (~leaf).sum(), n_leaves + leaf.sum()
        return ForestScorer(
            width=X.shape[1],
            roots=np.array(roots, np.int32),
            features=np.concatenate(features, dtype=np.int32),
            thresholds=np.concatenate(thresholds),
            children=np.concatenate(children, dtype=np.int32),
            shares=np.concatenate(shares, dtype=np.float32),
        )
