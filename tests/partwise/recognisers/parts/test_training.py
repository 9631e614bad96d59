"""Every option and every kind of label trains, detects, and survives saving and loading."""

from dataclasses import replace

import numpy as np
import pytest

import partwise
from partwise import cores
from partwise.data import Dataset, Label, ObjectClass, Photo
from partwise.data.demo import Plant, demo_scene
from partwise.errors import TooFewExamplesError
from partwise.geometry.boxes import overlap
from partwise.options import TrainOptions
from partwise.recognisers.parts.class_data import gather_class
from partwise.recognisers.parts.recipe import MOST_EXAMPLES, RECIPES

pytestmark = pytest.mark.usefixtures("small_recipes")
SCENE = demo_scene(1, objects=[Plant("valve", 330, 250, 12)], clutter=0.3)


def best_object(model, scene=SCENE):
    """The best object in the scene, which must lie on its label, also after a round trip."""
    found = model.detect(scene.read(), min_confidence=0)
    assert partwise.load_model(model.to_bytes()).detect(scene.read(), min_confidence=0) == found
    assert overlap(found.objects[0].box.xywh, scene.labels[0].box_xywh) > 0.5
    assert any(group.object == 0 for group in found.groups)
    return found.objects[0]


def with_parts(photos, mixing):
    """The photos with new parts, each a (K,) row of `mixing` over the old ones."""

    def relabel(label):
        visibility = np.full(len(mixing), 2)
        return replace(label, parts_xy=mixing @ label.parts_xy, visibility=visibility)

    kind = ObjectClass("valve", tuple(f"part {n}" for n in range(len(mixing))))
    return Dataset((kind,), tuple(replace(p, labels=tuple(map(relabel, p.labels))) for p in photos))


@pytest.fixture(scope="module")
def upright():
    return [demo_scene(100 + n, objects=1, classes=["valve"], max_turn_deg=15) for n in range(9)]


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "accurate"},
        {"part_classifier": "neighbours", "group_classifier": "gaussian"},
        {"part_classifier": "gaussian", "group_classifier": "neighbours", "second_look": False},
        {"part_classifier": "mvc", "group_classifier": "svm", "group_features": "normalised"},
        {"part_classifier": "svm", "group_classifier": "forest", "group_rating": "extremes"},
        {"part_classifier": "forest", "group_classifier": "kernel_ridge", "search_share": 0.5},
        {"basis": ["eigen", "colour"], "group_classifier": "none", "grouping": "neighbours"},
        {"basis": ["gabor", "invariants", "colour"], "filter": "shared"},
        {"basis": ["gradients", "colour"], "radial": True, "group_rejection": "both"},
        {"basis": ["sinusoids", "backbone"], "filter": "pca"},
    ],
    ids=str,
)
def test_options(valves, upright, options):
    model = partwise.train(replace(valves, photos=tuple(upright)), **options)
    found = np.array([(part.x, part.y) for part in best_object(model).parts])
    assert np.median(np.linalg.norm(found - SCENE.labels[0].parts_xy, axis=1)) < 16


@pytest.mark.parametrize("count", [0, 1, 2, 100])
def test_any_number_of_parts(upright, count):
    old = len(SCENE.labels[0].parts_xy)
    mixing = np.random.default_rng(0).dirichlet([0.3] * old, count) if count > 2 else np.eye(old)
    found = best_object(partwise.train(with_parts(upright, mixing[:count])))
    placed = np.reshape([(part.x, part.y) for part in found.parts], (-1, 2))
    np.testing.assert_allclose(placed, mixing[:count] @ SCENE.labels[0].parts_xy, atol=12)


def test_fewer_angles_are_not_tried_for_errors_that_no_search_would_cure(valves, upright):
    rng = np.random.default_rng(0)

    def sloppy(label):
        scatter = rng.normal(0, 0.04 * max(label.box_xywh[2:]), label.parts_xy.shape)
        return replace(label, parts_xy=label.parts_xy + scatter)

    photos = tuple(replace(photo, labels=tuple(map(sloppy, photo.labels))) for photo in upright)
    report = partwise.train(replace(valves, photos=photos)).report
    [valve] = report.details["classes"]
    assert report.held_out.keypoint_ap < 0.9 < report.held_out.box_ap50
    assert (valve["angle_trial"], valve["angle_deg"]) == ({}, [-180, 180])


def test_unlabelled_parts_teach_nothing_whatever_their_coordinates(valves):
    def blanked(nonsense):
        def blank(n, label):
            unknown = np.arange(len(label.visibility)) == n % 3
            parts_xy = np.where(unknown[:, None], nonsense, label.parts_xy)
            return replace(label, parts_xy=parts_xy, visibility=label.visibility * ~unknown)

        photos = (
            replace(photo, labels=tuple(blank(n, label) for label in photo.labels))
            for n, photo in enumerate(valves.photos)
        )
        return partwise.train(replace(valves, photos=tuple(photos)))

    model = blanked(0.0)
    found = np.array([(part.x, part.y) for part in best_object(model).parts])
    np.testing.assert_allclose(found, SCENE.labels[0].parts_xy, atol=12)
    assert model.to_bytes() == blanked(500.0).to_bytes()


def test_the_seed_decides_and_test_photos_are_never_read(valves, monkeypatch):
    def refuse():
        raise AssertionError("a photo that must not be trained on was read")

    first = valves.photos[0]
    others = replace(first, read=refuse, split="test"), replace(first, read=refuse, labelled=False)
    stages = []
    monkeypatch.setattr(cores, "_machine_cores", lambda: 1000)  # as if the machine were idle
    monkeypatch.setenv("PARTWISE_THREADS", "3")
    model = partwise.train(valves, seed=4, progress=lambda *told: stages.append(told))
    padded = replace(valves, photos=valves.photos + others)
    monkeypatch.setattr(cores, "_machine_cores", lambda: 1)  # and as if it had no core to spare
    assert partwise.train(padded, seed=4).to_bytes() == model.to_bytes()
    assert partwise.train(valves, seed=5).calibration != model.calibration
    shares = [share for _, share in stages]
    assert shares == sorted(shares)
    assert len({stage for stage, _ in stages}) > 3


def test_three_photos_are_enough(valves, upright):
    model = partwise.train(replace(valves, photos=tuple(upright[:3])))
    best_object(model)
    assert any("is visible in" in warning for warning in model.report.warnings)


def test_tiny_objects_in_large_photos(valves):
    def scene(seed):
        size, scale = (3200, 2400), (0.25, 0.3)
        settings = {"classes": ["valve"], "cover": 0, "clutter": 0.02, "max_turn_deg": 10}
        return demo_scene(seed, size=size, objects=2, scale_range=scale, **settings)

    model = partwise.train(replace(valves, photos=tuple(map(scene, range(3)))))
    photo = scene(9)
    boxes = [found.box.xywh for found in model.detect(photo.read()).objects[:2]]
    assert (overlap([label.box_xywh for label in photo.labels], boxes).max(axis=1) > 0.5).all()


def test_pose_in_three_dimensions(valves, upright):
    """The flat valve lies at right angles to the camera, a metre away."""
    camera = (1000.0, 0, 320, 0, 1000.0, 240, 0, 0, 1)
    flat = Plant("valve", 0, 0).parts
    kind = replace(valves.classes[0], parts_xyz_mm=tuple((p.real, p.imag, 0.0) for p in flat))
    model = partwise.train(Dataset((kind,), tuple(upright), camera))
    pose = best_object(model).pose_3d
    np.testing.assert_allclose(pose.translation_mm, [10, 10, 1000], rtol=0.05, atol=4)
    assert np.degrees(np.arctan2(pose.rotation[3], pose.rotation[0])) == pytest.approx(12, abs=4)
    assert 0 < pose.confidence < 1
    assert (
        np.linalg.norm(np.subtract(pose.translation_mm, [10, 10, 1000])) < 3 * pose.error_mm < 300
    )
    longer = (2000.0, 0, 320, 0, 2000.0, 240, 0, 0, 1)
    other = model.detect(SCENE.read(), camera_matrix=longer).objects[0].pose_3d
    assert other.translation_mm[2] == pytest.approx(2000, rel=0.06)


def test_too_few_examples_lists_every_problem(valves):
    names = "nut", "bolt"
    strays = [Label(name, (5, 5, 40, 40), np.zeros((0, 2)), np.zeros(0, int)) for name in names]
    first, *others = valves.photos
    photos = replace(first, labels=(*first.labels, *strays)), *others
    dataset = Dataset((*valves.classes, *map(ObjectClass, names)), photos)
    wanted = "'nut' is labelled in 1 .* 'bolt' is labelled in 1"
    with pytest.raises(TooFewExamplesError, match=wanted):
        partwise.train(dataset, kind="hough_forest")
    with pytest.raises(TooFewExamplesError, match="None of the dataset's 0 photos"):
        partwise.train(Dataset((), ()))
    with pytest.raises(TypeError, match="load_dataset"):
        partwise.train("labels.zip")


def recipe_for(examples=20, size_px=150, share=0.1, breadth=1.0, preset="fast"):
    return RECIPES[preset].for_class(
        5, np.full(examples, size_px), np.full(examples, share), breadth
    )


def test_thinner_objects_are_searched_larger_up_to_a_limit():
    sizes = [recipe_for(breadth=breadth).search.object_px for breadth in (1, 0.7, 0.1, 0.01)]
    assert RECIPES["fast"].search.object_px == sizes[0] < sizes[1] < sizes[2] == sizes[3]


def test_tiny_objects_are_searched_smaller_and_large_ones_larger():
    tiny, usual, large = recipe_for(size_px=20), recipe_for(), recipe_for(share=0.8)
    assert tiny.search.object_px < usual.search.object_px < large.search.object_px
    assert tiny.look.side < usual.look.side


def test_the_transformer_keeps_its_crop_size():
    assert recipe_for(size_px=20, preset="accurate").look.side == RECIPES["accurate"].look.side


@pytest.mark.parametrize("examples", [3, 20, 300, MOST_EXAMPLES])
def test_every_label_gets_a_crop(examples):
    recipe = recipe_for(examples)
    assert min(recipe.search.crops, recipe.look.crops) >= examples


@pytest.mark.parametrize(
    ("side", "angles", "turns"), [(400, "auto", 1), (100, "auto", 0), (100, "any", 1)]
)
def test_boxes_that_fill_their_photos_stay_level_unless_asked(side, angles, turns):
    label = Label("car", (0, 0, 100, 40), np.zeros((0, 2)), np.zeros(0, int))
    photos = [Photo(f"{n}.jpg", side, side * 2 // 5, bytes, (replace(label),)) for n in range(5)]
    options, rng = TrainOptions(angles=angles), np.random.default_rng(0)
    data = gather_class(ObjectClass("car", ()), photos, np.arange(5), options, rng)
    assert data.shape.any_angle == turns
