import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise.arrays import to_points, to_xy
from partwise.geometry.frames import Frames, fit_similarity, procrustes_distance
from partwise.geometry.mirroring import mirror_image, other_handed, pair_by_name

SHAPE = np.array([-60, 55 + 10j, 20 - 25j, -10 + 30j])
CENTRES = st.complex_numbers(max_magnitude=1e3)
AXES = st.complex_numbers(min_magnitude=0.1, max_magnitude=9)
SIDES = [
    ("left_{}", "right_{}"),
    ("{}_left", "{}_right"),
    ("{}Left", "{}Right"),
    ("LEFT {}", "RIGHT {}"),
    ("l_{}", "r_{}"),
    ("l{}", "r{}"),
    ("{}_l", "{}_r"),
    ("{}L", "{}R"),
    ("LF_{}", "RF_{}"),
]


@given(CENTRES, AXES, st.booleans())
def test_a_frame_is_a_similarity_that_can_be_undone(centre, axis, mirrored):
    frames = Frames(np.array([centre]), np.array([axis]), np.array([mirrored]))
    placed, [matrix] = frames.to_photo(SHAPE[None]), frames.matrices()
    np.testing.assert_allclose(frames.from_photo(placed), [SHAPE], atol=1e-6)
    np.testing.assert_allclose(to_xy(placed[0] - centre), to_xy(SHAPE) @ matrix.T, atol=1e-6)
    assert np.linalg.det(matrix) == pytest.approx(abs(axis) ** 2 * (-1 if mirrored else 1))


@given(CENTRES, AXES)
def test_a_similarity_is_recovered_from_the_weighted_points(centre, axis):
    seen = centre + axis * SHAPE + [0, 0, 0, 99]
    fitted = fit_similarity(SHAPE, seen, np.array([1, 2, 1, 0]))
    np.testing.assert_allclose(fitted, (centre, axis), atol=1e-6)


@given(CENTRES, AXES, st.integers(0, 99))
def test_the_procrustes_distance_is_of_shape_alone(centre, axis, seed):
    others = to_points(np.random.default_rng(seed).normal(0, 40, (5, 4, 2)))
    distances = procrustes_distance(SHAPE, np.vstack([SHAPE, others]))
    moved = procrustes_distance(SHAPE, centre + axis * np.vstack([SHAPE, others]))
    np.testing.assert_allclose(moved, distances, atol=1e-4)
    assert distances[0] < 1e-6 < distances[1:].min() <= distances.max() <= 1


@given(CENTRES, AXES, st.sampled_from([(0, 1, 2, 3), (1, 0, 2, 3), (1, 0, 3, 2)]))
def test_a_mirror_image_is_of_the_other_hand_wherever_it_lies(centre, axis, flip_idx):
    other = mirror_image(SHAPE, flip_idx)
    np.testing.assert_array_equal(mirror_image(other, flip_idx), SHAPE)
    shapes = centre + axis * np.array([SHAPE, other])
    assert other_handed(SHAPE, shapes, np.ones((2, 4), bool), flip_idx).tolist() == [False, True]


@given(st.sampled_from(SIDES), st.permutations(range(9)))
def test_sides_pair_by_name_in_any_order(sides, order):
    names = [side.format(part) for part in ("ear", "leg", "heel") for side in sides]
    names += ["tail", "lip", sides[0].format("horn")]
    partners = dict(zip(names, [names[i] for i in (1, 0, 3, 2, 5, 4, 6, 7, 8)], strict=True))
    parts = [names[index] for index in order]
    assert [parts[index] for index in pair_by_name(parts)] == [partners[part] for part in parts]


@given(st.lists(st.text("lrLR_", max_size=3), unique=True, max_size=20))
def test_any_names_swap_in_pairs_or_stay(parts):
    flip_idx = pair_by_name(parts)
    assert [flip_idx[other] for other in flip_idx] == list(range(len(parts)))
