"""Turns a recogniser's arrays into the public reply: calibrated, best first and numbered."""

import math
from itertools import compress

import numpy as np

from partwise import limits
from partwise.arrays import Floats, Ints
from partwise.evaluation.calibration import Calibration
from partwise.geometry.boxes import centres_of
from partwise.recognisers.framework.regions import Region, holds
from partwise.recognisers.raw import NONE, RawDetections, landmark_name
from partwise.results import Box, Detections, FoundGroup, FoundObject, FoundPart, PlacedPart, Pose


def build_reply(
    raw: RawDetections,
    calibration: Calibration,
    min_confidence: float = 0.0,
    *,
    group_calibration: Calibration | None = None,
    hypothesis_calibration: Calibration | None = None,
    region: Region | None = None,
) -> Detections:
    """List the objects of `min_confidence` and up. The evidence of the rest stays, joined to none.

    Without a calibration, the scores of groups or hypotheses stand as their confidences.
    """
    rows, confidences = _ranked(raw.objects.scores, calibration)
    if region:
        inside = holds(region, centres_of(raw.objects.boxes_xywh[rows]))
        rows, confidences = rows[inside], list(compress(confidences, inside))
    passing = sum(confidence >= min_confidence for confidence in confidences)
    rows = rows[: min(passing, limits.MAX_OBJECTS_PER_PHOTO)]
    object_ids = {row: number for number, row in enumerate(rows.tolist())}
    objects = tuple(_object(raw, row, n, confidences[n]) for row, n in object_ids.items())

    rows, confidences = _ranked(raw.hypotheses.scores, hypothesis_calibration)
    part_ids, found = np.argsort(rows).tolist(), raw.hypotheses[rows]
    columns = found.classes, found.landmarks, found.points_xy, found.objects
    parts = []
    for number, (index, landmark, (x, y), owner) in enumerate(
        zip(*(column.tolist() for column in columns), strict=True)
    ):
        own, joined = raw.classes[index], object_ids.get(owner)
        name, learned = landmark_name(own, landmark), not 0 <= landmark < len(own.parts)
        parts.append(FoundPart(number, own.name, name, x, y, confidences[number], joined, learned))

    rows, confidences = _ranked(raw.groups.scores, group_calibration)
    groups = []
    for number, (members, owner) in enumerate(
        zip(raw.groups.members[rows].tolist(), raw.groups.objects[rows].tolist(), strict=True)
    ):
        ids = tuple(part_ids[member] for member in dict.fromkeys(members) if member != NONE)
        name = parts[ids[0]].class_name
        groups.append(FoundGroup(number, name, ids, confidences[number], object_ids.get(owner)))

    truncated = bool(raw.truncated) or passing > len(objects)
    return Detections(raw.width, raw.height, objects, tuple(groups), tuple(parts), truncated)


def _ranked(scores: Floats, calibration: Calibration | None) -> tuple[Ints, list[float]]:
    """The rows, best first, and their confidences."""
    rows = np.argsort(-scores, kind="stable")
    return rows, (calibration.probabilities(scores) if calibration else scores)[rows].tolist()


def _object(raw: RawDetections, row: int, number: int, confidence: float) -> FoundObject:
    objects = raw.objects
    object_class, share = raw.classes[objects.classes[row]], float(objects.visible_shares[row])
    columns = *objects.parts_xy[row].T, objects.part_confidences[row], objects.parts_seen[row]
    return FoundObject(
        number,
        object_class.name,
        confidence,
        Box(*objects.boxes_xywh[row].tolist()),
        Pose(*objects.poses[row].tolist()),
        tuple(map(PlacedPart, object_class.parts, *(column.tolist() for column in columns))),
        objects.poses_3d[row],
        None if math.isnan(share) else share,
    )
