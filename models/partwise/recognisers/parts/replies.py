"""Puts found objects, and the evidence that they were built from, into a reply."""

from dataclasses import dataclass

import numpy as np

from partwise.arrays import Bools, Floats, to_xy
from partwise.geometry.pose import solve_pose
from partwise.recognisers.parts.detector import ClassDetector, Instances
from partwise.recognisers.parts.search import Evidence
from partwise.results import (
    Box,
    Detections,
    FoundGroup,
    FoundObject,
    FoundPart,
    PlacedPart,
    Pose,
    Pose3D,
)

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


def reply(
    findings: list[Findings], width: int, height: int, camera: tuple[float, ...] | None
) -> Detections:
    """Number the objects, groups and parts of all classes, each best first."""
    ranked = sorted(
        (-score, place, index)
        for place, each in enumerate(findings)
        for index, score in enumerate(each.objects.scores.tolist())
    )
    ids = {(place, index): number for number, (_, place, index) in enumerate(ranked)}
    objects = [_object(ids[p, i], findings[p], i, camera) for _, p, i in ranked]

    # Rows are led by minus their confidence. A part's key is its class, tile and hypothesis.
    groups: list[tuple[float, int, list[tuple[int, int, int]], int | None]] = []
    parts: dict[tuple[int, int, int], int | None] = {}
    for place, each in enumerate(findings):
        owners = [ids[place, index] for index in range(len(each.boxes))]
        for tile, members, confidence, owner in _listed_groups(each, owners):
            keys = [(place, tile, member) for member in dict.fromkeys(members)]
            groups.append((-confidence, place, keys, owner))
            parts.update((key, None) for key in keys if key not in parts)
        for tile, member, owner in _listed_parts(each, owners):
            if parts.get((place, tile, member)) is None:
                parts[place, tile, member] = owner

    order = sorted(parts, key=lambda k: -findings[k[0]].evidence[k[1]].hypotheses.scores[k[2]])
    part_ids = {key: number for number, key in enumerate(order)}
    return Detections(
        width,
        height,
        tuple(objects),
        tuple(
            FoundGroup(
                n,
                findings[p].detector.object_class.name,
                tuple(map(part_ids.__getitem__, k)),
                -c,
                o,
            )
            for n, (c, p, k, o) in enumerate(sorted(groups, key=lambda row: row[0]))
        ),
        tuple(_part(part_ids[key], findings[key[0]], *key[1:], parts[key]) for key in order),
    )


def landmark_name(detector: ClassDetector, landmark: int) -> str:
    own = landmark - detector.shape.labelled
    if own < 0:
        return detector.object_class.parts[landmark]
    name = f"learned_{own}"
    while name in detector.object_class.parts:
        name = f"_{name}"
    return name


def _object(
    number: int, findings: Findings, index: int, camera: tuple[float, ...] | None
) -> FoundObject:
    detector, objects = findings.detector, findings.objects
    pose = Pose(*detector.shape.poses(objects.landmarks[index, None])[0].tolist())
    parts_xy: Floats = to_xy(objects.landmarks[index, : detector.shape.labelled]).astype(np.float64)
    scores, pose_3d = objects.part_scores[index], None
    if camera and detector.object_class.parts_xyz_mm:
        size_px = pose.scale * detector.shape.size_px
        pose_3d, parts_xy = _posed(detector, parts_xy, objects.spreads[index], size_px, camera)
    parts = tuple(
        PlacedPart(name, x, y, detector.part_calibration.probability(s), s >= detector.seen_score)
        for name, (x, y), s in zip(
            detector.object_class.parts, parts_xy.tolist(), scores.tolist(), strict=True
        )
    )
    box, score = Box(*findings.boxes[index].tolist()), float(objects.scores[index])
    return FoundObject(number, detector.object_class.name, score, box, pose, parts, pose_3d)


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
) -> list[tuple[int, list[int], float, int | None]]:
    """Each object's best groups, and the best of the rest: tile, hypotheses, confidence, object."""
    listed: list[tuple[int, list[int], float, int | None]] = []
    free = [np.ones(len(each.groups), bool) for each in findings.evidence]

    def take(tile: int, chosen: Bools, most: int, owner: int | None) -> None:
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
        take(tile, evidence.confidences >= _LOOSE_CONFIDENCE, _MOST_LOOSE, None)
    return listed[:joined] + sorted(listed[joined:], key=lambda row: -row[2])[:_MOST_LOOSE]


def _listed_parts(findings: Findings, owners: list[int]) -> list[tuple[int, int, int | None]]:
    """Each object's hypotheses, and the best of all: tile, hypothesis and object."""
    listed: list[tuple[int, int, int | None]] = [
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
        (tile, member, None) for _, tile, member in strong[: len(listed) + _MOST_LOOSE]
    ]


def _part(number: int, findings: Findings, tile: int, member: int, owner: int | None) -> FoundPart:
    detector, found = findings.detector, findings.evidence[tile].hypotheses
    landmark, point = (
        int(detector.search.searched[found.parts[member]]),
        complex(found.points[member]),
    )
    name, score = landmark_name(detector, landmark), float(found.scores[member])
    learned = landmark >= detector.shape.labelled
    return FoundPart(
        number, detector.object_class.name, name, point.real, point.imag, score, owner, learned
    )
