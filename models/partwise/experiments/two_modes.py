"""A class with two modes, on which one global metric fails and a distance per exemplar does not."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from partwise.arrays import Floats, Ints
from partwise.classifiers import ExemplarClassifier, ExemplarEMClassifier, GlobalMetric
from partwise.experiments.table import Table

_NOISE_FEATURES = 8
_TRAINING, _TEST = 200, 1000


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    trials, count = (1, _TRAINING // 2) if quick else (20, _TRAINING)
    methods: dict[str, Any] = {
        "plain neighbours": KNeighborsClassifier(),
        "global metric": make_pipeline(GlobalMetric(), KNeighborsClassifier()),
        "exemplar": ExemplarClassifier(),
        "exemplar, EM": ExemplarEMClassifier(),
    }
    accuracy = np.empty((len(methods), 2, trials))
    for modes in (1, 2):
        for trial in range(trials):
            rng = np.random.default_rng([seed, trial])
            training, (X, y) = _draw(count, modes, rng), _draw(_TEST, modes, rng)
            accuracy[:, modes - 1, trial] = [m.fit(*training).score(X, y) for m in methods.values()]

    plotted = ("plain neighbours", "global metric", "exemplar")
    for axes, name in zip(figure.subplots(1, 3, sharey=True), plotted, strict=True):
        wrong = methods[name].predict(X) != y
        axes.scatter(*X[:, :2].T, c=np.array(["tab:blue", "tab:orange"])[y], s=5, alpha=0.6)
        axes.scatter(*X[wrong, :2].T, c="black", marker="x", s=14, linewidths=0.8)
        axes.set(title=f"{name}: {wrong.mean():.1%} wrong (×)", xlabel="feature 1")
    figure.supylabel("feature 2", fontsize="medium")
    means = accuracy.mean(axis=2).tolist()
    return Table(
        "Learned distances on a class with two modes",
        ("method", "accuracy, one mode", "accuracy, two modes"),
        tuple((name, *pair) for name, pair in zip(methods, means, strict=True)),
        f"Means of {trials} trials, each with {count} training rows. Feature 1 tells the classes "
        "apart: one is at 0, the other at +3 or, with two modes, at ±3 (deviation 0.5). Feature 2 "
        f"gives a weak hint, and {_NOISE_FEATURES} more are noise of deviation 2. The first two "
        "methods vote among 5 neighbours.",
    )


def _draw(count: int, modes: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    y = np.arange(count) % 2
    X = rng.normal(size=(count, 2 + _NOISE_FEATURES)) * [0.5, 1, *[2] * _NOISE_FEATURES]
    X[:, 0] += y * rng.choice([3, -3][:modes], count)
    X[:, 1] += y * 1.5
    return X, y
