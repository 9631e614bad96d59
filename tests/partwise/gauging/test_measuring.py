"""Teaching from one photo, and sub-pixel places."""

from dataclasses import replace

import numpy as np
import pytest
from tests.partwise.gauging.bench import (
    BRACKET,
    GEAR,
    HOLES,
    LEVER,
    NUT,
    Camera,
    Plate,
    nearest,
    parts_of,
    placed,
    scattered,
)

import partwise
from partwise.data.images import open_picture
from partwise.evaluation.folds import fold_of, split_photos
from partwise.geometry.frames import Frames
from partwise.geometry.rivals import flipped_frames, rival_frames
from partwise.geometry.symmetry import namings
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.variations import with_variations
from partwise.recognisers.parts import template_training
from partwise.recognisers.parts.class_data import gather_class
from partwise.recognisers.parts.symmetry_training import symmetry_of_edges

CAMERA = Camera()


def found_at(model, poses, **drawing):
    objects = model.detect(CAMERA.photo(LEVER, poses, **drawing)).objects
    assert len(objects) == len(poses)
    return [nearest(objects, CAMERA.parts(LEVER, pose).mean()) for pose in poses]


def template_of(plate):
    """A class's data and its template, from one photo of four, with no training of a detector."""
    dataset = CAMERA.dataset(plate, [scattered(0)])
    folds, rng = fold_of(dataset.photos), np.random.default_rng(0)
    data = gather_class(dataset.classes[0], dataset.photos, folds, partwise.TrainOptions(), rng)
    parts = data.landmarks[:, : len(plate.parts)]
    views = template_training._cut_views(data, np.arange(4), parts, 120)
    return data, replace(template_training._learn(views, 120), one_sided=True)


def test_the_report_of_one_photo_says_that_nothing_was_held_out(lever_model):
    assert "Nothing was held out for class 'lever'" in lever_model.report.warnings[0]
    assert lever_model.report.held_out.photos == 0
    [learned] = lever_model.report.details["classes"]
    assert (learned["angle_deg"], learned["refined"]) == ([-180, 180], True)
    assert lever_model.report.training_photos == len(lever_model.training_sha256) == 1


def test_variations_are_never_taken_for_near_copies():
    photos = CAMERA.dataset(LEVER, [[(0, 0)]]).photos
    varied = with_variations(photos, ["lever"], np.random.default_rng(0))
    assert len(split_photos(varied).distinct) == len(varied) == 6


@pytest.mark.parametrize("seed", range(3))
def test_one_photo_places_parts_to_a_tenth_of_a_pixel_at_any_angle(lever_model, seed):
    model, poses = partwise.load_model(lever_model.to_bytes()), scattered(seed)
    for found, pose in zip(found_at(model, poses, seed=seed), poses, strict=True):
        assert abs(parts_of(found) - CAMERA.parts(LEVER, pose)).max() < 0.12
        assert abs((found.pose.angle_deg - pose[1] + 180) % 360 - 180) < 0.08
        assert all(part.seen for part in found.parts)


@pytest.mark.parametrize("error_mm", [-3, 0.2, 2j, 3.5])
def test_a_misplaced_hole_is_reported_where_it_is_and_leaves_the_pose_alone(lever_model, error_mm):
    holes, poses = {**HOLES, "pin": HOLES["pin"] + error_mm}.values(), scattered(5)
    for found, pose in zip(found_at(lever_model, poses, holes=[*holes]), poses, strict=True):
        assert abs(parts_of(found) - CAMERA.project(placed(holes, pose))).max() < 0.15
        assert abs((found.pose.angle_deg - pose[1] + 180) % 360 - 180) < 0.1
        assert found.parts[1].seen


def test_an_undrilled_hole_is_unseen_and_placed_by_the_rest(lever_model):
    poses = scattered(6)
    objects = found_at(lever_model, poses, holes=[HOLES["pivot"], HOLES["pin"]])
    for found, pose in zip(objects, poses, strict=True):
        assert [part.seen for part in found.parts] == [True, True, False]
        assert abs(parts_of(found) - CAMERA.parts(LEVER, pose)).max() < 0.2


def test_a_covered_part_is_unseen_and_the_others_stay_exact(lever_model):
    photo, wanted = CAMERA.photo(LEVER, [(0, 0)]), CAMERA.parts(LEVER, (0, 0))
    photo[130:200, 260:320] = 120
    [found] = lever_model.detect(photo).objects
    assert [part.seen for part in found.parts] == [True, False, True]
    assert (abs(parts_of(found) - wanted) < [0.12, 1, 0.12]).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_part_that_lies_on_its_back_is_not_taken_for_the_part(lever_model, seed):
    mirrored = replace(LEVER, outline=np.conj(LEVER.outline), holes=np.conj(LEVER.holes))
    photo = CAMERA.photo(mirrored, scattered(seed), seed)
    assert not lever_model.detect(photo).objects


def test_many_parts_get_a_rival_pose_only_where_most_of_them_fit_it():
    scattered = np.random.default_rng(0).uniform(-0.5, 0.5, (12, 2)) @ [1, 1j]
    turns = np.angle(rival_frames(scattered, 80 * scattered, mirrored=False).axes)
    assert (abs(turns) < 0.2).all()
    paired = np.concatenate([scattered[:6], -scattered[:5], [0.4]])  # all but one have a twin
    assert rival_frames(paired, 80 * paired, mirrored=False).axes[0] == pytest.approx(-80)


def test_a_flipped_frame_keeps_the_outline_s_middle_and_axis():
    edges = 0.1 + 0.2j + np.exp(0.4j) * np.array([-0.5, 0.5, 0.1j, -0.1j])
    frame = Frames(np.array([50 + 80j]), np.array([30 + 40j]), np.zeros(1, bool))
    [own], flips = frame.to_photo(edges[None]), flipped_frames(frame, edges)
    np.testing.assert_allclose(flips.to_photo(edges[None]), own[[[0, 1, 3, 2], [1, 0, 2, 3]],])


def test_mirror_images_stay_if_the_labels_show_one():
    mirrored = replace(
        GEAR, holes=np.conj(GEAR.holes), parts={k: np.conj(v) for k, v in GEAR.parts.items()}
    )
    data, template = template_of(GEAR)
    assert not template_training._shows_both_sides(template, data)
    [photo] = CAMERA.dataset(mirrored, [[(0, 0)]]).photos
    photos = [data.sources[0][0], photo]
    both = gather_class(
        data.object_class, photos, np.arange(2), partwise.TrainOptions(), np.random.default_rng(0)
    )
    assert both.shape.flip_idx is None
    assert template_training._shows_both_sides(template, both)


@pytest.mark.parametrize("plate", [BRACKET, GEAR], ids=lambda plate: plate.name)
def test_other_shapes_are_gauged_from_rough_places(plate):
    (data, template), poses = template_of(plate), scattered(1)
    holes = np.add(plate.holes, [0, 1.5j, 0])
    wanted = np.array([CAMERA.project(placed(holes, pose)) for pose in poses])
    rough = data.shape.frames(wanted + 1 - 1j).to_photo(data.shape.mean[None])
    canvas = Canvas(open_picture(CAMERA.photo(plate, poses, holes=holes)), 1)
    found, _ = template.righted(canvas, data.shape, rough)
    assert abs(found.parts - wanted).max() < 0.1
    assert not template.are_mirrored(canvas, data.shape, rough, found.support).any()


@pytest.mark.parametrize(("holes", "order"), [((0,), 6), ((-9, 9), 2), ((9,), 1)])
def test_the_edges_of_one_photo_show_a_symmetry(holes, order):
    turn_idx = symmetry_of_edges(*template_of(replace(NUT, holes=holes, radius=1.5)))
    assert len(namings(turn_idx, 6)) == order


def test_where_the_template_does_not_fit_nothing_moves(lever_model):
    [detector] = lever_model.recogniser.detectors
    noise = np.random.default_rng(0).integers(0, 256, (360, 480, 3), np.uint8)
    rough = 240 + 180j + 110 * np.exp(1j * np.arange(20))[:, None] * detector.shape.mean
    for pixels in noise, 0 * noise:
        found = detector.template(Canvas(open_picture(pixels), 1), detector.shape, rough)
        assert not (found.fitted.any() or found.shown.any() or found.missing.any())
        np.testing.assert_allclose(found.parts, rough[:, :3], atol=1e-3)


@pytest.mark.parametrize("shift", [0, -0.5])
@pytest.mark.parametrize("evidence", ["angles", "holes"])
def test_labels_may_count_from_a_pixel_s_corner_or_its_centre(shift, evidence):
    corners = replace(LEVER, parts=dict(zip("abc", LEVER.outline, strict=False)))
    plate, poses = (corners, scattered(0)) if evidence == "angles" else (LEVER, [(0, 20)])
    dataset = CAMERA.dataset(plate, [poses], shift)
    folds, rng = fold_of(dataset.photos), np.random.default_rng(0)
    data = gather_class(dataset.classes[0], dataset.photos, folds, partwise.TrainOptions(), rng)
    views = template_training._cut_views(data, np.arange(len(poses)), data.landmarks[:, :3], 120)
    assert template_training._learn(views, 120).label_shift == shift


def test_a_nearly_symmetric_object_that_was_found_the_wrong_way_round_is_turned():
    outline = -30 - 11j, 30 - 6j, 30 + 6j, -30 + 11j
    data, template = template_of(Plate("link", outline, (-20, 19), 3, {"big": -20, "small": 19}))
    rough, canvas = data.landmarks.copy(), Canvas(open_picture(data.sources[0][0].read()), 1)
    rough[:2, :2] = rough[:2, 1::-1]
    found, orders = template.righted(canvas, data.shape, rough)
    assert orders.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]
    assert abs(found.parts - data.landmarks[:, :2]).max() < 0.1
