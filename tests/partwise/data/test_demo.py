import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from partwise.data.clutter import clutter_scene
from partwise.data.dataset import Visibility
from partwise.data.demo import DEMO_CLASSES, Plant, demo_dataset, demo_scene
from partwise.errors import OptionError


def pixels_of(photo):
    return np.asarray(Image.open(io.BytesIO(photo.read()))).astype(int)


def test_a_seed_fixes_the_scene():
    assert demo_scene(5).read() == demo_scene(5).read() != demo_scene(6).read()


def test_dataset_has_examples_of_each_class_hidden_parts_and_empty_scenes():
    dataset = demo_dataset()
    labels = [label for photo in dataset.photos for label in photo.labels]
    assert len({photo.name for photo in dataset.photos}) == 24
    assert sum(not photo.labels for photo in dataset.photos) == 3
    for each in DEMO_CLASSES:
        states = np.array([label.visibility for label in labels if label.class_name == each.name])
        assert (states == Visibility.VISIBLE).sum(axis=0).min() >= 15
        assert (states == Visibility.HIDDEN).any()


def test_one_class_alone():
    dataset = demo_dataset(4, classes=["pliers"])
    assert [each.name for each in dataset.classes] == ["pliers"]
    assert {label.class_name for photo in dataset.photos for label in photo.labels} == {"pliers"}


@pytest.mark.parametrize(("angle_deg", "scale"), [(0, 1), (90, 0.6), (-135, 1.7)])
def test_labels_lie_on_what_is_drawn(angle_deg, scale):
    photo = demo_scene(1, objects=[Plant("pliers", 300, 220, angle_deg, scale)], clutter=0)
    [label] = photo.labels
    pixels = pixels_of(photo)
    np.testing.assert_allclose(label.parts_xy.mean(axis=0), (300, 220))
    jaws, pivot, *handles = label.parts_xy
    assert np.angle(complex(*(jaws - pivot)) / (-1j * np.exp(1j * np.radians(angle_deg)))) == (
        pytest.approx(0, abs=1e-6)
    )
    for x, y in np.array(handles, int):
        red, _, blue = pixels[y, x]
        assert blue > red + 60
    changed = np.abs(pixels - pixels_of(demo_scene(1, objects=0, clutter=0))).max(axis=2) > 45
    rows, columns = changed.nonzero()
    drawn = columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)
    np.testing.assert_allclose(label.box_xywh, drawn, atol=4 * scale)


def test_parts_are_hidden_by_notes_by_other_objects_and_by_the_frame():
    noted = Plant("valve", 120, 120, covered=("wheel",))
    under, over = Plant("valve", 400, 300), Plant("valve", 400, 300, scale=0.6)
    cut, gone = Plant("valve", 620, 100), Plant("valve", -500, 100)
    labels = demo_scene(0, objects=[noted, under, over, cut, gone]).labels
    names = np.array(DEMO_CLASSES[0].parts)
    hidden = [names[label.visibility == Visibility.HIDDEN].tolist() for label in labels]
    assert hidden == [["wheel"], ["body", "bonnet"], [], ["outlet"]]


@given(st.integers(0, 2**40), st.integers(0, 20))
def test_counted_objects_lie_in_the_frame(seed, count):
    photo = demo_scene(seed, size=(320, 240), objects=count, scale_range=(0.3, 0.5))
    assert len(photo.labels) == count
    for label in photo.labels:
        assert ((label.parts_xy > 0) & (label.parts_xy < (320, 240))).all()


@pytest.mark.parametrize("wrong", [{"objects": 21}, {"classes": ["mug"]}, {"classes": []}])
def test_refuses_what_it_cannot_draw(wrong):
    with pytest.raises(OptionError):
        demo_scene(0, **wrong)


@given(st.integers(0, 10_000), st.integers(1, 300), st.integers(1, 300))
def test_clutter_of_any_size_is_seeded(seed, width, height):
    first, second = (clutter_scene(np.random.default_rng(seed), width, height) for _ in range(2))
    assert (first.shape, first.dtype) == ((height, width, 3), np.uint8)
    np.testing.assert_array_equal(first, second)


def test_clutter_is_varied_and_has_the_spectrum_of_photos():
    rng = np.random.default_rng(0)
    scenes = np.array([clutter_scene(rng, 128, 128) for _ in range(100)], float)
    lightness = scenes.mean(axis=(1, 2, 3))
    assert lightness.min() < 60 and lightness.max() > 190
    assert 15 <= (np.ptp(scenes, axis=3).max(axis=(1, 2)) == 0).sum() <= 45
    power = (np.abs(np.fft.rfft(scenes.mean(axis=3) * np.hanning(128))) ** 2).mean(axis=(0, 1))
    slope = np.polyfit(np.log(np.arange(2, 24)), np.log(power[2:24]), 1)[0]
    assert -2.5 < slope < -0.8
