"""Discriminant grouping: chooses the groups whose arrangements best tell an object from clutter."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from partwise.arrays import Bools, Floats, logistic
from partwise.classifiers import make_classifier
from partwise.geometry.groups import LARGEST_GROUP, Group, GroupClassifier
from partwise.options import TrainOptions

Parts = tuple[int, ...]
_NEIGHBOURS = 3  # a part starts in a triple with any two of this many nearest parts
_SLACK = 0.1  # of a score interval's length, added at each end for the variation not yet seen


def rate(inside: Floats, outside: Floats, options: TrainOptions) -> float:
    """How far the scores of true examples lie above the others', by their means or at worst."""
    if not len(inside) or not len(outside):
        return 0.0
    if options.group_rating == "means":
        return float(inside.mean() - outside.mean())
    return float(inside.min() - outside.max())


def fit_group_classifier(
    true: Floats, false: Floats, options: TrainOptions
) -> tuple[GroupClassifier | None, float]:
    """A classifier of one group's (N, d) features, and its rating."""
    features = np.concatenate([true, false])
    origin, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    standard, own = (features - origin) / spread, np.arange(len(features)) < len(true)
    # With no classifier to keep, groups are still rated by one.
    name = "mvc" if options.group_classifier == "none" else options.group_classifier
    scorer = make_classifier(name, seed=options.seed).fit(standard, own).scorer_
    rest, scores = scorer(standard).T
    margins = scores - rest
    # Some true arrangements are lost among the clutter; they must not open the interval to it.
    low, high = np.quantile(scores[own], 0.02), scores[own].max()
    slack = _SLACK * (high - low)
    sharpness = 2 / max(float(np.median(abs(margins))), 1e-9)
    classifier = GroupClassifier(
        origin,
        spread,
        scorer,
        interval=(float(low - slack), float(high + slack)),
        least_margin=0.0 if options.group_rejection == "both" else -1e30,
        sharpness=sharpness,
    )
    confidence = logistic(margins * sharpness)
    rating = rate(confidence[own], confidence[~own], options)
    return (None if options.group_classifier == "none" else classifier), rating


def nearest_triples(distances: Floats, seen: Bools, least_views: int) -> list[Parts]:
    """Each part with two of its nearest, if (N, L) `seen` shows them together often enough."""
    nearest = np.argsort(distances + np.diag(np.full(len(distances), np.inf)), axis=1)
    triples = {
        frozenset((part, *pair)): (part, *pair)
        for part, others in enumerate(nearest[:, : min(_NEIGHBOURS, len(distances) - 1)].tolist())
        for pair in combinations(others, 2)
    }
    views = {triple: int(seen[:, triple].all(axis=1).sum()) for triple in triples.values()}
    enough = min(least_views, max(views.values()))
    return [triple for triple, count in views.items() if count >= enough]


def choose_groups(
    triples: list[Parts],
    part_ratings: Floats,
    distances: Floats,
    fit: Callable[[Parts], tuple[GroupClassifier | None, float]],
    wanted: int,
) -> list[Group]:
    """Grow or discard the worst-rated groups until all pass, and return them best first.

    A group's rating is its own, from `fit`, plus the mean of its parts'. The threshold is the
    rating that `wanted` of the first triples reach, since ratings differ widely between objects.
    """

    def rated(parts: Parts) -> Group:
        classifier, rating = fit(parts)
        return Group(parts, rating + float(part_ratings[list(parts)].mean()), classifier)

    groups = sorted(map(rated, triples), key=lambda group: -group.rating)
    threshold = groups[min(wanted, len(groups)) - 1].rating
    passed, failing = groups[:wanted], groups[wanted : 2 * wanted]
    tried = {frozenset(parts) for parts in triples}
    while failing:
        parts = failing.pop().parts
        # Growth is for parts that would otherwise be lost: each new group costs detection time.
        needed = set(parts) - {part for group in passed for part in group.parts}
        others = [p for p in np.argsort(distances[list(parts)].min(axis=0)) if p not in parts]
        if not needed or not others or len(parts) == LARGEST_GROUP:
            continue
        grown = (*parts, int(max(others[:_NEIGHBOURS], key=lambda part: part_ratings[part])))
        if frozenset(grown) not in tried:
            tried.add(frozenset(grown))
            group = rated(grown)
            (passed if group.rating >= threshold else failing).append(group)
    return sorted(passed, key=lambda group: -group.rating)
