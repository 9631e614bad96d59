"""Turns a recogniser's arrays into the public reply: calibrated, best first and numbered."""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partwise import limits
from partwise.arrays import NONE, Floats, Ints
from partwise.evaluation.calibration import Calibration
from partwise.geometry.boxes import centres_of
from partwise.recognisers.framework.regions import Region, holds
from partwise.recognisers.raw import RawDetections, RawGroups, landmark_name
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
    objects = _objects(raw, rows, confidences)
    object_ids = {row: number for number, row in enumerate(rows.tolist())}
    rows, confidences = _ranked(raw.hypotheses.scores, hypothesis_calibration)
    parts, part_ids = _parts(raw, rows, confidences, object_ids), rows.argsort()
    rows, confidences = _ranked(raw.groups.scores, group_calibration)
    groups = _groups(raw.groups[rows], confidences, parts, part_ids, object_ids)
    truncated = bool(raw.truncated) or passing > len(objects)
    return Detections(raw.width, raw.height, objects, groups, parts, truncated)


def _ranked(scores: Floats, calibration: Calibration | None) -> tuple[Ints, list[float]]:
    """The rows, best first, and their confidences."""
    rows = (-scores).argsort(kind="stable")
    return rows, (calibration.probabilities(scores) if calibration else scores)[rows].tolist()


def _objects(raw: RawDetections, rows: Ints, confidences: list[float]) -> tuple[FoundObject, ...]:
    found = raw.objects[rows]
    columns = (
        *(found.classes, found.boxes_xywh, found.poses, found.poses_3d, found.visible_shares),
        *(found.parts_xy[..., 0], found.parts_xy[..., 1], found.part_confidences, found.parts_seen),
    )
    return tuple(
        FoundObject(
            number,
            raw.classes[index].name,
            confidences[number],
            Box(*box),
            Pose(*pose),
            tuple(map(PlacedPart, raw.classes[index].parts, *parts)),
            pose_3d,
            None if math.isnan(share) else share,
        )
        for number, (index, box, pose, pose_3d, share, *parts) in enumerate(_by_row(*columns))
    )


def _parts(
    raw: RawDetections, rows: Ints, confidences: list[float], object_ids: dict[int, int]
) -> tuple[FoundPart, ...]:
    found = raw.hypotheses[rows]
    kinds = list(_by_row(found.classes, found.landmarks))
    names = {
        (index, landmark): (own.name, landmark_name(own, landmark), 0 <= landmark < len(own.parts))
        for index, landmark in set(kinds)
        for own in [raw.classes[index]]
    }
    return tuple(
        FoundPart(number, own, name, x, y, confidences[number], object_ids.get(owner), not labelled)
        for number, (x, y, owner) in enumerate(_by_row(*found.points_xy.T, found.objects))
        for own, name, labelled in [names[kinds[number]]]
    )


def _groups(
    found: RawGroups,
    confidences: list[float],
    parts: tuple[FoundPart, ...],
    part_ids: Ints,
    object_ids: dict[int, int],
) -> tuple[FoundGroup, ...]:
    # The first member stands in for padding, and is then dropped as any repeat is.
    members = part_ids[np.where(found.members == NONE, found.members[:, :1], found.members)]
    return tuple(
        FoundGroup(
            number,
            parts[ids[0]].class_name,
            tuple(dict.fromkeys(ids)),
            confidences[number],
            object_ids.get(owner),
        )
        for number, (ids, owner) in enumerate(_by_row(members, found.objects))
    )


def _by_row(*columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    """The arrays' rows side by side, in Python's own numbers."""
    return zip(*(column.tolist() for column in columns), strict=True)
