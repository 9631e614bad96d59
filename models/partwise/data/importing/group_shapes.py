"""Builds objects from the separate shapes of drawing tools: by their links, or else by position."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import Visibility
from partwise.data.importing.records import UNNAMED, Corners, ImageRecord, RawLabel, corners_of
from partwise.data.importing.validate_labels import check_object_count, check_part_count
from partwise.data.warning_log import WarningLog

_MARGIN = 0.1  # a part clicked just outside its box still belongs to it; a share of each side
# How far a box and a polygon's own box must overlap, as IoU, to be two outlines of one object.
_MIN_IOU_IF_RELATED, _MIN_IOU = 0.35, 0.7
_SHAPE_WORD = re.compile(r"b?box|rect(angle)?|outline|contour|mask|poly(gon)?|seg(mentation)?")


@dataclass(frozen=True, slots=True)
class Keypoint:
    name: str
    x: float
    y: float
    visibility: Visibility = Visibility.VISIBLE
    group: Hashable = None  # shapes with one group are of one object


@dataclass(eq=False, slots=True)
class Instance:
    """One object's shapes: an outline, keypoints, or both."""

    name: str | None
    outline_xy: Floats | None = None  # (N, 2): a polygon, or two corners of a box
    points: list[Keypoint] = field(default_factory=list)
    group: Hashable = None
    ignored: bool = False
    is_box: bool = False  # its outline was drawn as a rectangle
    individual: str | None = None


@dataclass
class ImageShapes:
    """The shapes on one photo. `place` names the file and the photo, for warnings."""

    place: str
    log: WarningLog
    outlines: list[Instance] = field(default_factory=list)
    skeletons: list[Instance] = field(default_factory=list)
    points: list[Keypoint] = field(default_factory=list)
    _lost_shapes: bool = False

    def skip(self, shape_type: str) -> None:
        self._leave_out(f"Shapes of the type '{shape_type[:40]}' are not used, and were left out")

    def fill(self, record: ImageRecord) -> ImageRecord:
        """Group the shapes into objects, and make them the labels of `record`."""
        check_object_count(max(len(self.outlines), len(self.skeletons)), self.place)
        self._merge_double_outlines()
        instances = list(self.outlines)
        boxes = np.array([_corners(instance) for instance in instances]).reshape(-1, 4)
        by_group: dict[Hashable, list[Instance]] = defaultdict(list)
        for instance in instances:
            by_group[instance.group].append(instance)
        for skeleton in self.skeletons:
            if not self._join(skeleton, by_group, boxes):
                instances.append(skeleton)
                by_group[skeleton.group].append(skeleton)
        linked = {point.group for point in self.points} - {None}
        for group, points in _by_group(self.points).items():
            loose = Instance(None, points=points, group=group)
            if group is None and self.outlines:
                # Someone who links an object's points to it means any other to be another's.
                free = [each for each in self.outlines if each.group not in linked]
                self._place_each(points, free, boxes)
            elif group is not None and len(by_group[group]) == 1:
                by_group[group][0].points += points
            elif group is not None and by_group[group]:
                self._place_each(points, by_group[group], boxes)
            elif group is None and (instances or 1 < len({p.name for p in points}) < len(points)):
                self._leave_out(_NO_OWNER, points)
            elif not self._join(loose, by_group, boxes):
                instances.append(loose)
        record.labels = [self._raw_label(instance) for instance in instances]
        # A photo whose every shape was left out shows something, so it mustn't teach as clutter.
        record.labelled &= bool(record.labels) or not self._lost_shapes
        return record

    def _merge_double_outlines(self) -> None:
        """Where one object has both a box and a polygon, keep the box."""
        boxes = [each for each in self.outlines if each.is_box]
        if len(boxes) in (0, len(self.outlines)):
            return
        boxes_xyxy = np.array([_corners(box) for box in boxes])
        unmerged = np.ones(len(boxes), bool)
        for polygon in [each for each in self.outlines if not each.is_box]:
            ious = _ious_within(boxes_xyxy, np.array(_corners(polygon))) * unmerged
            box = boxes[best := int(ious.argmax())]
            groups = {box.group, polygon.group}
            related = _are_related(box.name, polygon.name) or None not in groups
            # With unrelated names, only points that would be lost between the two justify it.
            alike = ious[best] >= _MIN_IOU and bool(self.points or self.skeletons)
            if len(groups - {None}) < 2 and (
                alike or (related and ious[best] >= _MIN_IOU_IF_RELATED)
            ):
                if box.name != polygon.name:
                    self.log.add(
                        "A box and another outline around one thing were read as one object",
                        f"'{box.name}' and '{polygon.name}'",
                    )
                if not _name_words(box.name) or _name_words(box.name) == _name_words(polygon.name):
                    box.name = min(box.name, polygon.name, key=_name_rank)
                box.group = polygon.group if box.group is None else box.group
                self.outlines.remove(polygon)
                unmerged[best] = False

    def _join(
        self, skeleton: Instance, by_group: dict[Hashable, list[Instance]], boxes: Floats
    ) -> bool:
        """Give the skeleton's points to the outline that they belong to, if there is one."""
        linked = by_group[skeleton.group] if skeleton.group is not None else []
        free = [f for f in linked or by_group[None] if f.outline_xy is not None and not f.points]
        if len(linked) != 1:
            free = [instance for instance in free if _may_be_one(instance, skeleton)]
            shown = [(p.x, p.y) for p in skeleton.points if p.visibility]
            free = self._containing(np.array(shown), free, boxes) if shown else []
        if len(free) == 1:
            free[0].points = list(skeleton.points)
            free[0].individual = free[0].individual or skeleton.individual
        return len(free) == 1

    def _place_each(self, points: list[Keypoint], instances: list[Instance], boxes: Floats) -> None:
        for point in points:
            owners = self._containing(np.array([(point.x, point.y)]), instances, boxes)
            if len(owners) == 1:
                owners[0].points.append(point)
            else:
                self._leave_out(_TWO_OWNERS if owners else _NO_OWNER, [point])

    def _containing(self, xy: Floats, instances: list[Instance], boxes: Floats) -> list[Instance]:
        """The `instances` that hold all the points `xy`, by the strictest test that any passes."""
        low, high = xy.min(axis=0), xy.max(axis=0)
        sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-9)
        beyond = (np.maximum(boxes[:, :2] - low, high - boxes[:, 2:]) / sides).max(axis=1)
        allowed = set(instances)
        near = [i for i in np.flatnonzero(beyond <= _MARGIN) if self.outlines[i] in allowed]
        inside = [self.outlines[index] for index in near if beyond[index] <= 0]
        if len(inside) > 1:
            return [each for each in inside if _encloses(each, xy.mean(axis=0))] or inside
        return inside or [self.outlines[index] for index in near]

    def _raw_label(self, instance: Instance) -> RawLabel:
        counts = Counter(point.name for point in instance.points)
        check_part_count(len(counts))
        points = instance.points
        if len(counts) > 1:  # points of one name are left to `interpret_parts`
            if unclear := [p for p in points if counts[p.name] > 1 or p.name == UNNAMED]:
                self._leave_out(
                    "Parts that an object has twice, or with no name, were left out", unclear
                )
            points = [p for p in points if counts[p.name] == 1 and p.name != UNNAMED]
        return RawLabel(
            instance.name,
            None if instance.outline_xy is None else corners_of(instance.outline_xy),
            tuple(sys.intern(point.name) for point in points),
            np.array([(p.x, p.y, p.visibility) for p in points], dtype=float).reshape(-1, 3),
            instance.ignored,
            instance.outline_xy,
            instance.individual,
        )

    def _leave_out(self, message: str, points: list[Keypoint] | None = None) -> None:
        self._lost_shapes = True
        for subject in [f"'{p.name}' in {self.place}" for p in points or ()] or [self.place]:
            self.log.add(message, subject)


_NO_OWNER = "Points that belong to no object were left out; link or group them with one"
_TWO_OWNERS = "Points that lie in several objects were left out; link or group them with one"


def box_outline(left: float, top: float, right: float, bottom: float) -> Floats:
    return np.array([(left, top), (right, bottom)])


def turned_outline(
    box: Corners, angle_deg: float, pivot_xy: tuple[float, float] | None = None, oval: bool = False
) -> Floats:
    """The outline of a box, or of the ellipse inside it, turned clockwise about `pivot_xy`.

    The pivot is the centre unless it is given.
    """
    left, top, right, bottom = box
    unit = (
        np.exp(2j * np.pi * np.arange(64) / 64)
        if oval
        else np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    )
    x = (left + right + unit.real * (right - left)) / 2
    y = (top + bottom + unit.imag * (bottom - top)) / 2
    pivot = complex(*(pivot_xy or ((left + right) / 2, (top + bottom) / 2)))
    turned = pivot + (x + 1j * y - pivot) * np.exp(1j * np.radians(angle_deg))
    return np.stack([turned.real, turned.imag], axis=1)


def _by_group(points: list[Keypoint]) -> dict[Hashable, list[Keypoint]]:
    """Points by group, those with none last, so that links are followed before positions."""
    groups = defaultdict(list)
    for point in sorted(points, key=lambda point: point.group is None):
        groups[point.group].append(point)
    return groups


def _corners(instance: Instance) -> Corners:
    assert instance.outline_xy is not None
    return corners_of(instance.outline_xy)


def _ious_within(boxes_xyxy: Floats, inner_xyxy: Floats) -> Floats:
    """The IoU of `inner_xyxy` with each of the (N, 4) boxes, or 0 where it juts out of one."""
    sides = np.maximum(boxes_xyxy[:, 2:] - boxes_xyxy[:, :2], 1e-9)
    low, high = (
        np.maximum(boxes_xyxy[:, :2], inner_xyxy[:2]),
        np.minimum(boxes_xyxy[:, 2:], inner_xyxy[2:]),
    )
    shared, inner = np.maximum(high - low, 0).prod(axis=1), np.prod(inner_xyxy[2:] - inner_xyxy[:2])
    return shared / (sides.prod(axis=1) + inner - shared) * (shared >= (1 - 2 * _MARGIN) * inner)


def _name_words(name: str | None) -> list[str]:
    """The words of a name that say what a thing is: "pen" of "pen_outline"."""
    words = re.findall(r"[^\W_]+", (name or "").casefold())
    return [word for word in words if not _SHAPE_WORD.fullmatch(word)]


def _name_rank(name: str | None) -> tuple[bool, bool, int]:
    return name is None, not _name_words(name), len(name or "")


def _are_related(name: str | None, other: str | None) -> bool:
    words = _name_words(name), _name_words(other)
    return words[0] == words[1] or not all(words)


def _may_be_one(outline: Instance, skeleton: Instance) -> bool:
    """A box "pen" may go with a skeleton "pen", "pen_skeleton" or one with no name."""
    return skeleton.name is None or str(outline.name).casefold() in skeleton.name.casefold()


def _encloses(instance: Instance, point_xy: Floats) -> bool:
    """The even-odd rule, for a point that is known to be in the outline's box."""
    if instance.outline_xy is None or len(instance.outline_xy) < 3:
        return True
    start = instance.outline_xy - point_xy
    end = np.roll(start, -1, axis=0)
    crosses = (start[:, 1] > 0) != (end[:, 1] > 0)
    turn = start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0]
    return bool((crosses & ((turn > 0) == (end[:, 1] > 0))).sum() % 2)
