"""Discriminant filters against hand-set ones: how well each tells parts apart."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import rankdata

from partwise.arrays import Floats, Ints
from partwise.bases.bank import FilterBank
from partwise.bases.eigen import eigenfilter_bank
from partwise.bases.gabor import gabor_bank
from partwise.bases.invariants import invariant_bank
from partwise.bases.radial import Centres
from partwise.classifiers import GaussianClassifier, NeighboursClassifier
from partwise.data import load_dataset
from partwise.data.demo import demo_dataset
from partwise.experiments.part_patches import (
    CLUTTER,
    CROP_PX,
    OBJECT_PX,
    PartPatches,
    cut_patches,
)
from partwise.experiments.table import Cell, Table
from partwise.filters.fisher import Moments, fisher_projection
from partwise.filters.shared import PairScatter, bank_outputs

_FAMILIES: dict[str, Callable[[PartPatches, np.random.Generator], FilterBank]] = {
    # Fitted to clutter, so that no test view of a part shapes them.
    "eigen": lambda patches, rng: eigenfilter_bank(patches.crops[patches.classes == CLUTTER], rng),
    "gabor": lambda *_: gabor_bank(),
    "invariants": lambda *_: invariant_bank(),
}
_CLASSIFIERS = {"neighbours": NeighboursClassifier, "gaussian": GaussianClassifier}
_FILTERS = ("all settings", "single by J", "shared", "Fisher", "kernel Fisher")
_VIEWS, _CLUTTER_VIEWS, _TRAINING_SHARE = 20, 100, 0.75
_REGULARISATION = 1.0  # far above the recogniser's, as there are only 15 samples a class


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    rng = np.random.default_rng(seed)
    dataset = demo_dataset(12 if quick else 60, seed) if data is None else load_dataset(data)
    objects = cut_patches(dataset, rng)[: 1 if quick else None]
    trials = 1 if quick else 25
    splits = [[_split(patches.classes, rng) for _ in range(trials)] for patches in objects]
    rows: list[tuple[Cell, ...]] = []
    panels = figure.subplots(len(_CLASSIFIERS), len(_FAMILIES), sharey="row")
    for (family, make_bank), column in zip(_FAMILIES.items(), panels.T, strict=True):
        areas = []
        for patches, its_splits in zip(objects, splits, strict=True):
            count = len(patches.crops)
            centres_xy = np.full((count, 2), CROP_PX / 2)
            bank = make_bank(patches, rng)
            outputs = bank_outputs(bank, patches.crops, np.arange(count), centres_xy)
            areas += [_trial(outputs, patches.classes, *split, rng) for split in its_splits]
        for name, means, axes in zip(_CLASSIFIERS, np.mean(areas, axis=0), column, strict=True):
            filters, singles = np.split(means, [len(_FILTERS)])
            spread = np.quantile(singles, [0, 0.5, 1])
            rows.append((family, name, *spread.tolist(), *filters.tolist()))
            _plot(axes, singles, filters)
            axes.set_title(f"{family}, {name}", fontsize="medium")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper")
    figure.supxlabel("setting", fontsize="medium")
    figure.supylabel("part ROC area", fontsize="medium")
    return Table(
        "Discriminant filters against single settings",
        ("basis", "classifier", "worst single", "median single", "best single", *_FILTERS),
        tuple(rows),
        f"Part ROC areas on {'the demo set' if data is None else data.name}, as means of {trials} "
        f"trials an object (objects: {len(objects)}; parts: {sum(p.parts for p in objects)}). "
        f"Objects are {OBJECT_PX} px long and patches 30 px wide. A trial draws up to {_VIEWS} "
        f"views of each part and {_CLUTTER_VIEWS} of clutter, and trains on {_TRAINING_SHARE:.0%} "
        "of them. `best single` is chosen with hindsight, on the test views; `single by J` on the "
        "training views. `all settings` trains on every setting's outputs and tests on the middle "
        "one. The last three are discriminant filters, with no more outputs than one setting.",
    )


def _split(classes: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The training and the test samples of one trial."""
    training, test = [], []
    for label in np.unique(classes):
        views = rng.permutation(np.flatnonzero(classes == label))
        views = views[: _CLUTTER_VIEWS if label == CLUTTER else _VIEWS]
        count = round(_TRAINING_SHARE * len(views))
        training.append(views[:count])
        test.append(views[count:])
    return np.concatenate(training), np.concatenate(test)


def _trial(
    outputs: Floats, classes: Ints, training: Ints, test: Ints, rng: np.random.Generator
) -> Floats:
    """(classifiers, filters + n) ROC areas, from (S, n, m) outputs."""
    seen, labels = outputs[training], classes[training]
    _, settings, size = outputs.shape
    scatter = PairScatter.of(seen, labels, balanced=True)
    flat = outputs.reshape(len(outputs), -1)
    radial = Centres.among(flat[training], len(training), rng).nearness(flat.T).T

    def fisher(features: Floats) -> Floats:
        moments = Moments.of(features[training].astype(np.float64), labels, labels.max() + 1)
        return features @ fisher_projection(moments, size, _REGULARISATION)

    mixtures = [max(np.eye(settings), key=scatter.separation), scatter.best_mixture()]
    filtered = [alpha @ outputs for alpha in mixtures] + [fisher(flat), fisher(radial)]
    cases = [(seen.reshape(-1, size), np.repeat(labels, settings), outputs[test, settings // 2])]
    cases += [(each[training], labels, each[test]) for each in [*filtered, *outputs.swapaxes(0, 1)]]
    return np.array(
        [
            [part_roc_area(make().fit(X, y).class_scores(Z), classes[test]) for X, y, Z in cases]
            for make in _CLASSIFIERS.values()
        ]
    )


def part_roc_area(scores: Floats, classes: Ints) -> float:
    """How often a part's score on its own view beats any part's score on any other view.

    `scores` is (S, 1 + parts); the first column, clutter's, is left out.
    """
    own = (classes[:, None] == np.arange(1, scores.shape[1])).ravel()
    mean_rank = rankdata(scores[:, 1:])[own].mean()
    return float((mean_rank - (own.sum() + 1) / 2) / (~own).sum())


def _plot(axes: Axes, singles: Floats, filters: Floats) -> None:
    axes.plot(np.arange(1, len(singles) + 1), singles, ".", color="black", label="one setting")
    for index, (name, area) in enumerate(zip(_FILTERS, filters, strict=True)):
        axes.axhline(area, color=f"C{index}", linestyle=":" if index < 2 else "-", label=name)
