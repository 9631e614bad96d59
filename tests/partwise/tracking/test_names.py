from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from tests import arena

from partwise import load_model
from partwise.naming import with_individuals
from partwise.tracking import Summary, track, unnamed_warnings, with_names
from partwise.tracking.names import choose_names
from partwise.video import Video


def named_frames(model, scenes, folder):
    summary = Summary(model.expected_counts)
    frames = list(summary.watch(track(model, Video(arena.write(folder / "a.mp4", scenes)))))
    return [found.objects for _, found in with_names(frames, summary.tracks)], summary.tracks


def names_of(objects, beetles):
    def nearest(place):
        return min(objects, key=lambda found: abs(complex(found.pose.x, found.pose.y) - place))

    return [nearest(place).individual for place, *_ in beetles]


@pytest.mark.parametrize("order", [1, -1])
def test_each_track_gets_the_name_of_its_looks_through_a_crossing(order, named_model, tmp_path):
    scenes = arena.coloured(arena.crossing(3), list(arena.COLOURS.values())[::order])
    frames, tracks = named_frames(load_model(named_model.to_bytes()), scenes, tmp_path)
    for n in (0, -1):
        assert names_of(frames[n], scenes[n]) == list(arena.COLOURS)[::order]
    assert {each.name for each in tracks} == set(arena.COLOURS)
    assert not unnamed_warnings(named_model, tracks)


@pytest.mark.parametrize(
    ("colours", "names"),
    [
        ([arena.COLOURS["male"]] * 2, ["beetle1", "beetle2"]),
        ([arena.COLOURS["female"], (40, 110, 200)], ["beetle", "female"]),
    ],
    ids=["twins", "a stranger"],
)
def test_no_track_claims_a_name_that_its_looks_leave_in_doubt(
    colours, names, named_model, tmp_path
):
    scenes = arena.coloured(zip(arena.walk(5), arena.walk(5, 140), strict=True), colours)
    _, tracks = named_frames(named_model, scenes, tmp_path)
    assert all(map(str.startswith, sorted(each.name for each in tracks), names))
    assert all(each.found == 5 for each in tracks)
    assert " male" in unnamed_warnings(named_model, tracks)[0]


def test_training_keeps_no_names_of_animals_that_look_alike(beetle_model):
    assert not beetle_model.individuals
    assert "numbers: Ada, Bea." in " ".join(beetle_model.report.warnings)


def test_names_given_at_random_or_to_like_animals_that_never_move_are_not_kept(beetle_model):
    rng = np.random.default_rng(0)
    places = [(70 + 60j + 20 * rng.random(), 1), (170 + 130j, np.exp(7j * rng.random()))]
    still = [arena.photo(places, ("a", "b"))] * 6
    scenes = arena.coloured(arena.TRIAL[:36:4], arena.COLOURS.values())
    shuffled = [arena.photo(scene, rng.permutation(["a", "b"]).tolist()) for scene in scenes]
    for photos in (still, shuffled):
        assert not with_individuals(beetle_model, photos).individuals


def test_the_tools_own_names_are_passed_over_in_silence(beetle_model):
    scenes = arena.coloured(arena.TRIAL[:36:4], arena.COLOURS.values())
    for names in (("individual1", "individual2"), ("track_0", "track_1")):
        model = with_individuals(beetle_model, [arena.photo(scene, names) for scene in scenes])
        assert not model.individuals and model.report == beetle_model.report


@pytest.mark.parametrize(
    ("votes", "names"),
    [
        ({1: {"a": 50, "b": 5, None: 45}, 2: {"b": 90, "a": 10}}, {1: "a", 2: "b"}),
        ({1: {"a": 60, "b": 40}, 2: {"b": 60, "a": 40}}, {}),  # they have swapped
        ({1: {"a": 10, None: 90}}, {}),
        ({1: {"a": 100}, 2: {"a": 5}}, {1: "a"}),  # a brief false track
    ],
)
def test_a_name_needs_most_of_a_track_and_no_rival(votes, names):
    assert choose_names({track: Counter(own) for track, own in votes.items()}) == names


def test_no_two_columns_share_a_name(beetle_model):
    found = beetle_model.detect(arena.draw(arena.walk(1)))
    objects = [
        replace(found.objects[0], track=n, class_name=name, looks_like=like)
        for n, (name, like) in enumerate([("a", "x"), ("b", "x"), ("b", "b3"), ("b", None)], 1)
    ]
    (summary := Summary({})).add(0, replace(found, objects=tuple(objects)))
    assert [each.name for each in summary.tracks] == ["x (a)", "x (b)", "b3 (b)", "b3"]
