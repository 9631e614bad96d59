"""Nearest neighbours under learned distances, as plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Ints, check_shapes
from partwise.classifiers.radial import decay, in_blocks, lift_centres, lift_rows
from partwise.classifiers.scorers import Scorer

# An exemplar that is this much further than the nearest of its class counts 1/e as much.
_SOFTNESS = 0.1
_FARTHEST = 1e30  # stands for the distance to a class that has no exemplar left


@dataclass(frozen=True, eq=False)
class ExemplarScorer(Scorer):
    """Minus a soft minimum of the distances from each class's exemplars.

    A row is P patches of K numbers. An exemplar's distance to it is a weighted sum, over its own
    patches, of the squared distance to the row's best `matched` patch, or else to its same patch.
    """

    exemplars: Floats  # (M, P, K)
    matched: bool
    weights: Floats  # (M, P)
    labels: Ints  # (M,)

    def _check(self) -> dict[str, int]:
        sizes = check_shapes(self, exemplars="M P K", weights="M P", labels="M")
        classes = np.unique(self.labels)
        if not np.array_equal(classes, np.arange(len(classes))):
            raise ValueError("ExemplarScorer.labels leave a class without an exemplar")
        return {"D": sizes["P"] * sizes["K"], "C": len(classes)}

    @cached_property
    def _lifted(self) -> Floats:
        """(K + 2, M, P): see `lift_centres`."""
        count, patches, size = self.exemplars.shape
        return lift_centres(self.exemplars.reshape(-1, size)).reshape(-1, count, patches)

    def gaps(self, X: Floats, chosen: Ints | slice = slice(None)) -> Floats:
        """(F, n, P) elementary distances from the `chosen` exemplars to the (n, P × K) rows."""
        _, patches, size = self.exemplars.shape
        if not self.matched:
            differences = self.exemplars[chosen, None] - X.reshape(len(X), patches, size)
            return np.einsum("fnpk,fnpk->fnp", differences, differences)
        own = self._lifted[:, chosen].reshape(size + 2, -1)

        def match(rows: Floats) -> Floats:
            distances = lift_rows(rows.reshape(-1, size).astype(own.dtype)) @ own
            return distances.reshape(len(rows), patches, own.shape[1]).min(axis=1)

        best = np.maximum(in_blocks(match, X, patches * own.shape[1], fewest_rows=1), 0)
        return best.reshape(len(X), own.shape[1] // patches, patches).transpose(1, 0, 2)

    def distances(self, X: Floats) -> Floats:
        """(n, M): how far each exemplar finds each row."""

        def weigh(rows: Floats) -> Floats:
            return np.einsum("mnp,mp->nm", self.gaps(rows), self.weights)

        return in_blocks(weigh, X, self.exemplars.size, fewest_rows=1)

    def pool(self, distances: Floats) -> Floats:
        """(n, M) distances to (n, C) scores."""
        scores = np.empty((len(distances), self.n_classes))
        for label in range(self.n_classes):
            own = np.minimum(distances[:, self.labels == label], _FARTHEST)
            nearest = own.min(axis=1, keepdims=True)
            votes = decay((nearest - own) / _SOFTNESS).sum(axis=1)
            scores[:, label] = _SOFTNESS * np.log(votes) - nearest[:, 0]
        return scores

    def _score(self, X: Floats) -> Floats:
        return self.pool(self.distances(X))


@dataclass(frozen=True, eq=False)
class ProjectedScorer(Scorer):
    """Another scorer, under a global metric."""

    projection: Floats  # (d, r)
    inner: Scorer

    def _check(self) -> dict[str, int]:
        sizes = check_shapes(self, projection=f"D {self.inner.n_features}")
        return sizes | {"C": self.inner.n_classes}

    def _score(self, X: Floats) -> Floats:
        return self.inner(X @ self.projection)
