import numpy as np
import pytest
from matplotlib.figure import Figure

from partwise.experiments import groups, run_experiment, sampling, system
from partwise.experiments.demo_trials import RankedObjects
from partwise.experiments.point_sets import photograph


def test_groups_are_told_apart_better_when_chosen_and_at_one_depth(tmp_path):
    records = run_experiment("groups", tmp_path, quick=True).records()
    near, spread = (row for row in records if row["method"] == "default")
    assert near["chosen groups"] < near["all groups"]
    assert near["chosen at 5%"] > max(near["all at 5%"], spread["chosen at 5%"], 0.8)


def test_a_rejected_view_is_never_counted_as_detected():
    outcome = groups.Outcome(
        1, true=np.array([0.9, 0.8, 0.3, 0]), false=np.repeat([0.5, 0], [1, 9])
    )
    assert outcome.cells() == (1, 0.5, 0.75)


def test_a_near_camera_sees_fewer_parts_and_never_over_half():
    near, far = (photograph(2, 100, depth, 0, np.random.default_rng(0)) for depth in (0.25, 2.5))
    assert near.seen.mean() < far.seen.mean() < 0.5
    np.testing.assert_array_equal(near.distances_m, far.distances_m)


def test_a_tally_counts_objects_found_and_false_ones_a_scene():
    tally = RankedObjects(
        np.array([0.9, 0.7, 0.4]), np.array([True, False, True]), objects=4, scenes=2
    )
    assert tally.at(0.7) == (0.25, 0.5)
    np.testing.assert_allclose(tally.roc(), [[0, 0, 0.5, 0.5], [0, 0.25, 0.25, 0.5]])


def test_system_finds_plain_objects_and_loses_tiny_ones(demo_model):
    table = system.measure(demo_model, Figure(), seed=0, scenes=1)
    rows = {(row["factor"], row["setting"]): row for row in table.records()}
    assert rows["scale", "1×"]["found"] == 1 > rows["scale", "0.35×"]["found"]
    assert rows["objects", "20"]["objects"] == 20


def test_sampling_loses_recall_only_at_small_shares(demo_model):
    table = sampling.measure({"default": demo_model}, Figure(), seed=0, scenes=2)
    recall = {row["share"]: row["recall"] for row in table.records()}
    assert recall["0.5"] == pytest.approx(recall["1"], abs=0.13)
    assert recall["0.02"] < recall["1"]
