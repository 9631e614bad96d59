from typing import get_args

import numpy as np
import pytest

from partwise.geometry.grouping import choose_groups, fit_group_classifier, nearest_triples, rate
from partwise.options import ClassifierName, TrainOptions

ROW = abs(np.subtract.outer(*[np.arange(8) ** 1.1] * 2))  # eight parts in a row, with no ties


def cloud(centre, seed, count=60):
    return np.random.default_rng(seed).normal(centre, 1, (count, 3))


def choose(ratings, wanted, part_ratings=(0,) * 8):
    """The parts of the chosen groups, and of all that were tried. Unlisted groups rate 0."""
    tried = []

    def fit(parts):
        tried.append(parts)
        return None, ratings.get(parts, 0.0)

    triples = [parts for parts in ratings if len(parts) == 3]
    groups = choose_groups(triples, np.array(part_ratings), ROW, fit, wanted)
    return {group.parts: group.rating for group in groups}, tried


@pytest.mark.parametrize(("rating", "expected"), [("means", 4), ("extremes", -1)])
def test_ratings(rating, expected):
    options = TrainOptions(group_rating=rating)
    assert rate(np.array([2, 10]), np.array([1, 3]), options) == expected
    assert rate(np.array([2, 10]), np.zeros(0), options) == 0


@pytest.mark.parametrize("name", get_args(ClassifierName))
def test_every_classifier_prefers_new_views_of_its_group(name):
    options = TrainOptions(group_classifier=name)
    classifier, rating = fit_group_classifier(cloud(0, 0), cloud(4, 1), options)
    assert (classifier(cloud(0, 2, 300)) > 0.5).mean() > 0.85
    assert (classifier(cloud(4, 3, 300)) > 0.5).mean() < 0.02
    assert rating > 0.5


@pytest.mark.parametrize("rating", ["means", "extremes"])
def test_a_group_that_is_like_the_rest_rates_lower(rating):
    options = TrainOptions(group_rating=rating)
    near, far = (fit_group_classifier(cloud(0, 0), cloud(gap, 1), options)[1] for gap in (0.5, 4))
    assert near < far - 0.2


def test_only_both_tests_reject_a_losing_margin():
    true, false, new = cloud(0, 0), cloud(1, 1), cloud(0.5, 2, 300)
    interval, both = (
        fit_group_classifier(true, false, TrainOptions(group_rejection=rejection))[0](new)
        for rejection in ("interval", "both")
    )
    assert ((interval > 0) & (interval < 0.5)).any()
    np.testing.assert_array_equal(both, np.where(interval < 0.5, 0, interval))


def test_a_group_is_rated_even_with_no_classifier():
    pair = cloud(0, 0), cloud(4, 1)
    rated = fit_group_classifier(*pair, TrainOptions(group_classifier="mvc"))[1]
    assert fit_group_classifier(*pair, TrainOptions(group_classifier="none")) == (None, rated)


def test_triples_are_distinct_and_near_and_leave_no_part_out():
    triples = nearest_triples(ROW, np.ones((5, 8), bool), 3)
    assert len(set(map(frozenset, triples))) == len(triples)
    assert set(np.ravel(triples)) == set(range(8))
    assert all(set(others) < set(np.argsort(ROW[first])[1:4]) for first, *others in triples)


def test_triples_that_are_seldom_seen_are_dropped_unless_all_are():
    seen = np.ones((5, 8), bool)
    seen[2:, 4] = False
    assert set(np.ravel(nearest_triples(ROW, seen, 3))) == set(range(8)) - {4}
    assert nearest_triples(ROW, seen[:2], 3) == nearest_triples(ROW, seen, 2)


def test_a_rating_adds_the_mean_of_the_parts():
    chosen, _ = choose({(0, 1, 2): 0.5, (3, 4, 5): 0.4}, 2, [0, 0, 0, 0.3, 0.3, 0.9, 0, 0])
    assert list(chosen) == [(3, 4, 5), (0, 1, 2)]
    assert list(chosen.values()) == pytest.approx([0.9, 0.5])


def test_a_failing_group_grows_by_its_best_rated_neighbour():
    ratings = {(0, 1, 2): 0.8, (5, 6, 7): 0.2, (5, 6, 7, 3): 0.9}
    chosen, _ = choose(ratings, 1, [0, 0, 0, 0.1, 0, 0, 0, 0])
    assert list(chosen) == [(5, 6, 7, 3), (0, 1, 2)]


def test_a_group_that_growing_does_not_mend_is_discarded():
    chosen, tried = choose({(0, 1, 2): 0.8, (5, 6, 7): 0.2}, 1)
    assert list(chosen) == [(0, 1, 2)]
    assert tried == [(0, 1, 2), (5, 6, 7), (5, 6, 7, 4)]


def test_a_failing_group_whose_parts_are_in_use_is_discarded_without_growing():
    ratings = {(0, 1, 2): 0.8, (3, 4, 5): 0.7, (1, 2, 3): 0.2}
    chosen, tried = choose(ratings, 2)
    assert list(chosen) == [(0, 1, 2), (3, 4, 5)]
    assert tried == list(ratings)
