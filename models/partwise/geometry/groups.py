"""Groups of parts: the features of an arrangement, and which arrangements a classifier accepts."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Literal

import numpy as np

from partwise.arrays import Floats, Ints, Points, Rows, check_shapes, logistic
from partwise.classifiers.radial import in_blocks
from partwise.classifiers.scorers import Scorer

LARGEST_GROUP = 4
NONE = -1  # in place of a hypothesis

Features = Literal["raw", "normalised"]


def group_features(points: Points, features: Features, *, any_angle: bool) -> Floats:
    """The distances and angles within (N, n) arrangements, in units of the objects' usual size.

    Angles are those of the lines from the first part: against the image, or against the first
    such line if objects lie at any angle. Normalised distances are shares of their mean.
    """
    first, second = _pairs(points.shape[1])
    lines = points[:, second] - points[:, first]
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
        rest, own = self.scorer((features - self.origin) / self.spread).T
        margin = own - rest
        accepted = (own >= self.interval[0]) & (own <= self.interval[1])
        accepted &= margin >= self.least_margin
        return accepted * logistic(margin * self.sharpness)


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
        starts = np.searchsorted(self.parts, np.arange(part_count + 1))
        rows = starts[:-1, None] + np.arange(np.diff(starts).max(initial=1))
        return np.where(rows < starts[1:, None], rows, NONE)


@dataclass(frozen=True)
class Association:
    """How hypotheses are paired. Lengths are in units of the objects' usual size."""

    partners: int = 2  # hypotheses of each other part that are tried with a group's first part
    vote_error: float = 0.2  # the standard deviation of a vote about the part that it is for

    def __post_init__(self) -> None:
        if not (1 <= self.partners <= 8 and self.vote_error > 0):
            raise ValueError("the number of partners or the votes' error is out of range")

    def find_partners(self, found: Hypotheses, reach: Floats) -> Ints:
        """(P, M, partners): for each hypothesis, the likeliest of each part to share its object.

        They are within the (M, M) `reach`, strong, and near where it votes for them; or NONE.
        """
        if not len(found.parts):
            return np.zeros((0, len(reach), self.partners), int)
        table = found.by_part(len(reach))
        points, log_scores = found.points[table], np.log(found.scores[table])
        log_scores[table == NONE] = -np.inf

        def best(rows: Ints) -> Ints:
            near = abs(found.points[rows, None, None] - points) <= reach[found.parts[rows], :, None]
            odds = np.where(near, log_scores, -np.inf)
            if found.votes.size:
                odds -= abs(found.votes[rows, :, None] - points) ** 2 / (2 * self.vote_error**2)
            partners = np.full((len(rows), len(reach), self.partners), NONE)
            each = np.arange(len(rows))[:, None], np.arange(len(reach))
            for rank in range(min(self.partners, table.shape[1])):
                chosen = odds.argmax(axis=2)
                possible = odds[*each, chosen] > -np.inf
                partners[..., rank] = np.where(possible, table[each[1], chosen], NONE)
                odds[*each, chosen] = -np.inf
            return partners

        return in_blocks(best, np.arange(len(found.parts)), table.size)

    def affinity(self, found: Hypotheses, members: Ints) -> Floats:
        """How far the members of (A, n) arrangements vote for one another, in 0..1."""
        if not found.votes.size:
            return np.ones(len(members), np.float32)
        votes = found.votes[members[:, :, None], found.parts[members][:, None]]
        errors = abs(votes - found.points[members][:, None]) ** 2
        return (1 / (1 + errors / (2 * self.vote_error**2))).mean(axis=(1, 2))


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
        partners = self.association.find_partners(found, self.reach)
        accepted = []
        for groups, parts in self._by_size:
            owners, rows = arrangements(found, partners, parts)
            features = group_features(found.points[rows], self.features, any_angle=self.any_angle)
            confidences = np.exp(np.log(found.scores[rows]).mean(axis=1))
            confidences *= self.association.affinity(found, rows)
            ends = np.searchsorted(owners, np.arange(len(groups) + 1)).tolist()
            for group, start, end in zip(groups.tolist(), ends, ends[1:], strict=False):
                if (classifier := self.groups[group].classifier) and end > start:
                    confidences[start:end] *= classifier(features[start:end])
            members = rows[:, np.arange(LARGEST_GROUP) % parts.shape[1]]
            accepted.append(Arrangements(groups[owners], members, confidences)[confidences > 0])
        return Arrangements.join(accepted)

    def consensus(self, accepted: Arrangements, owners: Ints, count: int) -> Floats:
        """How far the groups speak for each of `count` candidates, in 0..1.

        `owners` (A,) is the candidate that holds all of an arrangement, or NONE. Each group counts
        by its best, and only the better half of the groups count, as the rest may be covered.
        """
        best = np.zeros((count + 1, len(self.groups)), np.float32)  # the last row takes NONE
        np.maximum.at(best, (owners, accepted.groups), accepted.confidences)
        half = max(1, len(self.groups) // 2)
        return np.sort(best[:-1], axis=1)[:, -half:].sum(axis=1) / half

    @cached_property
    def _by_size(self) -> list[tuple[Ints, Ints]]:
        """For each size of group, the (G,) groups and their (G, n) parts."""
        sizes = np.array([len(group.parts) for group in self.groups])
        alike = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
        return [(own, np.array([self.groups[group].parts for group in own])) for own in alike]


def arrangements(found: Hypotheses, partners: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """Every way to fill (G, n) groups: (A,) groups, ascending, and their (A, n) hypotheses."""
    owners, firsts = np.nonzero(groups[:, :1] == found.parts)
    others = groups.shape[1] - 1
    offered = partners[firsts[:, None], groups[owners, 1:]]
    filled = offered[:, np.arange(others), _choices(partners.shape[2], others)]
    row, choice = np.nonzero(filled.min(axis=2) >= 0)
    return owners[row], np.concatenate([firsts[row, None], filled[row, choice]], axis=1)


@cache
def _choices(partners: int, count: int) -> Ints:
    return np.array(list(product(range(partners), repeat=count)))
