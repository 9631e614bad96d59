import numpy as np
import pytest

from partwise.bases.sampling import describe
from partwise.data.demo import demo_scene
from partwise.data.images import open_picture
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.framework.peaks import local_maxima


@pytest.mark.parametrize("which", ["search", "second_look"])
def test_the_graph_scores_what_training_sampled(demo_model, which):
    basis, stage = (
        demo_model.recogniser.basis,
        getattr(demo_model.recogniser.detectors[0], which).stage,
    )
    maps = basis.maps(open_picture(demo_scene(0).read()).pixels()[None, :96, :160])
    dense = stage(maps)[0][0]
    rows, columns = np.indices(dense.shape[:2]).reshape(2, -1)
    described = describe(maps, basis.taps, 0 * rows, np.c_[columns, rows] * stage.stride)
    sampled = stage.ridge(described @ stage.projection + stage.offset)
    np.testing.assert_allclose(dense.reshape(sampled.shape), sampled, atol=2e-3)


@pytest.mark.parametrize("step", [0.5, 1, 1.3j, 3 - 2j, 7])
@pytest.mark.parametrize("window", [None, (101, 53, 300, 290)])
def test_a_crop_shows_a_spot_where_its_frame_says(step, window):
    rows, columns = np.indices((401, 523)) + 0.5
    spot = 255 * np.exp(
        -((columns - 250.3) ** 2 + (rows - 199.8) ** 2) / (2 * (3 * abs(step)) ** 2)
    )
    picture = open_picture(np.dstack([spot.round().astype(np.uint8)] * 3))
    crop = Canvas(picture, 1 / abs(step), window).crop(246 + 203j, step, 64)[..., 0]
    rows, columns = np.indices(crop.shape)
    seen = np.average(columns + 1j * rows, weights=crop)
    assert abs(246 + 203j + (seen - middle(64)) * step - (250.3 + 199.8j)) < 0.1 * abs(step) + 0.05


def test_peaks_lie_between_cells_sorted_by_part():
    rows, columns = np.indices((20, 30))
    blobs = [(0, 7.3 + 4.6j, 0.5), (0, 21.0 + 12.25j, 0.9), (1, 14.4 + 15.7j, 0.7)]
    heat = np.zeros((20, 30, 2), np.float32)
    for part, point, height in blobs:
        heat[..., part] += height * np.exp(-(abs(columns + 1j * rows - point) ** 2) / 4)
    found = local_maxima(heat, 0.04)
    assert found.channels.tolist() == [0, 0, 1]
    np.testing.assert_allclose(
        found.interpolated(heat), [blobs[i][1] for i in (1, 0, 2)], atol=0.08
    )
