import numpy as np
import pytest

from partwise.bases import Tap
from partwise.bases.sampling import describe
from partwise.classifiers.radial import radial_design
from partwise.classifiers.scorers import RadialScorer
from partwise.data.demo import demo_scene
from partwise.data.images import open_picture
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.framework.peaks import local_maxima
from partwise.recognisers.parts.stage import Stage


def scored_exactly(stage, maps):
    """The (N, h, w, scores + votes) outputs of all cells, from the descriptions of training."""
    sides = np.multiply(maps[0].shape[2:], stage.taps[0].stride) // stage.stride
    images, rows, columns = np.indices((len(maps[0]), *sides)).reshape(3, -1)
    described = describe(maps, stage.taps, images, np.c_[columns, rows] * stage.stride)
    responses = described @ stage.projection + stage.offset
    votes = radial_design(responses, stage.ridge.centres, stage.ridge.gamma) @ stage.votes
    return np.hstack([stage.ridge(responses), votes]).reshape(len(maps[0]), *sides, -1)


@pytest.mark.parametrize("which", ["search", "second_look"])
def test_the_graphs_score_the_peaks_as_training_sampled_them(demo_model, which):
    detector = demo_model.recogniser.detectors[0]
    stage, parts = getattr(detector, which).stage, len(detector.search.searched)
    crops = []
    for seed in range(2):
        scene = demo_scene(seed, objects=1, classes=[detector.object_class.name])
        x, y, width, height = scene.labels[0].box_xywh
        step = max(width, height) / getattr(detector, which).object_px
        canvas = Canvas(open_picture(scene.read()), 1)
        crops.append(canvas.crop(complex(x + width / 2, y + height / 2), step, 160)[32:])
    maps = demo_model.recogniser.basis.maps(np.stack(crops))
    scores, votes = stage(maps, sought=np.ones((parts, 1, 1), np.float32))
    exact, exact_votes = np.split(scored_exactly(stage, maps), [scores.shape[3]], axis=3)
    peaks = exact[..., :parts].max(axis=3) > 0.3
    assert peaks[:, 1::2].any(axis=(1, 2)).all()
    np.testing.assert_allclose(scores[peaks], exact[peaks], atol=2e-3)
    assert abs(scores - exact).mean() < 0.02
    voting = slice(None), slice(None, None, stage.vote_step), slice(None, None, stage.vote_step)
    at_peaks = peaks[voting]
    np.testing.assert_allclose(votes[at_peaks], exact_votes[voting][at_peaks], atol=2e-3)


@pytest.mark.parametrize(
    "taps",
    [
        (Tap(4, 3, 3), Tap(8, 5, 3), Tap(16, 2, 3)),
        (Tap(32, 4), Tap(2, 3, 5), Tap(4, 2), Tap(4, 2)),
        (Tap(16, 4, 3),),
        (Tap(4, 4, 3),),
    ],
)
@pytest.mark.parametrize(("stride", "vote_step"), [(4, 1), (4, 2), (8, 1), (8, 2)])
@pytest.mark.parametrize("level", [-5, 5])
def test_any_taps_are_scored_exactly_where_a_map_is_high(taps, stride, vote_step, level):
    rng = np.random.default_rng(0)

    def noise(*shape):
        return rng.normal(0, 0.1, shape).astype(np.float32)

    ridge = RadialScorer(noise(6, 4), 0.5, noise(6, 2), noise(4, 2), np.float32([level, 0]))
    projection = noise(sum(tap.size for tap in taps), 4)
    stage = Stage(taps, stride, projection, noise(4), ridge, noise(11, 3), vote_step)
    maps = [10 * noise(2, tap.channels, 32 // tap.stride, 64 // tap.stride) for tap in taps]
    scores, votes = stage(maps, sought=np.ones((1, 1, 1), np.float32))
    exact, step = scored_exactly(stage, maps), 1 if level > 0 else 2
    np.testing.assert_allclose(scores[:, ::step, ::step], exact[:, ::step, ::step, :2], atol=1e-4)
    voters, every = exact[:, ::vote_step, ::vote_step, 2:], max(step // vote_step, 1)
    np.testing.assert_allclose(votes[:, ::every, ::every], voters[:, ::every, ::every], atol=1e-4)

    sought = np.zeros((1, *scores.shape[1:3]), np.float32)
    interpolated, _ = stage(maps, sought=sought)
    sought[..., :3] = 1
    partly, _ = stage(maps, sought=sought)
    np.testing.assert_allclose(partly[:, :, :3], scores[:, :, :3], atol=1e-4)
    np.testing.assert_array_equal(partly[:, :, 3:], interpolated[:, :, 3:])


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
