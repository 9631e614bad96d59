"""Gives turned boxes to the labels of a class that was drawn with them, or with polygons."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields, replace

import numpy as np

from partwise.arrays import Floats, Points, to_points
from partwise.data.dataset import Dataset, Label
from partwise.turned_box import TurnedBox

_TURNS = np.exp(-1j * np.radians(np.arange(0, 90, 1.5)))[:, None]
_AREA_SPREAD = 0.03  # a box that is this much larger than the least has 1/e of its say in the angle
_STEADY = 0.7  # the agreement of those angles, from 0 for a disc to nearly 1 for a rectangle
_LEAST_STEADY = 0.6  # of a class's outlines
_LEAST_TURNED = 0.25  # of its labels; fewer are slips of the hand, or another labeller's habit
_EXACT = 0.02  # of their span: four points this near to a rectangle's corners were drawn as one
_MOST_VERTICES = 2000


@dataclass(frozen=True, eq=False)
class OutlinedLabel(Label):
    """A label whose `turned_box` stands only if its class's outlines bear it out."""

    steady: bool = False  # a slightly different outline would give about the same box
    is_rectangle: bool = False


def outlined(label: Label, outline_xy: Floats) -> Label:
    """The label with the turned box of its (N, 2) outline, unless that is an upright box."""
    points = to_points(outline_xy[:: len(outline_xy) // _MOST_VERTICES + 1])
    if not np.isfinite(points).all():
        return label
    box, steady = _rectangle(points), True
    if is_rectangle := box is not None:
        if abs((box.angle_deg + 45) % 90 - 45) < 1e-3:
            return label
    else:
        box, steady = _least_box(points)
    if not box or not min(box.width, box.height) > 0:
        return label
    box = TurnedBox(*(round(value, 4) for value in astuple(box.lengthwise())))
    return OutlinedLabel(
        **vars(replace(label, turned_box=box)), steady=steady, is_rectangle=is_rectangle
    )


def settle_turned_boxes(dataset: Dataset) -> Dataset:
    """Keep the turned boxes of the classes whose outlines have a direction."""
    by_class = defaultdict(list)
    for photo in dataset.photos:
        for label in photo.labels:
            by_class[label.class_name].append(label)
    settled = {
        old: new
        for cls in dataset.classes
        for old, new in _settled(by_class[cls.name], wanted=not cls.parts).items()
    }
    photos = (
        replace(photo, labels=tuple(settled.get(label, label) for label in photo.labels))
        for photo in dataset.photos
    )
    return replace(dataset, photos=tuple(photos)) if settled else dataset


def _settled(labels: Sequence[Label], wanted: bool) -> dict[Label, Label]:
    """What becomes of those of one class's labels that change."""
    own = [label for label in labels if isinstance(label, OutlinedLabel)]
    wanted &= len(own) >= _LEAST_TURNED * len(labels)
    wanted &= sum(label.steady for label in own) >= _LEAST_STEADY * len(own)
    boxes: dict[Label, TurnedBox | None] = {x: x.turned_box if wanted else None for x in own}
    # Among turned rectangles, an upright one has the angle 0. Among polygons, it has none.
    if wanted and 2 * sum(label.is_rectangle for label in own) > len(own):
        usable = (label for label in labels if not label.ignored)
        boxes = {label: TurnedBox.of_box(label.box_xywh).lengthwise() for label in usable} | boxes
    names = [each.name for each in fields(Label)]
    return {
        label: replace(Label(**{name: getattr(label, name) for name in names}), turned_box=box)
        for label, box in boxes.items()
    }


def _rectangle(points: Points) -> TurnedBox | None:
    """The rectangle whose corners the points are, in either direction."""
    if len(points) == 5 and points[0] == points[4]:
        points = points[:4]
    for corners in (points, points[::-1]) if len(points) == 4 else ():
        box = TurnedBox.of_corners(corners)
        if abs(box.corners - corners).max() <= _EXACT * max(box.width, box.height):
            return box
    return None


def _least_box(points: Points) -> tuple[TurnedBox | None, bool]:
    """About the least rectangle around the points, and whether its angle is steady.

    The very least one jumps from flank to flank of a screw or a wedge, so this takes the mean angle
    of all that are nearly as small.
    """
    turned = points * _TURNS
    areas = np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)
    if not areas.min() > 0:
        return None, False
    weights = np.exp((1 - areas / areas.min()) / _AREA_SPREAD)
    mean = weights @ _TURNS[:, 0].conj() ** 4 / weights.sum()  # a quarter turn gives the same box
    turn = np.exp(0.25j * np.angle(mean))
    xs, ys = (points / turn).real, (points / turn).imag
    centre = turn * complex(xs.min() + xs.max(), ys.min() + ys.max()) / 2
    numbers = centre.real, centre.imag, np.ptp(xs), np.ptp(ys), np.angle(turn, deg=True)
    return TurnedBox(*map(float, numbers)), bool(abs(mean) >= _STEADY)
