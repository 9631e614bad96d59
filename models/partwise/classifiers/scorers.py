"""Fitted classifiers as plain arrays: what a bundle stores, and all that detection runs.

Only NumPy is imported here. The forest and the intersection kernel load Numba when first called.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Ints, check_shapes
from partwise.classifiers.radial import (
    as_floats,
    decay,
    in_blocks,
    lift_centres,
    lift_rows,
)

# The prefix sums of an exact intersection kernel may take this many numbers (256 MB).
_MAX_PREFIX_NUMBERS = 2**25


class Scorer(ABC):
    """A fitted classifier. Subclasses are frozen dataclasses with a line in `bundle/tags.py`."""

    def __call__(self, X: Floats) -> Floats:
        """(n, d) rows to (n, n_classes) scores; higher is better. Two classes have two columns.

        float32 rows are scored in float32, and all others in float64.
        """
        X = as_floats(X)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise ValueError(f"Rows of {self.n_features} numbers are needed, not shape {X.shape}")
        return self._score(X).astype(X.dtype, copy=False)

    @property
    def n_features(self) -> int:
        return self._sizes["D"]

    @property
    def n_classes(self) -> int:
        return self._sizes["C"]

    def __post_init__(self) -> None:
        if self.n_features < 1 or self.n_classes < 1:
            raise ValueError(f"{type(self).__name__} has no features or no classes")

    @cached_property
    def _sizes(self) -> dict[str, int]:
        return self._check()

    @abstractmethod
    def _check(self) -> dict[str, int]:
        """Check shapes and index ranges. Return the sizes, with D features and C classes."""

    @abstractmethod
    def _score(self, X: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class RadialScorer(Scorer):
    """exp(−gamma·|x − c|²) @ weights + x @ linear + bias. With no centres, it is linear."""

    centres: Floats  # (M, d)
    gamma: float
    weights: Floats  # (M, C)
    linear: Floats  # (d, C)
    bias: Floats  # (C,)

    @classmethod
    def from_linear(cls, linear: Floats, bias: Floats) -> "RadialScorer":
        return cls(np.zeros((0, len(linear))), 0.0, np.zeros((0, len(bias))), linear, bias)

    @classmethod
    def from_ridge(cls, centres: Floats, gamma: float, coefficients: Floats) -> "RadialScorer":
        """From the (M + d + 1, C) coefficients of `radial_design`'s regressors."""
        count = len(centres)
        return cls(centres, gamma, coefficients[:count], coefficients[count:-1], coefficients[-1])

    def _check(self) -> dict[str, int]:
        if not self.gamma >= 0:
            raise ValueError(f"RadialScorer.gamma is {self.gamma}, not 0 or more")
        return check_shapes(self, centres="M D", weights="M C", linear="D C", bias="C")

    @cached_property
    def _matrices(self) -> dict[np.dtype, list[Floats]]:
        """The exponents and the affine part as products with `lift_rows`, and the weights."""
        affine = np.vstack([self.linear, np.zeros_like(self.bias), self.bias])
        exponents = lift_centres(self.centres.astype(np.float64), -self.gamma)
        # In the layout that a bundle gives back, as the rounding of a product depends on it.
        return {
            dtype: [np.ascontiguousarray(each, dtype) for each in (exponents, affine, self.weights)]
            for dtype in map(np.dtype, ("f4", "f8"))
        }

    def _score(self, X: Floats) -> Floats:
        exponents, affine, weights = self._matrices[X.dtype]

        def score(block: Floats) -> Floats:
            lifted = lift_rows(block)
            return decay(lifted @ exponents) @ weights + lifted @ affine

        return in_blocks(score, X, len(weights))


@dataclass(frozen=True, eq=False)
class NeighbourScorer(Scorer):
    """Σ exp(−sharpness·|x − e|²) over the `n_neighbours` nearest examples e of each class.

    The mean of a class's terms is raised to its power, which keeps the order of its scores.
    """

    examples: Floats  # (M, d), class after class
    counts: Ints  # (C,) examples in each class
    sharpness: Floats  # (C,)
    powers: Floats  # (C,)
    n_neighbours: int

    def _check(self) -> dict[str, int]:
        sizes = check_shapes(self, examples="M D", counts="C", sharpness="C", powers="C")
        if (self.counts < 1).any() or sum(self.counts.tolist()) != sizes["M"]:
            raise ValueError("NeighbourScorer.counts don't divide the examples between the classes")
        if self.n_neighbours < 1:
            raise ValueError("NeighbourScorer.n_neighbours is less than 1")
        return sizes

    @cached_property
    def _lifted(self) -> Floats:
        return lift_centres(self.examples.astype(np.float64))

    def nearest(self, X: Floats) -> Floats:
        """(n, C, k) squared distances to each class's nearest examples, in no order; inf pads."""
        k = min(self.n_neighbours, int(self.counts.max()))
        distances = lift_rows(X) @ self._lifted.astype(X.dtype, copy=False)
        nearest = np.full((len(X), self.n_classes, k), np.inf, X.dtype)
        for index, own in enumerate(np.split(distances, np.cumsum(self.counts)[:-1], axis=1)):
            if own.shape[1] > k:
                own.partition(k - 1, axis=1)
            nearest[:, index, : own.shape[1]] = own[:, :k]
        return nearest

    def score_nearest(self, nearest: Floats) -> Floats:
        """(n, C) scores from the result of `nearest`."""
        exponents = np.moveaxis(nearest, 2, 0).copy()  # NumPy is slow along a short last axis
        exponents *= -self.sharpness
        found, top = np.isfinite(exponents).sum(axis=0, dtype=nearest.dtype), exponents.max(axis=0)
        top[found == 0] = 0
        # In logarithms, as a sharp class's terms would underflow before its power restores them.
        log_mean = top + np.log(decay(exponents - top).sum(axis=0) / found.clip(1))
        return found * decay(log_mean * self.powers.astype(nearest.dtype))

    def _score(self, X: Floats) -> Floats:
        # Each class costs a few calls a block, so these blocks are larger than the cache.
        width = len(self.examples) // 8
        return in_blocks(lambda block: self.score_nearest(self.nearest(block)), X, width)


@dataclass(frozen=True, eq=False)
class GaussianScorer(Scorer):
    """The log density of one Gaussian a class, with diagonal covariance."""

    means: Floats  # (C, d)
    variances: Floats  # (C, d)

    def _check(self) -> dict[str, int]:
        if not (self.variances > 0).all():
            raise ValueError("GaussianScorer.variances are not all positive")
        return check_shapes(self, means="C D", variances="C D")

    @cached_property
    def _polynomial(self) -> tuple[Floats, Floats, Floats, Floats]:
        """An origin near the data, which keeps the sums precise, and the coefficients about it."""
        origin = self.means.mean(axis=0)
        means, variances = (self.means - origin).T, self.variances.T
        constant = -0.5 * (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=0)
        return origin, -0.5 / variances, means / variances, constant

    def _score(self, X: Floats) -> Floats:
        origin, square, linear, constant = (each.astype(X.dtype) for each in self._polynomial)
        X = X - origin
        return X**2 @ square + X @ linear + constant


@dataclass(frozen=True, eq=False)
class ForestScorer(Scorer):
    """The mean, over trees, of the class shares in the leaf that a row reaches.

    A link (a root or a child) i ≥ 0 is a split; a negative one is the leaf −1 − i.
    """

    width: int  # the numbers in a row
    roots: Ints  # (T,) links
    features: Ints  # (S,) a split takes its second child where this feature > its threshold
    thresholds: Floats  # (S,)
    children: Ints  # (S, 2) links
    shares: Floats  # (L, C)

    @classmethod
    def join(cls, forests: Sequence["ForestScorer"]) -> "ForestScorer":
        """All the trees of several forests, in order."""
        roots, children, splits, leaves = [], [], 0, 0
        for each in forests:
            roots.append(each.roots + np.where(each.roots < 0, -leaves, splits))
            children.append(each.children + np.where(each.children < 0, -leaves, splits))
            splits, leaves = splits + len(each.features), leaves + len(each.shares)
        return cls(
            forests[0].width,
            np.concatenate(roots, dtype=np.int32),
            np.concatenate([each.features for each in forests], dtype=np.int32),
            np.concatenate([each.thresholds for each in forests]),
            np.concatenate(children, dtype=np.int32),
            np.concatenate([each.shares for each in forests], dtype=np.float32),
        )

    def _check(self) -> dict[str, int]:
        sizes = check_shapes(
            self, roots="T", features="S", thresholds="S", children="S 2", shares="L C"
        )
        links = np.concatenate([self.roots, self.children.ravel()])
        # Links only lead forwards, so every walk ends.
        loops = (self.children >= 0) & (self.children <= np.arange(sizes["S"])[:, None])
        if not sizes["T"] or loops.any() or links.min() < -sizes["L"] or links.max() >= sizes["S"]:
            raise ValueError("ForestScorer's links don't form trees")
        if ((self.features < 0) | (self.features >= self.width)).any():
            raise ValueError("ForestScorer tests a feature that the rows don't have")
        return sizes | {"D": self.width}

    @cached_property
    def _trees(self) -> tuple[Ints, Ints, Floats, Ints, Floats]:
        """In the one layout that the loop is compiled for."""
        roots, features, children = (
            np.array(each, np.int32, order="C")
            for each in (self.roots, self.features, self.children)
        )
        shares = np.array(self.shares / len(roots), np.float32, order="C")
        return roots, features, np.array(self.thresholds, np.float64), children, shares

    def _score(self, X: Floats) -> Floats:
        from partwise.classifiers import loops

        # scikit-learn grows its trees on float32 values.
        rows = X.astype(np.float32, copy=False)
        return loops.run(loops.walk_trees, rows, self.n_classes, *self._trees)


@dataclass(frozen=True, eq=False)
class IntersectionScorer(Scorer):
    """Σ_m weights_m Σ_j min(x_j, support_mj) + bias, exactly, in O(d log M) a row.

    Along each feature the sum is piecewise linear, with a knot at every support value
    (Maji, Berg and Malik, 2008).
    """

    support: Floats  # (M, d)
    weights: Floats  # (M, C)
    bias: Floats  # (C,)

    def _check(self) -> dict[str, int]:
        sizes = check_shapes(self, support="M D", weights="M C", bias="C")
        if not sizes["M"]:
            raise ValueError("IntersectionScorer has no support vectors")
        return sizes

    @cached_property
    def _pieces(self) -> tuple[Floats, Floats]:
        """(d, M) sorted knots, and (d, M + 1, 2, C) offsets and slopes of the pieces between."""
        order = np.argsort(self.support.T, axis=1)
        knots = np.take_along_axis(self.support.T, order, axis=1).astype(np.float64, order="C")
        weights = self.weights.astype(np.float64)[order]
        pieces = np.zeros((self.n_features, len(self.support) + 1, 2, self.n_classes))
        pieces[:, 1:, 0] = np.cumsum(weights * knots[..., None], axis=1)
        pieces[:, :-1, 1] = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1]
        return knots, pieces

    def _score(self, X: Floats) -> Floats:
        from partwise.classifiers import loops

        if 2 * self.support.size * self.n_classes > _MAX_PREFIX_NUMBERS:
            sums = in_blocks(lambda rows: loops.intersect(rows, self.support) @ self.weights, X, 1)
            return sums + self.bias
        return loops.run(loops.sum_pieces, X, self.n_classes, *self._pieces) + self.bias

    def tabulate(self, n_bins: int) -> "TableScorer":
        """An O(d) approximation. It takes the weights of a class to sum to 0, as an SVM's do."""
        low, high = self.support.min(axis=0), self.support.max(axis=0)
        grids = np.linspace(low, high, n_bins + 1, axis=1)
        table = [
            np.minimum.outer(grid, values) @ self.weights
            for grid, values in zip(grids, self.support.T, strict=True)
        ]
        return TableScorer(low, high, np.array(table, np.float32), self.bias)


@dataclass(frozen=True, eq=False)
class TableScorer(Scorer):
    """A sum of one function a feature, each linear between even steps and constant beyond them."""

    low: Floats  # (d,)
    high: Floats  # (d,)
    table: Floats  # (d, steps + 1, C)
    bias: Floats  # (C,)

    def _check(self) -> dict[str, int]:
        sizes = check_shapes(self, low="D", high="D", table="D B C", bias="C")
        if sizes["B"] < 2:
            raise ValueError("TableScorer.table has fewer than two values a feature")
        return sizes

    @cached_property
    def _lookup(self) -> tuple[Floats, Floats, Floats]:
        """Each feature's origin and steps per unit, and the table as (d, C, steps + 1)."""
        low = self.low.astype(np.float64)
        span = self.high - low
        rate = (self.table.shape[1] - 1) / np.where(span > 0, span, np.inf)
        return low, rate, np.array(self.table.transpose(0, 2, 1), np.float32, order="C")

    def _score(self, X: Floats) -> Floats:
        from partwise.classifiers import loops

        return loops.run(loops.sum_tables, X, self.n_classes, *self._lookup) + self.bias
