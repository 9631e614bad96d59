"""Scenes unlike the training photos: crowds, neighbours, turns, mirrors, covers and other sizes."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from tests.partwise.workshop import (
    BRACKET,
    DOG,
    MOTH,
    NUT,
    STRIP,
    WASHER,
    Placed,
    Thing,
    bench,
    dataset_of,
    pairs_of,
    ring,
    score,
)

import partwise
from partwise.recognisers.parts import detector

MIDDLE = 160 + 120j
ANGLES = range(20, 360, 45)


@pytest.fixture(scope="module")
def brackets():
    """The default model, from photos of two separate brackets that face one way."""
    return partwise.train(dataset_of([BRACKET], pairs_of(BRACKET, BRACKET, 12)))


def tray(columns, rows, pitch, spread_deg=180, seed=0):
    rng = np.random.default_rng(seed)
    placed = [
        Placed(BRACKET, complex(60 + x * pitch[0], 60 + y * pitch[1]), angle)
        for x, y in product(range(columns), range(rows))
        for angle in rng.uniform(-spread_deg, spread_deg, 1)
    ]
    return bench(seed, placed, (120 + (columns - 1) * pitch[0], 120 + (rows - 1) * pitch[1]))


def alone(thing, seed=0, **pose):
    return bench(seed, [Placed(thing, MIDDLE, **pose)])


def cover(centre, radius, colour=(40, 150, 60)):
    return Placed(Thing("", ring(24, radius), colour, (), {}), centre)


def assert_found(model, photo, within_px=5):
    [found] = model.detect(photo.read()).objects
    assert found.class_name == photo.labels[0].class_name
    parts_xy = [(part.x, part.y) for part in found.parts]
    np.testing.assert_allclose(parts_xy, photo.labels[0].parts_xy, atol=within_px)
    return found


def test_hundreds_of_objects_are_counted(brackets):
    photo = tray(20, 16, (80, 80))
    result = score(brackets, photo)
    assert (result.found, result.false_alarms) == (320, 0)


def test_a_reply_says_when_candidates_were_dropped(brackets, monkeypatch):
    photo = tray(5, 4, (80, 80)).read()
    assert not brackets.detect(photo).truncated
    monkeypatch.setattr(detector, "_MOST_CANDIDATES", 12)
    found = brackets.detect(photo)
    assert found.truncated
    assert len(found.objects) == 12


def test_objects_packed_in_rows_come_apart(brackets):
    result = score(brackets, tray(8, 6, (61, 42), spread_deg=0))
    assert result.found >= 46
    assert result.false_alarms <= 3


def test_overlapping_objects_come_apart(brackets):
    assert score(brackets, tray(8, 6, (52, 46))).found >= 44


def test_overlapping_objects_make_few_false_ones(brackets):
    assert score(brackets, tray(8, 6, (52, 46))).false_alarms <= 3


def test_objects_share_no_hypothesis(brackets):
    found = brackets.detect(tray(5, 4, (52, 46)).read())
    grouped = [(part, group.object) for group in found.groups for part in group.parts]
    owned = {(part, owner) for part, owner in grouped if owner is not None}
    assert len({owner for _, owner in owned}) > 10
    assert all(found.parts[part].object == owner for part, owner in owned)
    claims = [(part.object, part.name) for part in found.parts if part.object is not None]
    assert len(claims) == len(set(claims))


@pytest.mark.parametrize(("scale", "other_scale"), [(1, 3), (3, 1)])
def test_something_at_one_likely_size_hides_nothing_at_the_other(brackets, scale, other_scale):
    """A photo of three times the width may be a sharper one, or show more."""
    look_alike = Placed(
        replace(BRACKET, name="", discs=BRACKET.discs[:2]), 820 + 350j, 0, other_scale
    )
    placed = [Placed(BRACKET, complex(x, y), 0, scale) for x in (130, 360, 590) for y in (200, 500)]
    found = brackets.detect(bench(0, [look_alike], (960, 720)).read())
    assert len(found.objects) == 1
    assert score(brackets, bench(0, [look_alike, *placed], (960, 720))).found == 6


@pytest.mark.parametrize("angle_deg", ANGLES)
def test_labels_that_face_one_way_are_found_turned(brackets, angle_deg):
    found = assert_found(brackets, alone(BRACKET, angle_deg, angle_deg=angle_deg))
    assert all(part.seen for part in found.parts)


def test_a_mirrored_bracket_is_another_part(brackets):
    photos = [alone(BRACKET, angle, angle_deg=angle, mirrored=True) for angle in ANGLES]
    found = [each for photo in photos for each in brackets.detect(photo.read()).objects]
    # Its three holes lie much as a bracket's do, so now and then it passes for a damaged one.
    assert len(found) <= 1
    assert not any(all(part.seen for part in each.parts) for each in found)


def test_the_defaults_cover_any_angle_and_no_mirror_image(brackets):
    [coverage] = brackets.report.coverage
    assert "at any angle" in coverage and "not mirrored" in coverage


@pytest.mark.parametrize("index", range(3))
@pytest.mark.parametrize("fault", ["covered", "undrilled"])
def test_a_part_that_does_not_show_is_not_seen(brackets, fault, index):
    whole = Placed(BRACKET, MIDDLE, 100 * index)
    holes = BRACKET.discs[:index] + BRACKET.discs[index + 1 :]
    placed = {
        "covered": [whole, cover(whole.place(BRACKET.discs[index][0]), 10)],
        "undrilled": [replace(whole, thing=replace(BRACKET, discs=holes))],
    }[fault]
    found = assert_found(brackets, bench(index, placed))
    assert [n for n, part in enumerate(found.parts) if not part.seen] == [index]
    assert [n for n, part in enumerate(found.parts) if part.confidence < 0.5] == [index]


def test_the_visible_share_falls_under_a_cover_and_past_the_edge(brackets):
    def share(*placed):
        return brackets.detect(bench(0, placed).read(), min_confidence=0).objects[0].visible_share

    whole = Placed(BRACKET, MIDDLE)
    shares = [share(whole, cover(MIDDLE + 24 + 11j, radius)) for radius in (0, 11, 24)]
    assert shares[0] > 0.9 and shares[0] > shares[1] > shares[2] and 0.4 < shares[2] < 0.85
    assert 0.4 < share(Placed(BRACKET, 305 + 120j)) < 0.9


def test_a_round_washer_is_no_hex_nut(train_small):
    model = train_small(dataset_of([NUT], pairs_of(NUT, NUT, 12, lean_deg=25)))
    assert score(model, *pairs_of(NUT, NUT, 4, lean_deg=25, seed=1)).found == 8
    washers = pairs_of(WASHER, WASHER, 4, seed=1)
    assert not [found for photo in washers for found in model.detect(photo.read()).objects]


def test_a_level_strip_keeps_its_angle_beside_a_class_that_turns(train_small):
    def photo(seed):
        rng = np.random.default_rng(seed)
        strip = Placed(STRIP, complex(*rng.uniform([160, 30], [240, 110])), rng.uniform(-1, 1))
        bracket = Placed(BRACKET, complex(rng.uniform(60, 340), 190), rng.uniform(0, 360))
        return bench(seed, [strip, bracket], (400, 240))

    model = train_small(dataset_of([STRIP, BRACKET], map(photo, range(10))))
    result = score(model, *map(photo, range(10, 20)))
    assert [(each.found, each.false_alarms) for each in result.classes] == [(10, 0), (10, 0)]


@pytest.fixture(scope="module")
def with_options(train_small):
    dataset = dataset_of([BRACKET], pairs_of(BRACKET, BRACKET, 8))
    return train_small(dataset, angles="labelled", sizes="any", mirror="yes")


def test_labelled_angles_leave_out_the_others(train_small):
    model = train_small(dataset_of([BRACKET], pairs_of(BRACKET, BRACKET, 8)), angles="labelled")
    assert_found(model, alone(BRACKET, angle_deg=8))
    assert not model.detect(alone(BRACKET, angle_deg=160).read()).objects


@pytest.mark.parametrize("scale", [0.4, 3.5])
def test_any_size_goes_beyond_the_labels(with_options, brackets, scale):
    photo = alone(BRACKET, scale=scale)
    assert_found(with_options, photo, within_px=5 * scale)
    assert not brackets.detect(photo.read()).objects


def test_a_mirror_image_is_found_when_asked_for(with_options):
    assert_found(with_options, alone(BRACKET, mirrored=True))


def test_the_report_says_what_the_options_cover(with_options):
    assert with_options.report.coverage == (
        "'bracket' is covered within 15° of its usual angle, from 23 px long to the whole "
        "photo, also mirrored.",
    )


@pytest.fixture(scope="module")
def animals(train_small):
    """The dog's sides pair by their names, and the moth's by `flip_idx`."""
    photos = [
        bench(
            n,
            [
                Placed(DOG, complex(70 + 3 * n, 60 + 12 * n), n - 5, mirrored=n % 3 == 0),
                Placed(MOTH, complex(250 - 3 * n, 170 - 11 * n), 4 * n - 20),
            ],
        )
        for n in range(10)
    ]
    return train_small(dataset_of([replace(DOG, flip_idx=None), MOTH], photos))


def test_only_the_side_view_has_two_hands(animals):
    assert [each.shape.two_handed for each in animals.recogniser.detectors] == [True, False]
    assert all("also mirrored" in coverage for coverage in animals.report.coverage)


@pytest.mark.parametrize("thing", [DOG, MOTH], ids=lambda thing: thing.name)
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("angle_deg", [0, 130])
def test_left_and_right_are_named_rightly(animals, thing, mirrored, angle_deg):
    assert_found(animals, alone(thing, 50, angle_deg=angle_deg, mirrored=mirrored), within_px=7)
