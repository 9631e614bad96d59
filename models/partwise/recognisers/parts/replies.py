"""Puts found objects, and the evidence that they were built from, into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Bools, Floats, to_xy
from partwise.data.dataset import ObjectClass
from partwise.geometry.groups import Hypotheses
from partwise.geometry.pose import solve_pose
from partwise.recognisers.parts.detector import ClassDetector, Instances
from partwise.recognisers.parts.search import Evidence
from partwise.recognisers.raw import NONE, RawDetections, RawGroups, RawHypotheses, RawObjects
from partwise.results import Pose3D

_GROUPS_AN_OBJECT = 12
# Evidence that joined no object is listed if it is this strong, up to this many of a class.
_LOOSE_CONFIDENCE, _MOST_LOOSE = 0.2, 24
_TRUSTED_POSE = 0.05  # of the object's size: with more reprojection error, a pose moves no part


@dataclass(frozen=True, eq=False)
class Findings:
    """All that one class's detector has to say of a photo."""

    detector: ClassDetector
    evidence: list[Evidence]
    objects: Instances
    boxes: Floats  # (N, 4), within the photo


def as_raw(
    classes: Sequence[ObjectClass],
    findings: Sequence[Findings],
    width: int,
    height: int,
    camera: tuple[float, ...] | None = None,
) -> RawDetections:
    """The objects of all findings, in their order, and the evidence that is worth listing."""
    batches = [
        RawDetections(
            classes, width, height, _objects(each, index, camera), *_evidence(each, index)
        )
        for each in findings
        for index in [classes.index(each.detector.object_class)]
    ]
    return RawDetections.join(batches or [RawDetections(classes, width, height)])


def _objects(findings: Findings, class_index: int, camera: tuple[float, ...] | None) -> RawObjects:
    detector, objects, count = findings.detector, findings.objects, len(findings.boxes)
    poses, poses_3d = detector.shape.poses(objects.landmarks), np.full(count, None)
    parts_xy = to_xy(objects.landmarks[:, : detector.shape.labelled]).astype(np.float64)
    if camera and detector.object_class.parts_xyz_mm:
        for row, size_px in enumerate(poses[:, 3] * detector.shape.size_px):
            spreads = objects.spreads[row]
            poses_3d[row], parts_xy[row] = _posed(detector, parts_xy[row], spreads, size_px, camera)
    return RawObjects(
        np.full(count, class_index),
        objects.scores,
        findings.boxes,
        poses,
        parts_xy,
        detector.part_calibration.probabilities(objects.part_scores),
        objects.part_scores >= detector.seen_score,
        np.full(count, np.nan),
        poses_3d,
    )


def _evidence(findings: Findings, class_index: int) -> tuple[RawHypotheses, RawGroups]:
    owners = list(range(len(findings.boxes)))
    groups = _listed_groups(findings, owners)
    joined = {(tile, member): NONE for tile, members, _, _ in groups for member in members}
    for tile, member, owner in _listed_parts(findings, owners):
        if joined.get((tile, member), NONE) == NONE:
            joined[tile, member] = owner
    starts = np.cumsum([0, *(len(each.hypotheses.scores) for each in findings.evidence)]).tolist()
    found = Hypotheses.join([each.hypotheses for each in findings.evidence])
    found = found[[starts[tile] + member for tile, member in joined]]
    rows = {key: row for row, key in enumerate(joined)}
    members = [[rows[tile, member] for member in own] for tile, own, _, _ in groups]
    return (
        RawHypotheses(
            np.full(len(joined), class_index),
            findings.detector.search.searched[found.parts],
            to_xy(found.points),
            found.scores,
            np.array(list(joined.values()), int),
        ),
        RawGroups(
            np.array(members, int).reshape(-1, 4),
            np.array([row[2] for row in groups]),
            np.array([row[3] for row in groups], int),
        ),
    )


def _posed(
    detector: ClassDetector,
    parts_xy: Floats,
    spreads: Floats,
    size_px: float,
    camera: tuple[float, ...],
) -> tuple[Pose3D | None, Floats]:
    """The pose in 3-D, and the parts where it puts them."""
    solved = solve_pose(np.array(detector.object_class.parts_xyz_mm), parts_xy, spreads, camera)
    if solved is None:
        return None, parts_xy
    pose, placed_xy = solved
    return pose, placed_xy if pose.reprojection_px < _TRUSTED_POSE * size_px else parts_xy


def _listed_groups(
    findings: Findings, owners: list[int]
) -> list[tuple[int, list[int], float, int]]:
    """Each object's best groups, and the best of the rest: tile, hypotheses, confidence, object."""
    listed: list[tuple[int, list[int], float, int]] = []
    free = [np.ones(len(each.groups), bool) for each in findings.evidence]

    def take(tile: int, chosen: Bools, most: int, owner: int) -> None:
        evidence, rows = findings.evidence[tile], np.flatnonzero(chosen & free[tile])
        free[tile][rows] = False
        rows = rows[np.argsort(-evidence.confidences[rows])[:most]]
        pairs = zip(
            evidence.groups[rows].tolist(), evidence.confidences[rows].tolist(), strict=True
        )
        listed.extend((tile, members, confidence, owner) for members, confidence in pairs)

    for (tile, candidate), owner in zip(findings.objects.sources.tolist(), owners, strict=True):
        evidence = findings.evidence[tile]
        take(
            tile, evidence.support[candidate][evidence.groups].all(axis=1), _GROUPS_AN_OBJECT, owner
        )
    joined = len(listed)
    for tile, evidence in enumerate(findings.evidence):
        take(tile, evidence.confidences >= _LOOSE_CONFIDENCE, _MOST_LOOSE, NONE)
    return listed[:joined] + sorted(listed[joined:], key=lambda row: -row[2])[:_MOST_LOOSE]


def _listed_parts(findings: Findings, owners: list[int]) -> list[tuple[int, int, int]]:
    """Each object's hypotheses, and the best of all: tile, hypothesis and object."""
    listed: list[tuple[int, int, int]] = [
        (tile, member, owner)
        for (tile, candidate), owner in zip(findings.objects.sources.tolist(), owners, strict=True)
        for member in np.flatnonzero(findings.evidence[tile].support[candidate]).tolist()
    ]
    strong = sorted(
        (-score, tile, member)
        for tile, evidence in enumerate(findings.evidence)
        for member, score in enumerate(evidence.hypotheses.scores.tolist())
        if score >= _LOOSE_CONFIDENCE
    )
    return listed + [
        (tile, member, NONE) for _, tile, member in strong[: len(listed) + _MOST_LOOSE]
    ]
