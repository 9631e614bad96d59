"""Groups of parts: the features of an arrangement, and which arrangements a classifier accepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Literal

import numpy as np

from partwise.arrays import NONE, Bools, Floats, Ints, Points, Rows, check_shapes, logistic
from partwise.classifiers.radial import in_blocks
from partwise.classifiers.scorers import Scorer

LARGEST_GROUP = 4

Features = Literal["raw", "normalised"]


def group_features(points: Points, features: Features, *, any_angle: bool) -> Floats:
    """The distances and angles within (N, n) arrangements, in units of the objects' usual size.

    Angles are those of the lines from the first part: against the image, or against the first
    such line if objects lie at any angle. Normalised distances are shares of their mean.
    """
    first, second = _pairs(points.shape[1])
    lines = points.take(second, axis=1) - points.take(first, axis=1)
    distances = abs(lines) + 1e-6
    directions = (lines / distances)[:, : points.shape[1] - 1]
    if any_angle:
        directions = directions[:, 1:] * directions[:, :1].conj()
    if features == "normalised":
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
        return _confidences(self.scorer((features - self.origin) / self.spread), *self.limits)

    @property
    def limits(self) -> tuple[float, float, float, float]:
        return *self.interval, self.least_margin, self.sharpness


def _confidences(scores: Floats, *limits: float | Floats) -> Floats:
    """Of (A, 2) scores, under `GroupClassifier.limits`: the same for all rows, or one a row."""
    (rest, own), (low, high, least_margin, sharpness) = scores.T, limits
    margin = own - rest
    return ((own >= low) & (own <= high) & (margin >= least_margin)) * logistic(margin * sharpness)


class _Classifiers:
    """The classifiers of groups of one size, which do together all but their scoring."""

    def __init__(self, classifiers: Sequence[GroupClassifier]) -> None:
        self._scorers = [each.scorer for each in classifiers]
        self._origins = np.array([each.origin for each in classifiers])
        self._spreads = np.array([each.spread for each in classifiers])
        self._limits = np.array([each.limits for each in classifiers], self._origins.dtype).T

    def __call__(self, features: Floats, owners: Ints) -> Floats:
        """The confidence of each row, by the classifier that `owners` names. These ascend."""
        standard = (features - self._origins.take(owners, 0)) / self._spreads.take(owners, 0)
        scores = np.empty((len(owners), 2), standard.dtype)
        ends = owners.searchsorted(np.arange(len(self._scorers) + 1)).tolist()
        for scorer, start, end in zip(self._scorers, ends, ends[1:], strict=False):
            if end > start:
                scores[start:end] = scorer(standard[start:end])
        return _confidences(scores, *self._limits.take(owners, 1))


@dataclass(frozen=True, eq=False)
class Group:
    """Three or four searched parts, and the classifier of their arrangement."""

    parts: tuple[int, ...]
    rating: float
    classifier: GroupClassifier | None  # None accepts every arrangement


@dataclass(frozen=True, eq=False)
class Hypotheses(Rows):
    """Where parts may be, sorted by part and then best first."""

    parts: Ints  # (P,)
    points: Points  # (P,)
    scores: Floats  # (P,) in 0..1
    votes: Points  # (P, M) where each expects its object's parts; may have no columns

    def by_part(self, part_count: int) -> Ints:
        """(M, n) the rows of each part, best first, padded with NONE."""
        starts = self.parts.searchsorted(np.arange(part_count + 1))
        rows = starts[:-1, None] + np.arange((starts[1:] - starts[:-1]).max(initial=1))
        return np.where(rows < starts[1:, None], rows, NONE)


@dataclass(frozen=True)
class Association:
    """How hypotheses are paired. Lengths are in units of the objects' usual size."""

    partners: int = 2  # hypotheses of each other part that are tried with a group's first part
    vote_error: float = 0.2  # the standard deviation of a vote about the part that it is for

    def __post_init__(self) -> None:
        if not (1 <= self.partners <= 8 and self.vote_error > 0):
            raise ValueError("the number of partners or the votes' error is out of range")

    def find_partners(self, found: Hypotheses, reach: Floats, wanted: Bools | None = None) -> Ints:
        """(P, M, partners): for each hypothesis, the likeliest of each part to share its object.

        They are within the (M, M) `reach`, strong, and near where it votes for them; or NONE.
        Partners are sought only between the (M, M) `wanted` pairs of parts, by default all.
        """
        partners = np.full((len(found.parts), len(reach), self.partners), NONE)
        if not len(found.parts):
            return partners
        table = found.by_part(len(reach))
        points = found.points[table]
        log_scores = np.where(table == NONE, -np.inf, np.log(found.scores)[table])
        seekers, sought = (np.ones_like(reach) if wanted is None else wanted)[found.parts].nonzero()

        def best(pairs: Ints) -> Ints:
            rows, parts, each = seekers[pairs], sought[pairs], np.arange(len(pairs))
            offered, odds = points.take(parts, 0), log_scores.take(parts, 0)
            if found.votes.size:
                odds -= self._misses(found.votes[rows, parts, None], offered)
            far = abs(found.points[rows, None] - offered) > reach[found.parts[rows], parts, None]
            np.putmask(odds, far, -np.inf)
            ranked = np.empty((len(pairs), self.partners), int)
            for column in ranked.T:
                chosen = odds.argmax(axis=1)
                column[:] = np.where(odds[each, chosen] > -np.inf, table[parts, chosen], NONE)
                odds[each, chosen] = -np.inf
            return ranked

        partners[seekers, sought] = in_blocks(best, np.arange(len(sought)), 4 * table.shape[1])
        return partners

    def affinity(self, found: Hypotheses, members: Ints) -> Floats:
        """How far the members of (A, n) arrangements vote for one another, in 0..1."""
        if not found.votes.size:
            return np.ones(len(members), np.float32)
        members = members.T.copy()  # NumPy is slow along a short last axis
        votes = found.votes.take(members[:, None] * found.votes.shape[1] + found.parts[members])
        agreement = 1 / (1 + self._misses(votes, found.points[members]))
        return agreement.sum(axis=(0, 1)) / len(members) ** 2

    def _misses(self, votes: Points, points: Points) -> Floats:
        """The negative log likelihood of each vote, if it is for that point."""
        return abs(votes - points) ** 2 / (2 * self.vote_error**2)


@dataclass(frozen=True, eq=False)
class Arrangements(Rows):
    """A accepted arrangements of hypotheses."""

    groups: Ints  # (A,) which group each is
    members: Ints  # (A, 4) rows of the hypotheses; a group of three repeats its first
    confidences: Floats  # (A,) in 0..1


@dataclass(frozen=True, eq=False)
class GroupModel:
    """A class's groups, over the M parts that it searches for."""

    groups: tuple[Group, ...]
    reach: Floats  # (M, M) how far apart two parts may be, in units of the usual size
    features: Features
    any_angle: bool
    association: Association = Association()

    def __post_init__(self) -> None:
        parts = check_shapes(self, reach="M M")["M"]
        if not 0 < len(self.groups) <= 256 or not all(
            2 < len(group.parts) <= LARGEST_GROUP
            and 0 <= min(group.parts) <= max(group.parts) < parts
            for group in self.groups
        ):
            raise ValueError("the groups don't fit the parts")

    def accept(self, found: Hypotheses) -> Arrangements:
        """The arrangements that the classifiers accept. Points are in units of the usual size."""
        partners = self.association.find_partners(found, self.reach, self._paired)
        accepted = []
        for groups, parts, classifiers in self._alike:
            owners, rows = arrangements(found, partners, parts)
            confidences = np.exp(np.log(found.scores)[rows.T].sum(axis=0) / parts.shape[1])
            confidences *= self.association.affinity(found, rows)
            if classifiers:
                points = found.points[rows]
                features = group_features(points, self.features, any_angle=self.any_angle)
                confidences *= classifiers(features, owners)
            [kept] = (confidences > 0).nonzero()
            members = rows.take(kept, 0).take(np.arange(LARGEST_GROUP), 1, mode="wrap")
            accepted.append(Arrangements(groups[owners[kept]], members, confidences[kept]))
        return accepted[0] if len(accepted) == 1 else Arrangements.join(accepted)

    def consensus(self, accepted: Arrangements, owners: Ints, count: int) -> Floats:
        """How far the groups speak for each of `count` candidates, in 0..1.

        `owners` (A,) is the candidate that holds all of an arrangement, or NONE. Each group counts
        by its best, and only the better half of the groups count, as the rest may be covered.
        """
        best = np.zeros((count + 1, len(self.groups)), np.float32)  # the last row takes NONE
        np.maximum.at(
            best.ravel(), owners * len(self.groups) + accepted.groups, accepted.confidences
        )
        half = max(1, len(self.groups) // 2)
        return np.sort(best[:-1], axis=1)[:, -half:].sum(axis=1) / half

    @cached_property
    def _alike(self) -> list[tuple[Ints, Ints, _Classifiers | None]]:
        """The (G,) groups, (G, n) parts and classifiers of each set that is judged together."""
        kinds = [(len(each.parts), not each.classifier) for each in self.groups]
        alike: list[tuple[Ints, Ints, _Classifiers | None]] = []
        for kind in sorted(set(kinds)):
            rows = np.flatnonzero([each == kind for each in kinds])
            parts = np.array([self.groups[row].parts for row in rows])
            classifiers = [each for row in rows if (each := self.groups[row].classifier)]
            alike.append((rows, parts, _Classifiers(classifiers) if classifiers else None))
        return alike

    @cached_property
    def _paired(self) -> Bools:
        """(M, M) whether a group starts with the one part, and has the other."""
        paired = np.zeros(self.reach.shape, bool)
        for first, *others in (group.parts for group in self.groups):
            paired[first, others] = True
        return paired


def arrangements(found: Hypotheses, partners: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Every way to fill (G, n) groups: (A,) groups, ascending, and their (A, n) hypotheses."""
    owners, firsts = (groups[:, :1] == found.parts).nonzero()
    others = groups.shape[1] - 1
    offered = partners[firsts[:, None], groups[owners, 1:]]
    filled = offered[:, np.arange(others), _choices(partners.shape[2], others)]
    row, choice = (filled.min(axis=2) >= 0).nonzero()
    return owners[row], np.concatenate([firsts[row, None], filled[row, choice]], axis=1)


@cache
def _choices(partners: int, count: int) -> Ints:
    return np.array(list(product(range(partners), repeat=count)))
