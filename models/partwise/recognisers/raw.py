"""What a recogniser finds in one photo: arrays with raw scores, in the photo's pixels.

Rows may come in any order. `replies.py` sorts, numbers and calibrates them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from partwise.arrays import NONE, Bools, Floats, Ints, Rows
from partwise.data.dataset import Label, ObjectClass
from partwise.evaluation.metrics import match_boxes
from partwise.results import Neighbour

PATCH = -1  # in place of a landmark: a piece of the object that is no particular part


@dataclass(frozen=True, eq=False)
class RawObjects(Rows):
    """N objects. K is the most parts that any of their classes has; the rest is padding."""

    classes: Ints  # (N,)
    scores: Floats  # (N,) comparable between classes
    boxes_xywh: Floats  # (N, 4)
    poses: Floats  # (N, 4) x, y, angle in degrees and scale
    parts_xy: Floats  # (N, K, 2)
    part_confidences: Floats  # (N, K) probabilities: each class calibrates its own parts
    parts_seen: Bools  # (N, K)
    visible_shares: Floats  # (N,) in 0..1, or NaN where the recogniser can't tell
    poses_3d: NDArray[np.object_]  # (N,) each a Pose3D or None

    @classmethod
    def of_boxes(cls, classes: Ints, scores: Floats, boxes_xywh: Floats, poses: Floats) -> Self:
        """Objects that have no parts."""
        count = len(scores)
        parts = np.zeros((count, 0, 2)), np.zeros((count, 0)), np.zeros((count, 0), bool)
        unknown = np.full(count, np.nan), np.full(count, None)
        return cls(classes, scores, boxes_xywh, poses, *parts, *unknown)


@dataclass(frozen=True, eq=False)
class RawHypotheses(Rows):
    """P part hypotheses."""

    classes: Ints  # (P,)
    landmarks: Ints  # (P,) which one each may be, as `landmark_name` counts them
    points_xy: Floats  # (P, 2)
    scores: Floats  # (P,) in 0..1
    objects: Ints  # (P,) the row of the object that each joined, or NONE


@dataclass(frozen=True, eq=False)
class RawGroups(Rows):
    """G accepted groups. A group's class is that of its members."""

    members: Ints  # (G, M) rows of the hypotheses; a smaller group repeats one, or pads with NONE
    scores: Floats  # (G,) in 0..1
    objects: Ints  # (G,) the row of the object that each joined, or NONE


_EMPTY: Any = np.zeros(0, int)
_NO_OBJECTS = RawObjects.of_boxes(_EMPTY, _EMPTY, np.zeros((0, 4)), np.zeros((0, 4)))
NO_HYPOTHESES = RawHypotheses(_EMPTY, _EMPTY, np.zeros((0, 2)), _EMPTY, _EMPTY)
NO_GROUPS = RawGroups(np.zeros((0, 0), int), _EMPTY, _EMPTY)


@dataclass(frozen=True, eq=False)
class RawDetections:
    """The objects in one photo, and the evidence that they were built from."""

    classes: Sequence[ObjectClass]  # that the rows' `classes` index
    width: int
    height: int
    objects: RawObjects = _NO_OBJECTS
    hypotheses: RawHypotheses = NO_HYPOTHESES
    groups: RawGroups = NO_GROUPS
    truncated: bool = False  # a cap on the work may have left out objects of `Query.min_score`
    neighbours: tuple[Neighbour, ...] = ()  # the training photos nearest to this one, if known

    def match(self, labels: Sequence[Label]) -> Ints:
        """(N,) for each row of the objects, the index of its label, or FALSE or IGNORED."""
        order = np.argsort(-self.objects.scores, kind="stable")
        names = [self.classes[index].name for index in self.objects.classes[order].tolist()]
        return match_boxes(labels, names, self.objects.boxes_xywh[order])[np.argsort(order)]

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """One or more results for the same photo and `classes`, such as one for each class."""
        if len(batches) == 1:
            return batches[0]
        hypotheses, groups, first_object, first_hypothesis = [], [], 0, 0
        for each in batches:
            objects = _shifted(each.hypotheses.objects, first_object)
            hypotheses.append(replace(each.hypotheses, objects=objects))
            members = _shifted(each.groups.members, first_hypothesis)
            objects = _shifted(each.groups.objects, first_object)
            groups.append(replace(each.groups, members=members, objects=objects))
            first_object += len(each.objects.scores)
            first_hypothesis += len(each.hypotheses.scores)
        return replace(
            batches[0],
            objects=RawObjects(*_padded_columns([each.objects for each in batches])),
            hypotheses=RawHypotheses.join(hypotheses),
            groups=RawGroups(*_padded_columns(groups)),
            truncated=any(each.truncated for each in batches),
        )


def landmark_name(object_class: ObjectClass, landmark: int) -> str:
    """Landmarks are the class's parts, followed by those that the model added itself."""
    if landmark == PATCH:
        return "patch"
    if landmark < len(object_class.parts):
        return object_class.parts[landmark]
    name = f"learned_{landmark - len(object_class.parts)}"
    while name in object_class.parts:
        name = f"_{name}"
    return name


def _shifted(indices: Ints, offset: int) -> Ints:
    return np.where(indices == NONE, NONE, indices + offset)


def _padded_columns(batches: Sequence[Rows]) -> list[Any]:
    """The batches' arrays joined field by field, with their second axes padded by NONE."""
    joined = []
    for arrays in zip(*(vars(batch).values() for batch in batches), strict=True):
        shape = max(array.shape[1:] for array in arrays)
        padded = [array if array.shape[1:] == shape else _padded(array, shape) for array in arrays]
        joined.append(np.concatenate(padded))
    return joined


def _padded(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    padded = np.full((len(array), *shape), NONE, array.dtype)
    padded[:, : array.shape[1]] = array
    return padded
