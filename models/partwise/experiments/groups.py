"""Groups against their anti-groups: how well the arrangement alone tells a few parts apart."""

from dataclasses import dataclass, field, replace
from functools import cache
from math import comb
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from partwise.arrays import Floats, Points, to_points
from partwise.experiments.point_sets import NOISE_PX, PARTS, Views, photograph
from partwise.experiments.table import Cell, Table
from partwise.geometry.grouping import Parts, choose_groups, fit_group_classifier, nearest_triples
from partwise.geometry.groups import GroupClassifier, group_features
from partwise.options import TrainOptions

_OBJECTS, _IMAGES, _TRAINING, _LEAST_VIEWS = 7, 100, 75, 20
_KEPT = 2 / 3  # of the groups, by discriminant grouping: the source went from 150 to 100
_EXAMPLES = 120  # of a group, as in the recogniser: its views, and warped copies of them
# How far a warp is from the identity. Some 25 views cover all poses thinly, and with milder warps
# the score interval rejects up to a tenth of new views. Chosen on seeds 1 and 2.
_WARP = 0.4


@dataclass(frozen=True)
class GroupMethod:
    """Training options, and the experiment's own departures from them."""

    options: TrainOptions = field(default_factory=TrainOptions)
    angles: bool = True  # False keeps the distances alone
    rejects: bool = True  # False takes away the score interval
    warps: bool = True  # whether warped copies of the training views train too


_SOURCE = GroupMethod(TrainOptions(group_classifier="neighbours"), False, False, False)
_METHODS = {
    "source": _SOURCE,
    "default": GroupMethod(),
    "normalised": GroupMethod(TrainOptions(group_features="normalised")),
    "distances only": GroupMethod(angles=False),
    "no warps": GroupMethod(warps=False),
    "rating by extremes": GroupMethod(TrainOptions(group_rating="extremes")),
    "both rejections": GroupMethod(TrainOptions(group_rejection="both")),
    "no rejection": GroupMethod(rejects=False),
    "svm": GroupMethod(TrainOptions(group_classifier="svm")),
    "kernel_ridge": GroupMethod(TrainOptions(group_classifier="kernel_ridge")),
    "neighbours": GroupMethod(TrainOptions(group_classifier="neighbours")),
    "gaussian": GroupMethod(TrainOptions(group_classifier="gaussian")),
}
# The median depth and the spread about it. Every method runs at the first, and three at the rest.
_DEPTHS_M = ((1.0, 0.0), (0.5, 0.0), (0.25, 0.0), (2.5, 0.75), (2.5, 2.2))
_AT_EVERY_DEPTH = ("source", "default", "normalised")


def run(figure: Figure, *, data: Path | None, seed: int, quick: bool) -> Table:
    by_method, by_depth = figure.subplots(1, 2, sharey=True)
    rows: list[tuple[Cell, ...]] = []
    for depth_m, spread_m in _DEPTHS_M[:: 4 if quick else 1]:
        first, rng = (depth_m, spread_m) == _DEPTHS_M[0], np.random.default_rng(seed)
        views = photograph(2 if quick else _OBJECTS, _IMAGES, depth_m, spread_m, rng)
        depth = f"{depth_m:g} ± {spread_m:g}" if spread_m else f"{depth_m:g}"
        for name in _METHODS if first and not quick else _AT_EVERY_DEPTH:
            every, chosen = trial(views, _METHODS[name], seed)
            rows.append((depth, name, *every.cells(), *chosen.cells()))
            if first and name in _AT_EVERY_DEPTH:
                [line] = by_method.plot(*chosen.roc(), label=name)
                by_method.plot(*every.roc(), ":", color=line.get_color())
            if name == "default":
                by_depth.plot(*chosen.roc(), label=f"{depth} m")

    by_method.plot(0.1, 0.9, "k*", label="reported by the source")
    by_method.set(title="At 1 m: chosen groups, and all (dotted)", ylabel="groups detected")
    by_depth.set(title="The default, by depth")
    for axes in (by_method, by_depth):
        axes.set(xlabel="anti-groups accepted", xlim=(0, 0.4), ylim=(0.4, 1))
        axes.legend(loc="lower right")
    measures = ("groups", "at 5%", "at 10%")
    return Table(
        "Groups against anti-groups",
        ("depth, m", "method", *(f"{a} {b}" for a in ("all", "chosen") for b in measures)),
        tuple(rows),
        f"The share of test views of groups that is detected where 5% or 10% of their anti-groups' "
        f"are accepted, at one threshold for all groups. Objects are ellipsoids with {PARTS} parts "
        f"each, at any turn, with {NOISE_PX:g} px of noise; {_TRAINING} of {_IMAGES} images train. "
        "An anti-group is a random group of another object. Chosen groups are those that "
        "discriminant grouping keeps. `source` is nearest neighbours on distances, with no warps "
        "or rejection; each other method changes one thing in the default.",
    )


@dataclass(frozen=True, eq=False)
class Outcome:
    """The confidences that some groups' classifiers gave to the test views."""

    groups: int
    true: Floats  # of the groups
    false: Floats  # of their anti-groups

    def roc(self) -> tuple[Floats, Floats]:
        """False-alarm and detection rates. A rejected view counts as accepted at no threshold."""
        scores = np.concatenate([self.true, self.false])
        is_true = np.arange(len(scores)) < len(self.true)
        false, found, thresholds = roc_curve(is_true, scores, drop_intermediate=False)
        return false[thresholds > 0], found[thresholds > 0]

    def cells(self) -> tuple[Cell, ...]:
        false, found = self.roc()
        return self.groups, *(float(found[false <= rate].max()) for rate in (0.05, 0.1))


def trial(views: Views, method: GroupMethod, seed: int) -> tuple[Outcome, Outcome]:
    """The outcomes of all the first triples, and of the groups that discriminant grouping keeps."""
    training = np.arange(len(views.seen)) < _TRAINING
    triples = nearest_triples(views.distances_m, views.seen[training], _LEAST_VIEWS)
    pairing, rng = np.random.default_rng([seed, 1]), np.random.default_rng([seed, 2])
    rivals = {
        triple: others[pairing.integers(len(others))]
        for triple in triples
        for others in [[other for other in triples if other[0] // PARTS != triple[0] // PARTS]]
    }

    def anti_group(parts: Parts) -> Parts:
        """It grows with its group, by its own nearest part."""
        rival = rivals[parts[:3]]
        nearest = np.argsort(views.distances_m[list(rival)].min(axis=0))
        return (*rival, *nearest[3 : len(parts)].tolist())

    def shapes(parts: Parts, *, test: bool) -> Points:
        return views.points[(training != test) & views.seen[:, parts].all(axis=1)][:, parts]

    def features(points: Points) -> Floats:
        rows = group_features(points, method.options.group_features, any_angle=True)
        return rows if method.angles else rows[:, : comb(points.shape[1], 2)]

    @cache
    def fit(parts: Parts) -> tuple[GroupClassifier | None, float]:
        pair = [shapes(each, test=False) for each in (parts, anti_group(parts))]
        if min(map(len, pair)) < _LEAST_VIEWS:
            return None, -np.inf
        true, false = (features(_warped(each, rng) if method.warps else each) for each in pair)
        return fit_group_classifier(true, false, replace(method.options, seed=seed))

    def outcome(groups: list[Parts]) -> Outcome:
        true, false = [], []
        for parts in groups:
            classifier = fit(parts)[0]
            assert classifier
            if not method.rejects:
                classifier = replace(classifier, interval=(-np.inf, np.inf))
            true.append(classifier(features(shapes(parts, test=True))))
            false.append(classifier(features(shapes(anti_group(parts), test=True))))
        return Outcome(len(groups), np.concatenate(true), np.concatenate(false))

    unrated = np.zeros(len(views.distances_m))  # these parts have no looks to be rated by
    chosen = choose_groups(triples, unrated, views.distances_m, fit, round(_KEPT * len(triples)))
    return outcome(triples), outcome([group.parts for group in chosen])


def _warped(shapes: Points, rng: np.random.Generator) -> Points:
    """The (N, n) shapes, then copies that are scaled and sheared, as by another pose."""
    copies = np.resize(shapes, (_EXAMPLES - len(shapes), shapes.shape[1]))
    scale, shear = to_points(rng.normal(0, _WARP / 2**0.5, (2, len(copies), 1, 2)))
    return np.vstack([shapes, (1 + scale) * copies + shear * copies.conj()])
