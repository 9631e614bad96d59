"""The margin-variance classifier against the SVM: what each accepts far from its training data."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from partwise.arrays import Floats, Ints
from partwise.classifiers import MarginVarianceClassifier
from partwise.experiments.table import Cell, Table

# A nearly hard margin, and a variance term that outweighs |w|² as far as the kernel allows.
_VARIANCE_WEIGHTS = {"SVM": 0.0, "MVC": 1e6}
_C = 1000.0
# The distance from the middle class to each mode of the other, and the kernel's gamma. The first
# case is plotted; the others show how much the result depends on both.
_CASES = ((6, 0.02), (4, 0.02), (8, 0.02), (6, 0.01), (6, 0.1))
_REACH = 20  # the plane is searched this far from the origin
_FAR = 6  # from every mode's centre; each mode has a standard deviation of 1
_TRAINING, _TEST = 50, 500  # points a class


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    trials = 4 if quick else 50
    plane = _plane(41 if quick else 81)
    rows: list[tuple[Cell, ...]] = []
    for gap, gamma in _CASES[:1] if quick else _CASES:
        far = plane[np.hypot(plane[:, :1] - [-gap, 0, gap], plane[:, 1:]).min(axis=1) > _FAR]
        results = []
        for trial in range(trials):
            rng = np.random.default_rng([seed, trial])
            training, (X, y) = _draw(_TRAINING, gap, rng), _draw(_TEST, gap, rng)
            fitted = [_fit(name, gamma, *training) for name in _VARIANCE_WEIGHTS]
            results.append(
                [(m.score(X, y), m.accepts(X).mean(), m.accepts(far).mean()) for m in fitted]
            )
        rows.append((gap, f"{gamma:g}", *np.mean(results, axis=0).T.ravel().tolist()))

    gap, gamma = _CASES[0]
    training = _draw(_TRAINING, gap, np.random.default_rng([seed, 0]))
    for axes, name in zip(figure.subplots(1, 2), _VARIANCE_WEIGHTS, strict=True):
        _plot(axes, _fit(name, gamma, *training), *training, steps=60 if quick else 400)
        axes.set_title(f"{name}: what it accepts, by class")
    measures = ("accuracy", "near accepted", "far accepted")
    return Table(
        "The margin-variance classifier against the SVM",
        ("gap", "gamma", *(f"{name} {each}" for each in measures for name in _VARIANCE_WEIGHTS)),
        tuple(rows),
        f"Means of {trials} trials in the plane. One Gaussian class of deviation 1 lies between "
        f"two modes of the other, `gap` away; {_TRAINING} points a class train. Both have the "
        f"same RBF kernel and C = {_C:g}, and accept only scores inside their training intervals; "
        f"the MVC's variance weight is {_VARIANCE_WEIGHTS['MVC']:,.0f}. Near is new points of the "
        f"classes. Far is the part of the square ±{_REACH} that is over {_FAR} from every mode.",
    )


def _draw(count: int, gap: float, rng: np.random.Generator) -> tuple[Floats, Ints]:
    X = rng.normal(size=(2 * count, 2))
    X[count:, 0] += np.resize([-gap, gap], count)
    return X, np.repeat([0, 1], count)


def _fit(name: str, gamma: float, X: Floats, y: Ints) -> MarginVarianceClassifier:
    return MarginVarianceClassifier(_VARIANCE_WEIGHTS[name], _C, "rbf", gamma).fit(X, y)


def _plane(steps: int) -> Floats:
    line = np.linspace(-_REACH, _REACH, steps)
    return np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)


def _plot(axes: Axes, fitted: MarginVarianceClassifier, X: Floats, y: Ints, steps: int) -> None:
    plane = _plane(steps)
    regions = np.where(fitted.accepts(plane), 1 + fitted.predict(plane), 0).reshape(steps, steps)
    shades = ListedColormap(["white", "#b9d6ec", "#ffd8b0"])
    extent = (-_REACH, _REACH, -_REACH, _REACH)
    axes.imshow(regions, cmap=shades, vmin=0, vmax=2, extent=extent, origin="lower")
    axes.scatter(X[:, 0], X[:, 1], c=np.array(["tab:blue", "tab:orange"])[y], s=5)
