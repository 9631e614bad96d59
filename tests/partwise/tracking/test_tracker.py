import lzma
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tests import arena

from partwise.data.images import decode_image
from partwise.errors import OptionError
from partwise.model import Model, load_model
from partwise.tracking import Summary, smooth, track, worst_frames
from partwise.video import Video

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def follow(beetle_model, tmp_path):
    def follow(scenes, model=beetle_model, **options):
        video = Video(arena.write(tmp_path / "clip.mp4", scenes))
        return [found.objects for _, found in track(model, video, **options)]

    return follow


def error_px(found, beetle):
    places = np.array([(part.x, part.y) for part in found.parts])
    return np.linalg.norm(places - arena.parts_of(*beetle[:2]), axis=1).mean()


def tracks_of(objects, beetles):
    return [min(objects, key=lambda found: error_px(found, each)).track for each in beetles]


def test_like_animals_keep_their_tracks_through_crossings_which_are_flagged(follow):
    counts = []
    for seed in range(8):
        frames = follow(scenes := arena.crossing(seed))
        assert sorted(first := tracks_of(frames[0], scenes[0])) == [1, 2]
        assert tracks_of(frames[-1], scenes[-1]) == first
        counts += map(len, frames)
        flagged = [any("swap" in found.doubts for found in objects) for objects in frames]
        assert any(flagged) and not flagged[0] and not flagged[-1]
    assert max(counts) == 2 and np.mean(counts) > 1.9


def test_a_short_gap_is_filled_and_marked_and_a_long_one_is_not(follow):
    path = arena.walk(38)
    gone = {4, 5, *range(10, 26)}
    frames = follow([[] if n in gone else [beetle] for n, beetle in enumerate(path)])
    missing = [n for n, objects in enumerate(frames) if not objects]
    assert missing == list(range(10, back := missing[-1] + 1)) and 26 <= back < 38
    listed = {n: objects[0] for n, objects in enumerate(frames) if objects}
    assert [n for n, found in listed.items() if found.filled] == [4, 5]
    assert {found.track for found in listed.values()} == {1}
    assert max(error_px(found, path[n]) for n, found in listed.items()) < 3
    assert listed[4].confidence == 0 and not any(part.seen for part in listed[4].parts)
    assert [n for n, found in listed.items() if "swap" in found.doubts] == [back]


def test_looks_tell_animals_apart_when_they_return_in_each_others_places(follow):
    dark, light = (100, 50, 20), (160, 95, 50)
    before = [(128 + 70j, 1, dark), (128 + 120j, 1, light)]
    after = [(128 + 70j, 1, light), (128 + 120j, 1, dark)]
    frames = follow([before] * 3 + [[]] * 14 + [after] * 11)
    assert tracks_of(frames[-1], after) == tracks_of(frames[0], before)[::-1]


def test_a_new_arrival_is_found_within_half_a_second_with_few_searches(follow, monkeypatch):
    searches, detect = [], Model.detect

    def counting(*arguments, **options):
        searches.append("expected" not in options)
        return detect(*arguments, **options)

    monkeypatch.setattr(Model, "detect", counting)
    frames = follow(
        [[each, *[(150 + 140j, -1)] * (n > 0)] for n, each in enumerate(arena.walk(16))]
    )
    assert all(len(objects) == 2 for objects in frames[1 + arena.FPS // 2 :])
    assert sum(searches) == 2


def test_what_rests_is_not_looked_at_until_it_moves_or_another_arrives(follow, monkeypatch):
    looks, detect = [], Model.detect

    def counting(*arguments, **options):
        looks.append(len(options.get("expected", ())))
        return detect(*arguments, **options)

    monkeypatch.setattr(Model, "detect", counting)
    creeping = arena.walk(8, step=0.25)
    scenes = [[creeping[0]]] * 14 + [[creeping[0], (150 + 140j, -1)]] * 8
    frames = follow(scenes + [[each, scenes[-1][1]] for each in creeping])
    assert [len(objects) for objects in frames] == [1] * 20 + [2] * 10
    assert looks.count(0) == 2 and sum(looks) <= 12  # searches, and looks at one animal
    assert 1 < frames[-1][0].pose.x - frames[0][0].pose.x < 2.5


def test_more_animals_than_were_labelled_are_kept_unless_a_limit_is_given(follow):
    scenes = list(zip(*(arena.walk(14, y) for y in (35, 95, 155)), strict=True))
    assert all([found.track for found in objects] == [1, 2, 3] for objects in follow(scenes))
    assert {len(objects) for objects in follow(scenes[:3], individuals=1)} == {1}
    brief = [scenes[0], *(beetles[:2] for beetles in scenes[1:5])]
    assert max(found.track for objects in follow(brief) for found in objects) == 2


def test_a_weak_frame_does_not_drop_an_animal(beetle_model, tmp_path):
    path = arena.walk(5)
    pixels = [arena.draw([beetle]) for beetle in path]
    for share in np.arange(0.9, 0, -0.05):  # fades it, until a search alone would lose it
        faint = (share * pixels[2] + (1 - share) * arena.draw([])).astype(np.uint8)
        if not beetle_model.detect(faint).objects:
            break
    with arena.VideoWriter(tmp_path / "faint.mp4", arena.FPS) as writer:
        for frame in [*pixels[:2], faint, *pixels[3:]]:
            writer.write(frame)
    frames = [found.objects for _, found in track(beetle_model, Video(tmp_path / "faint.mp4"))]
    assert [[found.track for found in objects] for objects in frames] == [[1]] * 5
    assert error_px(frames[2][0], path[2]) < 3


@pytest.mark.parametrize(("share", "kept"), [(0.5, True), (0.15, False)])
def test_an_animal_that_stays_weak_is_kept_unless_it_is_very_weak(
    beetle_model, tmp_path, monkeypatch, share, kept
):
    path, detect = arena.walk(10), type(beetle_model).detect
    with arena.VideoWriter(tmp_path / "slow.mp4", 1) as writer:  # so that this takes ten seconds
        for beetle in path:
            writer.write(arena.draw([beetle]))

    def weaker_once_moved(model, *arguments, **options):
        found, weak = detect(model, *arguments, **options), share * model.threshold
        objects = [
            each if error_px(each, path[0]) < 3 else replace(each, confidence=weak)
            for each in found.objects
            if each.confidence >= model.threshold
        ]
        return replace(found, objects=tuple(objects))

    monkeypatch.setattr(type(beetle_model), "detect", weaker_once_moved)
    frames = [found.objects for _, found in track(beetle_model, Video(tmp_path / "slow.mp4"))]
    assert all(frames[:3])
    assert [(each.track, "part" in each.doubts) for each in frames[-1]] == [(1, True)] * kept


def test_a_run_carries_on_with_the_tracks_of_an_earlier_one(follow):
    scenes = list(zip(arena.walk(6), arena.walk(6, 140), strict=True))
    before = follow(scenes, stop=3)[-1]
    renumbered = [(2, replace(found, track=found.track + 6)) for found in before]
    after = follow(scenes, start=3, resume=renumbered)
    assert tracks_of(after[-1], scenes[-1]) == [n + 6 for n in tracks_of(before, scenes[2])]


def test_the_summary_counts_each_animal_and_offers_the_frames_that_lack_one(beetle_model, tmp_path):
    pairs = zip(arena.walk(20), arena.walk(20, 140), strict=True)
    scenes = [both if n < 5 else both[:1] for n, both in enumerate(pairs)]
    summary = Summary({"beetle": 3})
    list(summary.watch(track(beetle_model, Video(arena.write(tmp_path / "a.mp4", scenes)))))
    counts = sorted((each.found, each.missing) for each in summary.tracks)
    assert counts == [(0, 20), (5, 15), (20, 0)]
    [worst] = worst_frames(summary.spans, 10)
    assert worst >= 5 and summary.spans[0].reasons[0] == "missing"


def test_smoothing_lessens_jitter_and_keeps_steady_motion(beetle_model):
    found = beetle_model.detect(arena.draw(arena.walk(1)))

    def smoothed(xs):
        one = found.objects[0]
        objects = [replace(one, track=1, pose=replace(one.pose, x=x)) for x in xs]
        frames = enumerate(replace(found, objects=(each,)) for each in objects)
        return [each.objects[0].pose.x for _, each in smooth(frames, 5)]

    assert smoothed(range(0, 16, 2)) == pytest.approx(range(0, 16, 2))
    assert np.ptp(smoothed([0, 4] * 5)[2:-2]) < 1
    assert smoothed([7]) == [7]
    with pytest.raises(OptionError, match="odd"):
        smooth([], 4)


@pytest.mark.parametrize("name", ["default", "boxes", "sliding_window"])
def test_models_of_bundle_format_1_follow_what_they_find_in_a_photo(name, tmp_path):
    model = load_model(lzma.decompress((STORED / f"format-1/{name}.safetensors.xz").read_bytes()))
    pixels = decode_image((STORED / "desk.jpg").read_bytes())
    with arena.VideoWriter(tmp_path / "pan.mp4", arena.FPS) as writer:
        for step in range(3):
            writer.write(np.roll(pixels, 6 * step, axis=1))
    first, _, last = (found.objects for _, found in track(model, Video(tmp_path / "pan.mp4")))
    assert first and [found.track for found in first] == [found.track for found in last]
    assert all(2 < b.pose.x - a.pose.x < 22 for a, b in zip(first, last, strict=True))
