"""Near-copies share a fold and count once, and a report claims no more than its photos show."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from tests.partwise.workshop import BRACKET, NUT, Placed, bench, pairs_of, photo_of

from partwise.data.demo import demo_scene
from partwise.data.images import decode_image
from partwise.evaluation import copies
from partwise.evaluation.copies import find_originals
from partwise.evaluation.folds import split_photos


def copy_of(photo, zoom=1, shift=(0, 0), gain=1, gamma=1, quality=90):
    warp, size = np.column_stack([np.eye(2), shift]), (photo.width, photo.height)
    pixels = cv2.warpAffine(decode_image(photo.read()), warp, size, borderMode=cv2.BORDER_REFLECT)
    pixels = cv2.resize(pixels, None, None, zoom, zoom, cv2.INTER_AREA)
    labels = [
        replace(
            label,
            box_xywh=tuple(zoom * np.add(label.box_xywh, [*shift, 0, 0])),
            parts_xy=zoom * (label.parts_xy + shift),
        )
        for label in reversed(photo.labels)
    ]
    return photo_of(cv2.convertScaleAbs(255 * gain * (pixels / 255) ** gamma), labels, "c", quality)


@pytest.mark.parametrize(
    "change",
    [
        {"quality": 30},
        {"zoom": 0.4},
        {"zoom": 2},
        {"shift": (13, -8)},
        {"gain": 0.6},
        {"gamma": 0.7},
        {"zoom": 0.8, "shift": (-5, 6), "gain": 1.1, "quality": 60},
    ],
    ids=str,
)
def test_a_changed_copy_is_traced_to_its_original(change):
    photos = [demo_scene(seed, objects=count) for seed, count in enumerate([2, 2, 0, 0])]
    changed = [copy_of(photo, **change) for photo in reversed(photos)]
    assert find_originals(photos + changed).tolist() == [0, 1, 2, 3, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("step", "turn_deg", "originals"),
    [(0.2, 1, [0, 0, 0]), (9, 0, [0, 1, 2]), (200, 0, [0, 1, 2]), (0, 40, [0, 1, 2])],
)
def test_frames_of_a_fixed_camera_differ_once_a_small_animal_moves(step, turn_deg, originals):
    frames = [
        bench(0, [Placed(BRACKET, 200 + 300j + n * step, n * turn_deg, 0.4)], (1024, 768))
        for n in range(3)
    ]
    assert find_originals(frames).tolist() == originals


def test_like_parts_at_other_places_on_one_tray_are_no_copies():
    def tray(*slots):
        return bench(0, [Placed(NUT, 60 + 40 * slot + 240j, 0, 0.5) for slot in slots], (640, 480))

    trays = [tray(0, 5, 10), tray(1, 5, 9), tray(0, 4, 11), tray(10, 0, 5)]
    assert find_originals(trays).tolist() == [0, 1, 2, 0]


def test_equal_labels_on_other_pixels_are_no_copies():
    photos = [bench(seed, [Placed(NUT, 160 + 120j)]) for seed in range(20)]
    assert find_originals(photos).tolist() == list(range(20))


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (64, 64)])
def test_blank_photos_of_any_shape_are_taken(shape):
    blank = photo_of(np.zeros((*shape, 3), np.uint8), ())
    assert len(find_originals([blank, blank])) == 2


def test_each_photo_is_aligned_with_only_a_few(monkeypatch):
    calls, repeats = [], copies._repeats
    monkeypatch.setattr(copies, "_repeats", lambda *pair: calls.append(1) or repeats(*pair))
    frames = [bench(0, [Placed(BRACKET, 160 + 120j, 12 * n, 0.3)]) for n in range(30)]
    find_originals(frames * 3)
    assert len(frames) < len(calls) <= 2 * 3 * len(frames)


@pytest.mark.parametrize("seed", range(3))
def test_copies_share_a_fold_wherever_they_are_listed(seed):
    order = np.random.default_rng(seed).permutation(np.repeat(range(6), [9, 1, 3, 1, 1, 5]))
    photos = pairs_of(BRACKET, BRACKET, 6)
    split = split_photos([photos[index] for index in order], 3)
    assert len({*zip(order, split.folds, strict=True)}) == len(split.distinct) == 6
    assert np.bincount(split.folds[split.distinct]).tolist() == [2, 2, 2]
    assert not split.untested


def test_the_copies_of_an_untested_class_reach_every_fold():
    split = split_photos(pairs_of(BRACKET, BRACKET, 4) + pairs_of(NUT, NUT, 1) * 6, 3)
    assert split.untested == ("nut",)
    assert set(split.folds[:4]) == set(split.folds[4:]) == {0, 1, 2}
