"""The default model, on objects planted at known poses."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

import partwise
from partwise.data.clutter import clutter_scene
from partwise.data.demo import Plant, demo_scene
from partwise.data.images import decode_image
from partwise.errors import LimitError, OptionError
from partwise.evaluation.metrics import evaluate


def parts_xy(found):
    return np.array([(part.x, part.y) for part in found.parts])


def planted(*plants, size=(640, 480), seed=5):
    return demo_scene(seed, objects=list(plants), size=size)


@pytest.mark.parametrize("kind", ["valve", "pliers"])
@pytest.mark.parametrize("angle_deg", [0, 40, 135, -100])
def test_finds_a_turned_object_and_its_parts(demo_model, kind, angle_deg):
    scene = planted(Plant(kind, 310, 240, angle_deg))
    [found] = demo_model.detect(scene.read()).objects
    assert found.class_name == kind
    assert all(part.seen for part in found.parts)
    np.testing.assert_allclose(parts_xy(found), scene.labels[0].parts_xy, atol=6)


def test_pose_follows_the_object_clockwise(demo_model):
    poses = [
        demo_model.detect(planted(Plant("valve", x, 240, angle, scale)).read()).objects[0].pose
        for x, angle, scale in [(250, 10, 0.9), (350, 70, 1.17)]
    ]
    assert (poses[1].angle_deg - poses[0].angle_deg) % 360 == pytest.approx(60, abs=4)
    assert poses[1].scale / poses[0].scale == pytest.approx(1.3, abs=0.08)


def test_a_covered_part_is_placed_but_not_seen(demo_model):
    covered = demo_model.classes[0].parts[0]
    scene = planted(Plant("valve", 300, 220, 25, covered=(covered,)))
    [found] = demo_model.detect(scene.read()).objects
    assert [part.name for part in found.parts if not part.seen] == [covered]
    assert found.parts[0].confidence < 0.5 < min(part.confidence for part in found.parts[1:])
    np.testing.assert_allclose(parts_xy(found), scene.labels[0].parts_xy, atol=12)


def test_an_object_over_the_edge_has_its_box_inside(demo_model):
    [found] = demo_model.detect(planted(Plant("valve", 45, 240)).read()).objects
    assert found.box.x == 0
    assert found.box.width > 60


def test_twenty_objects_across_tiles(demo_model):
    scene = demo_scene(2, size=(3000, 1500), objects=20, cover=0)
    found = demo_model.detect(scene.read(), object_size=(120, 220))
    result = evaluate([(scene, found)], demo_model.classes, demo_model.threshold)
    assert (result.found, result.false_alarms) == (20, 0)


@pytest.mark.parametrize("zoom", [0.5, 2, 6])
def test_the_same_scene_at_another_resolution(demo_model, zoom):
    scene = planted(Plant("pliers", 300, 240, 30))
    pixels = cv2.resize(decode_image(scene.read()), None, None, zoom, zoom, cv2.INTER_AREA)
    [found] = demo_model.detect(cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()).objects
    np.testing.assert_allclose(parts_xy(found) / zoom, scene.labels[0].parts_xy, atol=7)


@pytest.mark.parametrize("size", [(240, 220), (1900, 1400)])
def test_less_or_more_of_the_scene(demo_model, size):
    scene = planted(Plant("valve", 120, 110, 60), size=size)
    [found] = demo_model.detect(scene.read()).objects
    np.testing.assert_allclose(parts_xy(found), scene.labels[0].parts_xy, atol=7)


def test_object_size_settles_the_search(demo_model):
    scene = planted(Plant("valve", 320, 240, 0, 2.6)).read()
    assert len(demo_model.detect(scene, object_size=(350, 500)).objects) == 1
    assert not demo_model.detect(scene, object_size=(60, 90)).objects


@pytest.mark.parametrize("shape", [(1, 1), (7, 900), (40, 33), (480, 640)])
@pytest.mark.parametrize("grey", [0, 128, 255])
def test_flat_images_of_any_shape_hold_nothing(demo_model, shape, grey):
    image = np.full((*shape, 3), grey, np.uint8)
    assert demo_model.detect(image).objects == ()
    assert all(heat.max() < 0.5 for heat in demo_model.heat_maps(image).values())


def test_silent_on_scenes_without_objects(demo_model):
    rng = np.random.default_rng(99)
    scenes = [clutter_scene(rng, 640, 480) for _ in range(10)]
    scenes += [demo_scene(seed, objects=0, clutter=2).read() for seed in range(10)]
    assert not [found for scene in scenes for found in demo_model.detect(scene).objects]


@pytest.mark.parametrize("seed", range(4))
def test_objects_stand_on_groups_and_groups_on_parts(demo_model, seed):
    found = demo_model.detect(demo_scene(seed).read(), min_confidence=0)
    for listed in (found.objects, found.groups, found.parts):
        confidences = [each.confidence for each in listed]
        assert [each.id for each in listed] == list(range(len(listed)))
        assert confidences == sorted(confidences, reverse=True)
        assert 0 <= min(confidences) <= max(confidences) <= 1
    for item in (each for each in found.objects if each.confidence > demo_model.threshold):
        groups = [group for group in found.groups if group.object == item.id]
        parts = [found.parts[index] for group in groups for index in group.parts]
        assert groups
        assert {(part.object, part.class_name) for part in parts} == {(item.id, item.class_name)}
    named = {part for kind in demo_model.classes for part in kind.parts}
    assert all(part.learned == (part.name not in named) for part in found.parts)


def test_no_object_without_an_accepted_group(demo_model):
    def rejecting(detector):
        groups = tuple(
            replace(group, classifier=replace(group.classifier, interval=(1e8, 1e9)))
            for group in detector.search.groups.groups
        )
        model = replace(detector.search.groups, groups=groups)
        return replace(detector, search=replace(detector.search, groups=model))

    detectors = tuple(map(rejecting, demo_model.recogniser.detectors))
    blind = replace(demo_model, recogniser=replace(demo_model.recogniser, detectors=detectors))
    found = blind.detect(demo_scene(0).read(), min_confidence=0)
    assert found.parts
    assert not found.groups
    assert not found.objects


@pytest.mark.parametrize("seed", range(4))
def test_a_threshold_only_cuts_the_list(demo_model, seed):
    photo = demo_scene(seed, cover=0.8, clutter=2).read()
    every = [
        (o.class_name, o.confidence) for o in demo_model.detect(photo, min_confidence=0).objects
    ]
    for least in (0.01, 0.5, 0.97):
        listed = demo_model.detect(photo, min_confidence=least).objects
        wanted = [(name, pytest.approx(c, abs=1e-3)) for name, c in every if c >= least]
        assert [(o.class_name, o.confidence) for o in listed] == wanted


def test_heat_maps_peak_on_their_parts(demo_model):
    scene = planted(Plant("valve", 400, 150, 80))
    maps = demo_model.heat_maps(scene.read())
    heights = []
    for name, wanted in zip(demo_model.classes[0].parts, scene.labels[0].parts_xy, strict=True):
        heat = maps["valve", name]
        column, row = (wanted * heat.shape[1] / 640).astype(int)
        heights.append(heat[row, column])
        assert heights[-1] > 10 * heat.mean()
    assert np.median(heights) > 0.3


def test_threads_share_a_model(demo_model):
    photos = [demo_scene(seed).read() for seed in range(3)] * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(demo_model.detect, photos)) == list(map(demo_model.detect, photos))


@pytest.mark.parametrize(
    "settings",
    [{"min_confidence": 2}, {"object_size": (90, 10)}, {"camera_matrix": [1, 2, 3]}],
)
def test_bad_settings_are_named(demo_model, settings):
    with pytest.raises(OptionError, match=next(iter(settings))):
        demo_model.detect(demo_scene(0).read(), **settings)


@pytest.mark.parametrize("shape", [(10_000, 10_000), (100, 900_000)])
def test_a_hopeless_search_is_refused_at_once(demo_model, shape):
    with pytest.raises(LimitError, match="larger object_size"):
        demo_model.detect(np.zeros((*shape, 3), np.uint8), object_size=(16, 16))


def test_report(demo_model):
    report = demo_model.report
    assert report.held_out.photos == report.training_photos == 24
    assert report.held_out.f1 > 0.9
    for kind, searched in zip(report.held_out.classes, report.details["classes"], strict=True):
        assert kind.found + kind.missed == kind.objects
        assert all(0 < part.error_px < 6 for part in kind.parts)
        assert searched["angle_deg"] == [-180, 180]
        assert searched["size_px"][0] < 160 < searched["size_px"][1]
        assert all(len(group["parts"]) >= 3 and group["rating"] for group in searched["groups"])


@pytest.mark.parametrize(("name", "least_ap"), [("fly_wings", 0.98), ("openfield_mouse", 0.87)])
def test_real_photos(shared, name, least_ap):
    folder = shared / "data" / name
    model = partwise.train(partwise.load_dataset(folder / "train.json"))
    photos = partwise.load_dataset(folder / "test.json").photos
    pairs = [(photo, model.detect(photo.read(), min_confidence=0)) for photo in photos]
    result = evaluate(pairs, model.classes, model.threshold)
    assert result.keypoint_ap >= least_ap
    assert result.f1 >= 0.97
    clutter = sorted((shared / "data/clutter/images").iterdir())
    assert sum(len(model.detect(path).objects) for path in clutter) <= 0.1 * len(clutter)
