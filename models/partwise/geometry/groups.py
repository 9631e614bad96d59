"""Groups of parts: the features of an arrangement, and which arrangements a classifier accepts."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Literal

import numpy as np

from partwise.arrays import Bools, Floats, Ints, Points, Rows, check_shapes, logistic
from partwise.classifiers.scorers import Scorer

LARGEST_GROUP = 4
_PARTNERS = 3  # hypotheses of each other part that are tried with a group's first part

Features = Literal["raw", "normalised"]


def group_features(points: Points, kind: Features, *, turns: bool) -> Floats:
    """The distances and angles within (N, n) arrangements, in units of the objects' usual size.

    Angles are those of the lines from the first part: against the image, or against the first
    such line if objects turn. Normalised distances are shares of their mean.
    """
    first, second = _pairs(points.shape[1])
    lines = points[:, second] - points[:, first]
    distances = abs(lines) + 1e-6
    directions = (lines / distances)[:, : points.shape[1] - 1]
    if turns:
        directions = directions[:, 1:] * directions[:, :1].conj()
    if kind == "normalised":
        distances /= distances.mean(axis=1, keepdims=True)
    return np.concatenate([distances, directions.real, directions.imag], axis=1, dtype=np.float32)


@cache
def _pairs(count: int) -> tuple[Ints, ...]:
    return np.triu_indices(count, 1)


@dataclass(frozen=True, eq=False)
class GroupClassifier:
    """Tells one group's true arrangements from other groups and from clutter."""

    origin: Floats  # (d,) these two standardise the features
    spread: Floats
    scorer: Scorer  # two columns: the rest, then this group
    interval: tuple[float, float]  # of the scores that it accepts
    least_margin: float  # over the rest's score
    sharpness: float  # from a margin to a log odds

    def __post_init__(self) -> None:
        features = check_shapes(self, origin="D", spread="D")["D"]
        if (self.scorer.n_features, self.scorer.n_classes) != (features, 2):
            raise ValueError("a group's classifier doesn't fit its features")

    def __call__(self, features: Floats) -> Floats:
        """A confidence in 0..1 for each row; 0 where it is rejected."""
        rest, own = self.scorer((features - self.origin) / self.spread).T
        margin = own - rest
        accepted = (own >= self.interval[0]) & (own <= self.interval[1])
        accepted &= margin >= self.least_margin
        return accepted * logistic(margin * self.sharpness)


@dataclass(frozen=True, eq=False)
class Group:
    parts: tuple[int, ...]
    rating: float
    classifier: GroupClassifier | None  # None accepts every arrangement


@dataclass(frozen=True, eq=False)
class Hypotheses(Rows):
    """Where parts may be, sorted by part and then best first."""

    parts: Ints  # (P,)
    points: Points  # (P,)
    scores: Floats  # (P,) in 0..1


@dataclass(frozen=True, eq=False)
class GroupModel:
    """A class's groups, over the parts that it searches for."""

    groups: tuple[Group, ...]
    reach: Floats  # (L, L) how far apart two parts may be, in units of the usual size
    features: Features
    turns: bool

    def __post_init__(self) -> None:
        parts = check_shapes(self, reach="L L")["L"]
        if not 0 < len(self.groups) <= 256 or not all(
            2 < len(group.parts) <= LARGEST_GROUP
            and 0 <= min(group.parts) <= max(group.parts) < parts
            for group in self.groups
        ):
            raise ValueError("the groups don't fit the parts")

    def accept(self, found: Hypotheses) -> tuple[Ints, Floats]:
        """The accepted arrangements of hypotheses, and the (A,) confidence in each.

        They are (A, 4) indices into `found`; a group of three repeats its first part. Points are
        in units of the usual size.
        """
        partners = find_partners(found, self.reach)
        members, confidences = [], []
        for groups, parts in self._by_size:
            owners, rows = arrangements(found, partners, parts)
            features = group_features(found.points[rows], self.features, turns=self.turns)
            confidence = np.ones(len(rows), np.float32)
            ends = np.searchsorted(owners, np.arange(len(groups) + 1)).tolist()
            for group, start, end in zip(groups, ends, ends[1:], strict=False):
                if group.classifier and end > start:
                    confidence[start:end] = group.classifier(features[start:end])
            members.append(rows[:, np.arange(LARGEST_GROUP) % parts.shape[1]])
            confidences.append(confidence * np.exp(np.log(found.scores[rows]).mean(axis=1)))
        confidence = np.concatenate(confidences)
        return np.concatenate(members)[confidence > 0], confidence[confidence > 0]

    def consensus(self, parts: Ints, confidences: Floats, agreeing: Bools) -> Floats:
        """How far the groups speak for each of Q candidates, in 0..1.

        Accepted arrangements have (A, 4) `parts`, and (Q, A) says which agree with a candidate.
        Each group counts by its best, and only the better half count, as the rest may be covered.
        """
        names = parts @ len(self.reach) ** np.arange(LARGEST_GROUP)
        starts = [0, *(names[1:] != names[:-1]).nonzero()[0] + 1]  # they come group by group
        best = np.maximum.reduceat(agreeing * confidences, starts, axis=1)
        half = max(1, len(self.groups) // 2)
        return np.sort(best, axis=1)[:, -half:].sum(axis=1) / half

    @cached_property
    def _by_size(self) -> list[tuple[list[Group], Ints]]:
        sizes = sorted({len(group.parts) for group in self.groups})
        alike = [[group for group in self.groups if len(group.parts) == size] for size in sizes]
        return [(groups, np.array([group.parts for group in groups])) for groups in alike]


def find_partners(found: Hypotheses, reach: Floats) -> Ints:
    """(P, L, 3): for each hypothesis, the best few of each part that are within reach, or −1."""
    distances = abs(found.points[:, None] - found.points)
    near = distances <= reach[found.parts[:, None], found.parts]
    seeker, partner = np.nonzero(near)
    runs = seeker * len(reach) + found.parts[partner]  # ascending, as hypotheses are sorted
    rank = np.arange(len(runs)) - np.searchsorted(runs, runs)
    partners = np.full((len(near) * len(reach), _PARTNERS), -1)
    partners[runs[rank < _PARTNERS], rank[rank < _PARTNERS]] = partner[rank < _PARTNERS]
    return partners.reshape(len(near), len(reach), _PARTNERS)


def arrangements(found: Hypotheses, partners: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Every way to fill (G, n) groups: (A,) groups, ascending, and their (A, n) hypotheses."""
    owners, firsts = np.nonzero(groups[:, :1] == found.parts)
    others = groups.shape[1] - 1
    offered = partners[firsts[:, None], groups[owners, 1:]]
    filled = offered[:, np.arange(others), _choices(others)]
    row, choice = np.nonzero(filled.min(axis=2) >= 0)
    return owners[row], np.concatenate([firsts[row, None], filled[row, choice]], axis=1)


@cache
def _choices(count: int) -> Ints:
    return np.array(list(product(range(_PARTNERS), repeat=count)))
