import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise.arrays import to_xy
from partwise.data import Label
from partwise.geometry.boxes import overlap
from partwise.geometry.pose import Camera, solve_pose
from partwise.geometry.shapes import fit_similarity, learn_shape_model

SHAPE = np.array([-60, 55 + 10j, 20 - 25j, -10 + 30j])
CAMERA = (600.0, 0, 320, 0, 600.0, 240, 0, 0, 1)


def label_of(points):
    xy = to_xy(points)
    box = (*(xy.min(axis=0) - 10), *(np.ptp(xy, axis=0) + 20))
    return Label("thing", box, xy, np.full(len(points), 2))


def turned(degrees):
    return [label_of(300 + 200j + SHAPE * np.exp(1j * np.radians(angle))) for angle in degrees]


@given(
    st.complex_numbers(max_magnitude=1e3), st.complex_numbers(min_magnitude=0.1, max_magnitude=9)
)
def test_a_similarity_is_recovered_from_the_weighted_points(centre, axis):
    seen = centre + axis * SHAPE + [0, 0, 0, 99]
    fitted = fit_similarity(SHAPE, seen, np.array([1, 2, 1, 0]))
    np.testing.assert_allclose(fitted, (centre, axis), atol=1e-6)


@pytest.mark.parametrize(("widest", "turns"), [(5, False), (25, False), (70, True), (150, True)])
def test_objects_turn_if_the_labels_show_it(widest, turns):
    labels = turned(np.linspace(-widest, widest, 15))
    shape, examples = learn_shape_model(labels, len(SHAPE))
    landmarks = examples.centres[:, None] + examples.axes[:, None] * examples.shapes
    assert shape.turns == turns
    assert turns or shape.tilt_deg >= widest * 0.9
    assert np.diag(overlap(shape.boxes(landmarks), [a.box_xywh for a in labels])).min() > 0.93
    angles = shape.poses(landmarks)[:, 2]
    np.testing.assert_allclose(angles, np.linspace(-widest, widest, 15), atol=1)


@pytest.mark.parametrize("place", [-9999, 3e6])
@pytest.mark.parametrize("widest", [5, 150])
def test_a_part_far_astray_counts_as_unlabelled(place, widest):
    labels = turned(np.linspace(-widest, widest, 15))
    clean = learn_shape_model(labels, len(SHAPE))[0]
    labels[0].parts_xy[0] = place
    shape, examples = learn_shape_model(labels, len(SHAPE))
    assert (shape.turns, examples.visibility[0, 0]) == (clean.turns, 0)
    np.testing.assert_allclose(abs(shape.mean), abs(clean.mean), atol=0.03)


def test_walking_around_a_solid_is_not_turning():
    solid = np.random.default_rng(0).uniform(-50, 50, (8, 3))
    views = [solid @ cv2.Rodrigues(np.array([0, turn, 0]))[0] for turn in np.linspace(0, 6, 20)]
    assert not learn_shape_model([label_of(v[:, 0] + 1j * v[:, 1]) for v in views], 8)[0].turns


@pytest.mark.parametrize(
    ("sides", "lie_every_way"), [([(771, 61)], False), ([(90, 60), (60, 90)], True)]
)
def test_boxes_alone(sides, lie_every_way):
    labels = [Label("a", (5, 7, *side), np.zeros((0, 2)), np.zeros(0, int)) for side in sides * 4]
    shape, examples = learn_shape_model(labels, 0)
    assert shape.quarter_turns == lie_every_way
    landmarks = examples.centres[:, None] + examples.axes[:, None] * examples.shapes
    np.testing.assert_allclose(shape.boxes(landmarks), [a.box_xywh for a in labels], atol=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_a_pose_outvotes_a_wrong_part_and_ignores_a_doubtful_one(seed):
    rng = np.random.default_rng(seed)
    solid, turn, shift = (
        rng.uniform(-80, 80, (10, 3)),
        rng.normal(size=3),
        np.array([30, -20, 900.0]),
    )
    true_xy = cv2.projectPoints(solid, turn, shift, np.reshape(CAMERA, (3, 3)), None)[0][:, 0]
    seen, spreads = true_xy.copy(), np.ones(10)
    seen[:2] += [[25, 0], [0, 20]]
    spreads[1] = 30
    pose, placed = solve_pose(solid, seen, spreads, CAMERA)
    np.testing.assert_allclose(placed, true_xy, atol=0.7)
    np.testing.assert_allclose(pose.rotation, cv2.Rodrigues(turn)[0].ravel(), atol=0.02)
    np.testing.assert_allclose(pose.translation_mm, shift, atol=10)


@pytest.mark.parametrize("solid", [np.eye(3), np.zeros((5, 3)), np.outer(range(5), [1.0, 0, 0])])
def test_parts_that_fix_no_pose(solid):
    assert solve_pose(solid, solid[:, :2].copy(), np.ones(len(solid)), CAMERA) is None


def test_a_camera_follows_the_resolution_but_not_a_crop():
    camera = Camera(CAMERA, 640, 480)
    assert camera.matrix_for(1280, 960) == (1200, 0, 640, 0, 1200, 480, 0, 0, 1)
    assert camera.matrix_for(640, 360) is None
