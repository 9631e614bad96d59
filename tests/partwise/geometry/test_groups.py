from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from partwise.arrays import NONE, to_points
from partwise.classifiers.scorers import GaussianScorer
from partwise.geometry.groups import (
    Arrangements,
    Association,
    Group,
    GroupClassifier,
    GroupModel,
    Hypotheses,
    arrangements,
    group_features,
)

PARTS = 5
TRIANGLE = np.array([[0, 3, 4j]])


def hypotheses(parts, points, scores):
    return Hypotheses(*map(np.array, (parts, points, scores)), np.zeros((len(parts), 0), complex))


def scatter(seed):
    """Up to six hypotheses of each part; some parts have none."""
    rng = np.random.default_rng(seed)
    parts = np.repeat(np.arange(PARTS), rng.integers(0, 7, PARTS))
    points = to_points(rng.random((len(parts), 2)))
    reach = rng.uniform(0.3, 1, (PARTS, PARTS))
    return hypotheses(parts, points, np.linspace(1, 0.1, len(parts))), reach


def brute_force(found, reach, group):
    def best_three(first, part):
        near = abs(found.points - found.points[first]) <= reach[group[0], part]
        return np.flatnonzero(near & (found.parts == part))[:3].tolist()

    return [
        (first, *others)
        for first in np.flatnonzero(found.parts == group[0]).tolist()
        for others in product(*(best_three(first, part) for part in group[1:]))
    ]


def classifier_about(centre, rest, interval=(-np.inf, np.inf), least_margin=-np.inf):
    scorer = GaussianScorer(np.array([rest, centre], float), np.ones((2, len(centre))))
    origin, spread = np.zeros(len(centre)), np.ones(len(centre))
    return GroupClassifier(origin, spread, scorer, interval, least_margin, sharpness=0.1)


@pytest.mark.parametrize(
    "groups", [[(0, 1, 2), (3, 1, 4), (0, 4, 2)], [(2, 0, 1, 3), (4, 3, 2, 1)]]
)
def test_arrangements_are_those_that_brute_force_finds(groups):
    total = 0
    for seed in range(20):
        found, reach = scatter(seed)
        owners, rows = arrangements(
            found, Association(3).find_partners(found, reach), np.array(groups)
        )
        assert (np.diff(owners) >= 0).all()
        for index, group in enumerate(groups):
            listed = sorted(map(tuple, rows[owners == index].tolist()))
            assert listed == brute_force(found, reach, group)
        total += len(rows)
    assert total > 200


def test_features_of_a_right_triangle():
    raw = group_features(TRIANGLE, "raw", any_angle=False)
    np.testing.assert_allclose(raw, [[3, 4, 5, 1, 0, 0, 1]], atol=1e-5)
    normalised = group_features(TRIANGLE, "normalised", any_angle=True)
    np.testing.assert_allclose(normalised, [[0.75, 1, 1.25, 0, 1]], atol=1e-5)


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize("kind", ["raw", "normalised"])
@pytest.mark.parametrize("any_angle", [False, True])
def test_features_ignore_exactly_what_they_should(size, kind, any_angle):
    points = to_points(np.random.default_rng(0).normal(size=(30, size, 2)))

    def unchanged(moved):
        before, after = (
            group_features(each, kind, any_angle=any_angle) for each in (points, moved)
        )
        return np.allclose(before, after, atol=1e-4)

    assert unchanged(points + (7 - 2j))
    assert unchanged(points * np.exp(1j)) == any_angle
    assert unchanged(points * 2.5) == (kind == "normalised")
    assert not unchanged(points.conj())


def test_parts_in_one_place_have_finite_features():
    assert np.isfinite(
        group_features(np.zeros((1, 4), complex), "normalised", any_angle=True)
    ).all()


def test_the_interval_rejects_at_both_ends():
    open_ended, rows = classifier_about([0], rest=[9]), np.array([[0.0], [1.0], [-3.0]])
    score = open_ended.scorer(rows)[1, 1]
    assert (open_ended(rows) > 0.5).all()
    confidence = replace(open_ended, interval=(score - 0.1, score + 0.1))(rows)
    assert confidence.tolist() == [0, open_ended(rows)[1], 0]


def test_the_margin_test_rejects_what_is_nearer_to_the_rest():
    rows = np.array([[0.9], [1.1]])
    assert classifier_about([0], rest=[2])(rows).all()
    assert (classifier_about([0], rest=[2], least_margin=0)(rows) > 0).tolist() == [True, False]


def test_a_model_accepts_the_planted_arrangement_alone():
    [features] = group_features(TRIANGLE, "raw", any_angle=True)
    classifier = classifier_about(features, rest=features + 1)
    peak = classifier.scorer(features[None])[0, 1]
    picky = Group((0, 1, 2), 1.0, replace(classifier, interval=(peak - 0.1, peak + 0.1)))
    model = GroupModel((picky,), np.full((3, 3), 9.0), "raw", any_angle=True)
    # The better hypothesis of the last part would make the triangle's mirror image.
    points = np.array([0, 3, -4j, 4j]) * np.exp(2j) + 5
    found = hypotheses([0, 1, 2, 2], points, [1, 1, 1, 0.125])
    assert model.accept(found).members.tolist() == [[0, 1, 3, 0]]

    accepted = replace(model, groups=(Group((0, 1, 2), 1.0, None),)).accept(found)
    assert accepted.members.tolist() == [[0, 1, 2, 0], [0, 1, 3, 0]]
    np.testing.assert_allclose(accepted.confidences, [1, 0.5])


def test_no_hypotheses_make_no_groups():
    groups = Group((0, 1, 2), 1.0, None), Group((0, 1, 2, 3), 1.0, None)
    nothing = hypotheses(np.zeros(0, int), np.zeros(0, complex), np.zeros(0))
    accepted = GroupModel(groups, np.ones((4, 4)), "raw", any_angle=True).accept(nothing)
    assert (accepted.members.shape, accepted.confidences.shape) == ((0, 4), (0,))


@pytest.mark.parametrize("parts", [(0, 1), (0, 1, 2, 3, 4), (0, 1, PARTS), (-1, 0, 1)])
def test_a_model_refuses_a_group_that_does_not_fit(parts):
    with pytest.raises(ValueError, match="don't fit"):
        GroupModel((Group(parts, 1.0, None),), np.ones((PARTS, PARTS)), "raw", any_angle=True)


def test_the_consensus_is_the_better_half_of_the_groups_each_at_its_best():
    triples = (0, 1, 2), (1, 2, 3), (2, 3, 0), (3, 0, 1)
    groups = tuple(Group(parts, 1.0, None) for parts in triples)
    model = GroupModel(groups, np.ones((4, 4)), "raw", any_angle=True)
    kinds, confidences = np.array([0, 0, 1, 3, 0, 2]), np.array([0.8, 0.7, 0.2, 0.4, 0.8, 1])
    accepted = Arrangements(kinds, np.zeros((6, 4), int), confidences)
    consensus = model.consensus(accepted, np.array([0, 0, 0, 0, 1, NONE]), 3)
    np.testing.assert_allclose(consensus, [0.6, 0.4, 0], atol=1e-6)


def test_between_touching_objects_a_hypothesis_joins_those_that_it_votes_for():
    """The second object's parts are stronger, and within reach of the first's."""
    objects = 0.2 * TRIANGLE + np.array([[0], [0.5 + 0.3j]])
    owners, parts = np.tile([1, 0], 3), np.repeat(range(3), 2)
    found = Hypotheses(parts, objects[owners, parts], 0.5 + 0.4 * owners, objects[owners])
    model = GroupModel(
        (Group((0, 1, 2), 1.0, None),), np.full((3, 3), 9.0), "raw", False, Association(1)
    )
    assert owners[model.accept(found).members].tolist() == [[1] * 4, [0] * 4]
    silent = replace(found, votes=found.votes[:, :0])
    assert owners[model.accept(silent).members].tolist() == [[1] * 4, [0, 1, 1, 0]]
