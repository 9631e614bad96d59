"""What a report claims when its photos repeat one another, or lack labels."""

from dataclasses import replace

import pytest
from tests.partwise.workshop import BRACKET, MOTH, Placed, bench, dataset_of, pairs_of, score

import partwise

BRACKETS = pairs_of(BRACKET, BRACKET, 8)


def warned(model, words):
    return [warning for warning in model.report.warnings if words in warning]


@pytest.mark.parametrize("kind", ["parts", "sliding_window"])
def test_twenty_copies_of_one_photo_train_but_prove_nothing(train_small, kind):
    model = train_small(dataset_of([BRACKET], BRACKETS[:1] * 20), kind=kind)
    report = partwise.load_model(model.to_bytes()).report
    assert (report.held_out.photos, report.held_out.classes) == (0, ())
    assert report.held_out.keypoint_ap is None
    assert warned(model, "19 of the 20") and warned(model, "'bracket' has no held-out figures")
    assert bool(warned(model, "only 2 distinct poses")) == (kind == "parts")
    assert "none held out" in repr(report) and "'bracket' is covered at" in repr(report)
    assert score(model, BRACKETS[0]).found == 2


def test_copies_count_once_and_only_the_class_that_has_no_more_goes_untested(train_small):
    photos = BRACKETS + BRACKETS[:2] * 4 + pairs_of(MOTH, MOTH, 1, seed=1) * 4
    model = train_small(dataset_of([BRACKET, MOTH], photos))
    [tested] = model.report.held_out.classes
    assert (model.report.training_photos, model.report.held_out.photos) == (20, 8)
    assert (tested.name, tested.objects) == ("bracket", 16)
    [untested] = warned(model, "no held-out figures")
    assert "'moth'" in untested


def test_varied_photos_get_no_such_warning(demo_model):
    assert not warned(demo_model, "copies") and not warned(demo_model, "distinct pose")


def test_objects_that_nobody_labelled_are_not_learned_as_clutter(train_small):
    listed = [replace(photo, labels=()) for photo in pairs_of(BRACKET, BRACKET, 16, seed=1)]
    model = train_small(dataset_of([BRACKET], BRACKETS + listed))
    [warning] = warned(model, "have no label")
    assert all(photo.name in warning for photo in listed)
    assert not any(photo.name in warning for photo in BRACKETS)
    result = score(model, *pairs_of(BRACKET, BRACKET, 8, seed=2))
    assert (result.found, result.false_alarms) == (16, 0)


def test_a_missed_object_is_named_and_an_empty_photo_is_not(train_small):
    first, *others = BRACKETS
    empty = [bench(seed, [Placed(replace(MOTH, name=""), 100 + 90j)]) for seed in range(3)]
    photos = [replace(first, labels=first.labels[:1]), *others, *empty]
    model = train_small(dataset_of([BRACKET], photos))
    [warning] = warned(model, "have no label")
    assert [photo.name for photo in photos if photo.name in warning] == [first.name]
    assert model.report.held_out.false_alarms == 0
