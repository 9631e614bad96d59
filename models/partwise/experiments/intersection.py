"""The time of an intersection-kernel SVM against its number of support vectors."""

import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from partwise.arrays import Floats, Ints
from partwise.classifiers import IntersectionKernelSVC
from partwise.experiments.table import Cell, Table

_FEATURES, _BINS = 200, 32
_TRAINING_ROWS = (150, 300, 600, 1300, 3000, 6000)
_WAYS = ("NumPy's sum", "exact", "table")


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    rng = np.random.default_rng(seed)
    X = _histograms(100 if quick else 4000, rng)[0]
    rows: list[tuple[Cell, ...]] = []
    for count in _TRAINING_ROWS[: 2 if quick else None]:
        training = _histograms(count, rng)
        exact = IntersectionKernelSVC().fit(*training)
        table = IntersectionKernelSVC(n_bins=_BINS).fit(*training)
        plain_us = _microseconds_a_row(partial(_sum_over_support, exact), X[:100])
        times_us = [_microseconds_a_row(each.decision_function, X) for each in (exact, table)]
        gains = [round(plain_us / each) for each in times_us]
        error = float(np.abs(table.decision_function(X) - exact.decision_function(X)).mean())
        rows.append((len(exact.support_vectors_), plain_us, *times_us, *gains, error))

    axes, columns = figure.subplots(), list(zip(*rows, strict=True))
    for way, times in zip(_WAYS, columns[1:4], strict=True):
        axes.loglog(columns[0], times, marker="o", label=way)
    axes.set(xlabel="support vectors", ylabel="µs a row", title="The intersection kernel's time")
    axes.legend()
    return Table(
        "The intersection kernel's time against its support vectors",
        (
            "support vectors",
            *(f"{way}, µs" for way in _WAYS),
            "exact gain",
            "table gain",
            "table error",
        ),
        tuple(rows),
        f"Two overlapping classes of histograms with {_FEATURES} bins. Times are for one row, in a "
        f"batch of {len(X)}, at best of 5. NumPy's sum runs on one core and the others on all. The "
        f"table has {_BINS} steps a feature; its error is the mean change in the decision value.",
    )


def _histograms(count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    y = np.arange(count) % 2
    counts = rng.gamma(2 + 0.15 * np.outer(y, np.resize([1, -1], _FEATURES)))
    return counts / counts.sum(axis=1, keepdims=True), y


def _sum_over_support(fitted: IntersectionKernelSVC, X: Floats) -> Floats:
    kernel = np.array([np.minimum(row, fitted.support_vectors_).sum(axis=1) for row in X])
    return kernel @ fitted.dual_coef_[0] + fitted.intercept_[0]


def _microseconds_a_row(function: Callable[[Floats], Floats], X: Floats) -> float:
    return 1e6 * min(timeit.repeat(lambda: function(X), number=1, repeat=5)) / len(X)
