from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from partwise.data import Dataset, Label, ObjectClass, Photo
from partwise.errors import OptionError, TooFewExamplesError
from partwise.experiments import Table, run_experiment
from partwise.experiments.filters import part_roc_area
from partwise.experiments.part_patches import CLUTTER, CROP_PX, cut_patches


def test_writes_a_table_and_a_plot_that_repeat(tmp_path):
    table = run_experiment("filters", tmp_path / "new", quick=True)
    assert (tmp_path / "new/filters.md").read_text(encoding="utf-8") == table.to_markdown()
    assert cv2.imread(str(tmp_path / "new/filters.png")).std() > 10
    assert len(table.rows) == 6
    for row in table.records():
        assert row["worst single"] <= row["single by J"] <= row["best single"] <= 1
        assert row["kernel Fisher"] > 0.7
    assert run_experiment("filters", tmp_path, quick=True) == table


def test_kernel_filter_beats_the_usual_setting_on_real_photos(shared, tmp_path):
    table = run_experiment("filters", tmp_path, data=shared / "data/willow_duck", quick=True)
    assert all(row["kernel Fisher"] > row["median single"] for row in table.records())


@pytest.mark.parametrize(("name", "seed"), [("table", 0), ("filters", -1)])
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, name, seed):
    with pytest.raises(OptionError):
        run_experiment(name, tmp_path / "out", seed=seed)
    assert not (tmp_path / "out").exists()


def test_text_stays_in_its_cell():
    markdown = Table("T", ("a", "b"), (("x|y", 0.12345),)).to_markdown()
    assert markdown.splitlines()[-1] == r"| x\|y | 0.123 |"


def test_roc_area_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=60)
    own = np.eye(4)[classes]
    scores = np.round(own + rng.normal(size=own.shape))  # with ties
    expected = roc_auc_score(own[:, 1:].ravel(), scores[:, 1:].ravel())
    assert part_roc_area(scores, classes) == pytest.approx(expected)


def spotted(length, photos=8):
    """A white spot on part "a" of a grey object; part "b" is always hidden."""
    pixels = np.zeros((3 * length, 4 * length), np.uint8)
    pixels[length : 2 * length, length : 2 * length] = 60
    spot = length + length // 2
    cv2.circle(pixels, (spot, spot), length // 10, 255, -1)
    read = partial(bytes, cv2.imencode(".png", pixels)[1])
    label = Label("thing", (length,) * 4, np.full((2, 2), spot + 0.5), np.array([2, 1]))
    photo = Photo("spot.png", 4 * length, 3 * length, read, (label,))
    return Dataset((ObjectClass("thing", ("a", "b")),), (photo,) * photos)


@pytest.mark.parametrize("length", [30, 64, 210])
def test_patches_are_centred_on_parts_at_one_scale(length):
    [patches] = cut_patches(spotted(length), np.random.default_rng(0))
    assert patches.parts == 1
    spot = cv2.moments(np.maximum(patches.crops[patches.classes == 1][0, ..., 0] - 60.0, 0) / 195)
    centre = np.array([spot["m10"], spot["m01"]]) / spot["m00"]
    np.testing.assert_allclose(centre, CROP_PX / 2, atol=0.1)
    assert np.sqrt(spot["m00"] / np.pi) == pytest.approx(length // 10 * 64 / length, abs=0.3)
    assert patches.crops[patches.classes == CLUTTER, CROP_PX // 2, CROP_PX // 2].max() < 60


def test_a_set_without_enough_parts_is_refused():
    boxes = replace(spotted(30), classes=(ObjectClass("thing"),))
    for dataset in (boxes, spotted(30, photos=7), spotted(30, photos=0)):
        with pytest.raises(TooFewExamplesError, match="at least 8 times"):
            cut_patches(dataset, np.random.default_rng(0))
