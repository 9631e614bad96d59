import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise.arrays import to_points, to_xy
from partwise.data import Label
from partwise.geometry.alignment import learn_shape_model
from partwise.geometry.boxes import overlap
from partwise.geometry.mirroring import mirror_image

SHAPE = np.array([-60, 55 + 10j, 20 - 25j, -10 + 30j])
SYMMETRIC = np.array([-60j, 55j, 25 - 10j, -25 - 10j])
UNPAIRED, PAIRED = (0, 1, 2, 3), (0, 1, 3, 2)


def label_of(points):
    xy = to_xy(points)
    box = (*(xy.min(axis=0) - 10), *(np.ptp(xy, axis=0) + 20))
    return Label("thing", box, xy, np.full(len(points), 2))


def turned(degrees):
    return [label_of(300 + 200j + SHAPE * np.exp(1j * np.radians(angle))) for angle in degrees]


@pytest.mark.parametrize(("widest", "turns"), [(5, False), (25, False), (70, True), (150, True)])
def test_objects_turn_if_the_labels_show_it(widest, turns):
    labels = turned(np.linspace(-widest, widest, 15))
    shape, examples = learn_shape_model(labels, UNPAIRED)
    landmarks = examples.frames.to_photo(examples.shapes)
    assert shape.any_angle == turns
    assert turns or shape.tilt_deg >= widest * 0.9
    assert np.diag(overlap(shape.boxes(landmarks), [a.box_xywh for a in labels])).min() > 0.93
    angles = shape.poses(landmarks)[:, 2]
    np.testing.assert_allclose(angles, np.linspace(-widest, widest, 15), atol=1)


@pytest.mark.parametrize("place", [-9999, 3e6])
@pytest.mark.parametrize("widest", [5, 150])
def test_a_part_far_astray_counts_as_unlabelled(place, widest):
    labels = turned(np.linspace(-widest, widest, 15))
    clean = learn_shape_model(labels, UNPAIRED)[0]
    labels[0].parts_xy[0] = place
    shape, examples = learn_shape_model(labels, UNPAIRED)
    assert (shape.any_angle, examples.visibility[0, 0]) == (clean.any_angle, 0)
    np.testing.assert_allclose(abs(shape.mean), abs(clean.mean), atol=0.03)


def test_walking_around_a_solid_is_not_turning():
    solid = np.random.default_rng(0).uniform(-50, 50, (8, 3))
    views = [solid @ cv2.Rodrigues(np.array([0, turn, 0]))[0] for turn in np.linspace(0, 6, 20)]
    assert not learn_shape_model(
        [label_of(v[:, 0] + 1j * v[:, 1]) for v in views], tuple(range(8))
    )[0].any_angle


@pytest.mark.parametrize(
    ("sides", "lie_every_way"), [([(771, 61)], False), ([(90, 60), (60, 90)], True)]
)
def test_boxes_alone(sides, lie_every_way):
    labels = [Label("a", (5, 7, *side), np.zeros((0, 2)), np.zeros(0, int)) for side in sides * 4]
    shape, examples = learn_shape_model(labels, ())
    assert shape.any_angle == lie_every_way
    landmarks = examples.frames.to_photo(examples.shapes)
    np.testing.assert_allclose(shape.boxes(landmarks), [a.box_xywh for a in labels], atol=1e-6)


def scattered(shape, flip_idx, mirrored, seed):
    """Twelve noisy labels at any place, size and angle. The first few are `mirrored`."""
    rng = np.random.default_rng(seed)
    shapes = np.array([mirror_image(shape, flip_idx)] * mirrored + [shape] * (12 - mirrored))
    axes = np.exp(rng.uniform(-0.4, 0.4, (12, 1)) + 1j * rng.uniform(-np.pi, np.pi, (12, 1)))
    centres = to_points(rng.uniform(200, 900, (12, 1, 2)))
    return list(map(label_of, centres + axes * (shapes + to_points(rng.normal(size=(12, 4, 2))))))


@given(
    st.sampled_from([SHAPE, SYMMETRIC]),
    st.sampled_from([UNPAIRED, PAIRED]),
    st.sampled_from([0, 1, 3, 6]),
    st.sampled_from(["auto", "yes", "no"]),
    st.integers(0, 99),
)
def test_every_example_lies_on_its_label(shape, flip_idx, mirrored, mirror, seed):
    labels = scattered(shape, flip_idx, mirrored, seed)
    model, examples = learn_shape_model(labels, flip_idx, mirror=mirror)
    placed = model.exchange_sides(examples.frames.to_photo(examples.shapes), examples.mirrored)
    assert set(examples.labels.tolist()) == set(range(12))
    wanted = [labels[index].parts_xy for index in examples.labels]
    np.testing.assert_allclose(to_xy(placed[:, :4]), wanted, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("shape", "flip_idx", "mirrored", "mirror", "mirrors", "two_handed"),
    [
        (SHAPE, UNPAIRED, 0, "auto", False, False),  # a mirrored bracket is another part
        (SHAPE, UNPAIRED, 1, "auto", False, False),  # one may be a slip
        (SHAPE, UNPAIRED, 5, "auto", True, True),
        (SHAPE, UNPAIRED, 0, "yes", True, True),
        (SHAPE, UNPAIRED, 5, "no", False, False),
        (SYMMETRIC, PAIRED, 0, "auto", True, False),
        (SYMMETRIC, UNPAIRED, 0, "auto", False, False),
        (SYMMETRIC, PAIRED, 0, "no", False, False),
    ],
)
def test_which_classes_are_mirrored(shape, flip_idx, mirrored, mirror, mirrors, two_handed, seed):
    labels = scattered(shape, flip_idx, mirrored, seed)
    model, examples = learn_shape_model(labels, flip_idx, mirror=mirror)
    assert (model.flip_idx is not None, model.two_handed) == (mirrors, two_handed)
    if two_handed:
        assert (examples.mirrored != examples.mirrored[-1]).tolist() == [
            n < mirrored for n in range(12)
        ]
        placed = model.exchange_sides(examples.frames.to_photo(examples.shapes), examples.mirrored)
        assert model.frames(placed).mirrored.tolist() == examples.mirrored.tolist()
