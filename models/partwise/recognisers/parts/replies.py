"""Puts found objects, and the evidence that they were built from, into arrays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partwise.arrays import NONE, Bools, Floats, Ints, to_points, to_xy
from partwise.data.dataset import ObjectClass
from partwise.geometry.groups import Arrangements, Hypotheses
from partwise.geometry.pose import solve_pose
from partwise.recognisers.base import Query
from partwise.recognisers.parts.detector import Findings
from partwise.recognisers.raw import (
    NO_GROUPS,
    NO_HYPOTHESES,
    RawDetections,
    RawGroups,
    RawHypotheses,
    RawObjects,
)

_GROUPS_AN_OBJECT = 12  # that are listed
# Evidence that joined no object is listed if it is this strong, up to this many of a class.
_LOOSE_SCORE, _MOST_LOOSE = 0.2, 24


def as_raw(
    classes: Sequence[ObjectClass],
    findings: Sequence[Findings],
    width: int,
    height: int,
    query: Query | None = None,
) -> RawDetections:
    """The objects of all findings, in their order, and the evidence that is worth listing."""
    batches = [
        RawDetections(
            classes,
            width,
            height,
            _objects(each, index, (width, height), query or Query()),
            *_evidence(each, index),
            each.truncated,
        )
        for each in findings
        for index in [classes.index(each.detector.object_class)]
    ]
    return RawDetections.join(batches or [RawDetections(classes, width, height)])


def _objects(
    findings: Findings,
    class_index: int,
    photo_size: tuple[int, int],
    query: Query,
) -> RawObjects:
    detector, objects, count = findings.detector, findings.objects, len(findings.boxes)
    shape, poses_3d, camera = detector.shape, np.full(count, None), query.camera_matrix
    landmarks_xy = to_xy(objects.landmarks).astype(np.float64)
    inside = ((landmarks_xy >= 0) & (landmarks_xy <= photo_size)).all(axis=2)
    parts_xy = landmarks_xy[:, : detector.shape.labelled]
    visibility, confidences = (
        calibration(objects.part_cues) if calibration else objects.part_cues[..., 0]
        for calibration in (detector.part_visibility, detector.part_confidence)
    )
    if measured := findings.measurements:
        parts_xy = to_xy(measured.parts).astype(np.float64)
        visibility, confidences = measured.correct(visibility), measured.correct(confidences)
    landmarks, spreads = objects.landmarks, objects.spreads
    if shape.turn_idx:
        named = np.arange(count)[:, None], shape.upright_namings(landmarks)
        landmarks, parts_xy, spreads = landmarks[named], parts_xy[named], spreads[named]
        visibility, confidences = visibility[named], confidences[named]
    poses = shape.poses(landmarks, to_points(parts_xy))
    if camera and (geometry := detector.object_class.parts_xyz_mm) and detector.pose_calibration:
        for row, size_px in enumerate(poses[:, 3] * detector.shape.size_px):
            fit = solve_pose(
                np.array(geometry), parts_xy[row], spreads[row], camera, query.distortion
            )
            if fit:
                poses_3d[row], parts_xy[row] = detector.pose_calibration.apply(fit, size_px)
    return RawObjects(
        np.full(count, class_index),
        objects.scores,
        findings.boxes,
        poses,
        parts_xy,
        confidences,
        visibility >= 0.5,
        (1 - objects.occluded) * inside.mean(axis=1),
        poses_3d,
    )


def _evidence(findings: Findings, class_index: int) -> tuple[RawHypotheses, RawGroups]:
    """Each object's hypotheses and best groups, and the strongest of those that joined none."""
    if not findings.evidence:
        return NO_HYPOTHESES, NO_GROUPS
    owners, group_owners, groups, first = [], [], [], 0
    for tile, evidence in enumerate(findings.evidence):
        objects = np.full(len(evidence.scores) + 1, NONE)  # by candidate; the last is for NONE
        rows = np.flatnonzero(findings.objects.sources[:, 0] == tile)
        objects[findings.objects.sources[rows, 1]] = rows
        owners.append(objects[evidence.owners])
        group_owners.append(objects[evidence.group_owners()])
        groups.append(replace(evidence.groups, members=evidence.groups.members + first))
        first += len(evidence.owners)
    found, owner = (
        Hypotheses.join([e.hypotheses for e in findings.evidence]),
        np.concatenate(owners),
    )
    accepted, group_owner = Arrangements.join(groups), np.concatenate(group_owners)

    chosen = _listed(group_owner, accepted.confidences, _GROUPS_AN_OBJECT)
    listed = _listed(owner, found.scores, len(owner))
    listed[accepted.members[chosen]] = True
    rows = np.cumsum(listed) - 1
    return (
        RawHypotheses(
            np.full(listed.sum(), class_index),
            findings.detector.search.searched[found.parts[listed]],
            to_xy(found.points[listed]),
            found.scores[listed],
            owner[listed],
        ),
        RawGroups(
            rows[accepted.members[chosen]], accepted.confidences[chosen], group_owner[chosen]
        ),
    )


def _listed(owners: Ints, scores: Floats, most_an_object: int) -> Bools:
    order = np.lexsort((-scores, owners))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    loose = (ranks < _MOST_LOOSE) & (scores >= _LOOSE_SCORE)
    return np.where(owners == NONE, loose, ranks < most_an_object)
