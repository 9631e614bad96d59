"""The pieces that every detector shares."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partwise.errors import ImageError, OptionError
from partwise.geometry.boxes import overlap, suppress
from partwise.recognisers.framework.peaks import local_maxima
from partwise.recognisers.framework.pyramid import Pyramid
from partwise.recognisers.framework.sizes import Sizes, search_ranges
from partwise.recognisers.framework.suppression import intersecting_pairs, suppress_pairs
from partwise.recognisers.framework.tiles import Tiling

SIZES = Sizes(pixels=(50, 70), shares=(0.1, 0.14), cropped=False)


@given(st.floats(0.1, 9000), st.integers(0, 224), st.sampled_from([4, 16, 32]), st.booleans())
def test_tiles_cover_a_side_and_overlap(length, overlap_px, stride, centred):
    starts, span = Tiling(overlap_px=overlap_px, centred=centred).spans(length, stride)
    assert span % stride == 0
    assert span <= 896
    assert starts[0] <= -4 + 1e-6
    assert starts[-1] + span >= length + 4 - 1e-6
    assert np.allclose(span - np.diff(starts), overlap_px)


@given(st.integers(50, 9000))
def test_both_readings_of_a_photos_size_have_a_level(side):
    pyramid = Pyramid(level_ratio=1.5, shared_ratio=1, max_pixels=1e9)
    levels = 64 / np.array(list(pyramid.plan(search_ranges([SIZES], side, side // 2), [64])))
    for size in (50, 70, max(0.1 * side, 16), max(0.14 * side, 16)):
        assert abs(np.log(levels / size)).min() <= 0.55 * np.log(1.5) + 1e-9


@pytest.mark.parametrize(("asked", "cause"), [((4, 15), "under 16"), ((1300, 1400), "twice")])
def test_a_size_that_cant_be_searched_is_refused(asked, cause):
    with pytest.raises(OptionError, match=f"object_size .*{cause}"):
        search_ranges([SIZES], 640, 480, asked)


def test_a_size_fails_a_whole_run_only_if_no_photo_could_fit_it():
    with pytest.raises(ImageError):
        search_ranges([SIZES], 30, 30, (100, 200))
    with pytest.raises(OptionError) as raised:
        search_ranges([SIZES], 30, 30, (2, 3))
    assert not isinstance(raised.value, ImageError)


@pytest.mark.parametrize("channels", [1, 3])
def test_peaks_are_capped_map_by_map(channels):
    maps = np.zeros((9, 40, channels), np.float32)
    maps[4, 2::4] = np.linspace(0.1, 1, 10)[:, None]

    def count(**caps):
        return np.bincount(local_maxima(maps, 0.15, **caps).channels).tolist()

    assert count() == [9] * channels
    assert count(max_per_map=4) == [4] * channels
    assert count(weak_score=0.75, max_weak_rank=5) == [5] * channels
    assert count(weak_score=0.75, max_weak_rank=1) == [3] * channels


@given(st.integers(0, 80), st.floats(0, 2))
def test_sparse_suppression_is_the_dense_one(count, spread):
    rng = np.random.default_rng(count)
    boxes = np.hstack([rng.uniform(-50, 200, (count, 2)), rng.lognormal(3, spread, (count, 2))])
    scores, dense = rng.random(count), overlap(boxes, boxes)
    first, second, areas = intersecting_pairs(boxes)
    assert sorted(zip(first, second, strict=True)) == list(zip(*dense.nonzero(), strict=True))
    ious = areas / (boxes[first, 2:].prod(axis=1) + boxes[second, 2:].prod(axis=1) - areas)
    kept = suppress_pairs(first[ious > 0.1], second[ious > 0.1], scores)
    assert kept.tolist() == suppress(dense > 0.1, scores, count)


@pytest.mark.parametrize(
    ("labelled_px", "asked", "least"), [(60, None, 16), (12, None, 12), (60, (10, 30), 10)]
)
def test_a_thumbnail_is_searched_for_tiny_objects_only_with_reason(labelled_px, asked, least):
    sizes = Sizes((labelled_px, 200), (labelled_px / 2000, 0.1), False, smallest_px=10)
    assert min(low for low, _ in sizes.ranges(300, 200, asked)) == least
