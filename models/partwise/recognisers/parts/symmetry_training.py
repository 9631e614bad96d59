"""Decides whether a class looks the same after a part of a turn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from partwise.arrays import to_xy
from partwise.data.images import open_photo
from partwise.errors import OptionError
from partwise.geometry.frames import Frames
from partwise.geometry.shapes import ShapeModel
from partwise.geometry.symmetry import nearest_namings, turn_of
from partwise.recognisers.framework.canvas import Canvas, middle
from partwise.recognisers.parts.class_data import ClassData
from partwise.recognisers.parts.detector import Findings
from partwise.recognisers.parts.part_calibration import Trials, scene_trials
from partwise.recognisers.parts.scenes import Scene
from partwise.recognisers.parts.second_look import crop_frames
from partwise.recognisers.parts.template import Template

_OBJECT_PX, _SIDE, _MARGIN_PX, _BLUR_PX = 48, 72, 6, 1.2  # of the crops that are compared
_MARGIN_DEG = 4
_MOST_SCENES = 12
_ALIKE = 0.9  # the median correlation of an object with itself, turned
_SAME_EDGES = 0.99  # of those that fit an object must fit it turned; a keyway has more of its own
_CONFUSED = 0.25  # the share of held-out objects whose parts were named as if it were turned


def check_symmetry(all_data: Sequence[ClassData], order: int) -> None:
    """Raise `OptionError` if a declared symmetry fits no class."""
    if order > 1 and not any(_turn(data.shape, order) for data in all_data):
        raise OptionError(
            f"Option 'symmetry' is {order}, but no class has parts that fall on each other after "
            f"1/{order} of a turn. Label all {order} like corners or holes, clockwise from any one."
        )


def find_symmetry(
    data: ClassData, findings: Mapping[Scene, Findings], declared: int
) -> tuple[int, ...] | None:
    """The class's `turn_idx`, if it has one.

    Unless its order is `declared`, the parts, the pixels and the held-out answers must all agree:
    any two parts fall on each other, and a head that is often taken for a tail is an error.
    """
    if declared:
        return _turn(data.shape, declared) if declared > 1 else None
    for order in range(data.shape.labelled, 1, -1):
        if (
            (turn_idx := _turn(data.shape, order))
            and _confused_share(data, findings, turn_idx) >= _CONFUSED
            and _likeness(data, list(findings)[:_MOST_SCENES], order) >= _ALIKE
        ):
            return turn_idx
    return None


def symmetry_of_edges(data: ClassData, template: Template) -> tuple[int, ...] | None:
    """The `turn_idx` under which a rigid class's edges all fall on each other, if there is one.

    This serves where too few photos were held out to show whether it is taken for its turned self.
    """
    shape, own = data.shape, data.landmarks[:1]
    zoom = template.object_px / abs(data.examples.axes[0])
    canvas = Canvas(open_photo(data.sources[0][0]), zoom)
    [support] = template(canvas, shape, own).support
    for order in range(shape.labelled, 1, -1):
        if turn_idx := _turn(shape, order):
            turned = shape.frames(own[:, turn_idx]).to_photo(shape.mean[None])
            if template(canvas, shape, turned).support[0] >= _SAME_EDGES * support:
                return turn_idx
    return None


def as_symmetric(data: ClassData, turn_idx: tuple[int, ...]) -> ClassData:
    """The class with each example's parts named so that it leans least.

    Like parts can then be told apart by where they lie, and only those few angles need learning.
    """
    shape, own = replace(data.shape, turn_idx=turn_idx), data.examples
    order, parts = len(shape.namings), slice(shape.labelled)
    leans = np.angle(np.where(own.mirrored, own.axes.conj(), own.axes))
    steps = np.rint(-leans * order / (2 * np.pi)).astype(int) % order
    turns, named = np.exp(2j * np.pi * steps / order), shape.namings[steps]
    centre, shapes, visibility = shape.mean[parts].mean(), own.shapes.copy(), own.visibility.copy()
    shapes[:, parts] = centre + (np.take_along_axis(shapes, named, 1) - centre) / turns[:, None]
    visibility[:, parts] = np.take_along_axis(visibility, named, 1)
    examples = replace(
        own,
        centres=own.frames.to_photo(centre * (1 - turns[:, None]))[:, 0],
        axes=own.axes * np.where(own.mirrored, turns.conj(), turns),
        shapes=shapes,
        visibility=visibility,
    )
    return replace(
        data,
        object_class=replace(data.object_class, turn_idx=turn_idx),
        shape=replace(shape, any_angle=False, tilt_deg=180 / order + _MARGIN_DEG),
        examples=examples,
    )


def _turn(shape: ShapeModel, order: int) -> tuple[int, ...] | None:
    return turn_of(shape.mean[: shape.labelled], order) if shape.aligned else None


def _confused_share(
    data: ClassData, findings: Mapping[Scene, Findings], turn_idx: tuple[int, ...]
) -> float:
    if not findings:
        return 0
    trials = Trials.join([scene_trials(data, *pair) for pair in findings.items()])
    wanted = data.landmarks[trials.examples, : len(turn_idx)]
    orders = nearest_namings(turn_idx, trials.parts, wanted, trials.visibility > 0)
    return (orders != np.arange(len(turn_idx))).any(axis=1).sum() / max(len(orders), 1)


def _likeness(data: ClassData, scenes: Sequence[Scene], order: int) -> float:
    centre = data.shape.mean[: data.shape.labelled].mean()
    corners = middle(_SIDE) + _OBJECT_PX * (data.shape.mean - centre)
    hull, body = cv2.convexHull(to_xy(corners).astype(np.int32)), np.zeros((_SIDE,) * 2, np.uint8)
    cv2.fillConvexPoly(body, hull, 1)
    cv2.polylines(body, [hull], True, 1, 2 * _MARGIN_PX)
    likenesses = []
    for scene in scenes:
        for label in scene.photo.labels[:_MOST_SCENES]:
            if (example := data.example_of.get(label)) is not None:
                own = data.examples.frames[[example, example]]
                axes = own.axes * np.exp([0, 2j * np.pi / order])
                frames = Frames(own.to_photo(np.array([[centre]]))[:, 0], axes, own.mirrored)
                first, second = (
                    cv2.GaussianBlur(crop, (0, 0), _BLUR_PX)[body > 0].mean(axis=1)
                    for crop in crop_frames(scene.canvas, frames, _OBJECT_PX, _SIDE)
                )
                first, second = first - first.mean(), second - second.mean()
                likenesses.append(2 * first @ second / (first @ first + second @ second + 1))
    return float(np.median(likenesses or [0]))
