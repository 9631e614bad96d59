"""From a recogniser's arrays to the public reply."""

from dataclasses import replace

import numpy as np
import pytest

from partwise.arrays import NONE
from partwise.data.dataset import ObjectClass
from partwise.evaluation.calibration import Calibration
from partwise.limits import MAX_OBJECTS_PER_PHOTO
from partwise.recognisers.raw import RawDetections, RawGroups, RawHypotheses, RawObjects
from partwise.recognisers.replies import build_reply

CLASSES = ObjectClass("seed"), ObjectClass("nail", ("head", "tip"))
PLAIN = Calibration(1.0, 0.0)


def found(class_index, scores):
    """Objects that each stand on one group of two hypotheses, all at x = the object's score."""
    scores, count, parts = np.array(scores, float), len(scores), len(CLASSES[class_index].parts)
    rows, places = np.arange(count), np.tile(scores[:, None], 4)
    objects = replace(
        RawObjects.of_boxes(np.full(count, class_index), scores, places, places),
        parts_xy=np.ones((count, parts, 2)),
        part_confidences=np.ones((count, parts)),
        parts_seen=np.ones((count, parts), bool),
    )
    owners, strengths = rows.repeat(2), np.random.default_rng(count).random(2 * count)
    hypotheses = RawHypotheses(
        objects.classes[owners], np.tile([0, 2], count), places[owners, :2], strengths, owners
    )
    members = np.column_stack([2 * rows, 2 * rows + 1, *[np.full(count, NONE)] * class_index])
    groups = RawGroups(members, strengths[::2], rows)
    return RawDetections(CLASSES, 99, 99, objects, hypotheses, groups)


def test_joined_classes_keep_their_own_parts_and_evidence():
    raw = RawDetections.join([found(0, [1, -3, 4]), found(1, []), found(1, [2, 5])])
    reply = build_reply(raw, PLAIN, 0.5)
    assert [(o.id, o.box.x, len(o.parts)) for o in reply.objects] == [
        (0, 5, 2),
        (1, 4, 0),
        (2, 2, 2),
        (3, 1, 0),
    ]
    assert len(reply.groups) == 5
    for group in reply.groups:
        x = -3 if group.object is None else reply.objects[group.object].box.x
        members = [reply.parts[index] for index in group.parts]
        assert [(p.x, p.object, p.class_name) for p in members] == [
            (x, group.object, group.class_name)
        ] * 2
    names = {(part.name, part.learned) for part in reply.parts if part.class_name == "nail"}
    assert names == {("head", False), ("learned_0", True)}


def test_groups_and_hypotheses_have_calibrations_of_their_own():
    raw, steep, low = found(1, [1, 2]), Calibration(9.0, -4.0), Calibration(1.0, -5.0)
    plain = build_reply(raw, PLAIN)
    reply = build_reply(raw, PLAIN, group_calibration=steep, hypothesis_calibration=low)
    assert [part.confidence for part in plain.parts] == sorted(raw.hypotheses.scores)[::-1]
    for own, before, after in (
        (steep, plain.groups, reply.groups),
        (low, plain.parts, reply.parts),
    ):
        wanted = [own.probability(each.confidence) for each in before]
        assert [each.confidence for each in after] == pytest.approx(wanted)


@pytest.mark.parametrize("more", [0, 1])
def test_a_reply_says_when_it_is_cut(more):
    scores = [*np.linspace(1, 2, MAX_OBJECTS_PER_PHOTO + more), -1, -1]
    reply = build_reply(found(0, scores), PLAIN, 0.5)
    assert (len(reply.objects), reply.truncated) == (MAX_OBJECTS_PER_PHOTO, bool(more))
    assert reply.objects[0].box.x == 2
