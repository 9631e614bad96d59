"""Turns a class's turned boxes into four parts to learn from.

A box doesn't say which end is which. The pixels do, so all objects' corners are named alike, and
the second look sees each the same way up.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, Points, to_xy
from partwise.data.dataset import Label, ObjectClass, Photo, Visibility
from partwise.data.images import open_photo
from partwise.geometry.edges import gradient, smoothed
from partwise.geometry.frames import Frames
from partwise.geometry.symmetry import namings, turn_of
from partwise.options import TrainOptions
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.parts.second_look import crop_frames
from partwise.turned_box import CORNERS, TurnedBox

_HALF_TURN, _MIRRORED = (2, 3, 0, 1), (1, 0, 3, 2)
_OBJECT_PX, _SIDE, _CELLS = 48, 52, 12  # objects are compared as so many cells each way
_STARTS, _ROUNDS = 8, 4


def has_turned_boxes(cls: ObjectClass, photos: Sequence[Photo]) -> bool:
    """Whether the class has no parts, and most of its labels have turned boxes."""
    turned = [label.turned_box is not None for _, label in _examples(cls, photos)]
    return not cls.parts and 2 * sum(turned) > len(turned)


def with_corners(
    cls: ObjectClass, photos: Sequence[Photo], options: TrainOptions
) -> tuple[ObjectClass, tuple[Photo, ...]]:
    """The class and the photos, with the corners of the turned boxes as its parts."""
    boxes = {
        label: label.turned_box.lengthwise()
        for _, label in _examples(cls, photos)
        if label.turned_box
    }
    breadth = float(np.median([box.height / box.width for box in boxes.values()]))
    turn_idx = turn_of(TurnedBox(0, 0, 1, breadth, 0).corners, 4) or _HALF_TURN
    orders = namings(turn_idx, len(CORNERS))
    if options.angles == "labelled":
        steps = _least_leaning(list(boxes.values()), len(orders))
    else:
        steps = _alike(np.concatenate([_looks(photo, boxes, len(orders)) for photo in photos]))
    corners = {x: box.corners[orders[n]] for (x, box), n in zip(boxes.items(), steps, strict=True)}

    def converted(photo: Photo) -> Photo:
        labels = (
            _cornered(label, corners.get(label), photo) if label.class_name == cls.name else label
            for label in photo.labels
        )
        return replace(photo, labels=tuple(labels))

    flip_idx = _MIRRORED if options.mirror == "yes" else None
    cornered = replace(cls, parts=CORNERS, turn_idx=turn_idx, flip_idx=flip_idx)
    return cornered, tuple(map(converted, photos))


def _examples(cls: ObjectClass, photos: Sequence[Photo]) -> list[tuple[Photo, Label]]:
    pairs = ((photo, label) for photo in photos for label in photo.labels)
    return [(photo, x) for photo, x in pairs if x.class_name == cls.name and not x.ignored]


def _cornered(label: Label, corners: Points | None, photo: Photo) -> Label:
    if corners is None:
        return replace(label, parts_xy=np.zeros((4, 2)), visibility=np.zeros(4, np.int8))
    xy = to_xy(corners)
    inside = ((xy >= 0) & (xy <= (photo.width, photo.height))).all(axis=1)
    visibility = np.where(inside, Visibility.VISIBLE, Visibility.HIDDEN)
    return replace(label, parts_xy=xy, visibility=visibility)


def _least_leaning(boxes: Sequence[TurnedBox], order: int) -> Ints:
    """(N,) the steps of 1 / `order` of a turn that bring each box nearest to their mean angle."""
    angles = np.radians([box.angle_deg for box in boxes])
    mean = np.angle(np.exp(1j * order * angles).sum()) / order
    return np.rint((mean - angles) * order / (2 * np.pi)).astype(int) % order


def _looks(photo: Photo, boxes: dict[Label, TurnedBox], order: int) -> Floats:
    """(N, order, D) what each of a photo's boxes holds, under each naming of its corners."""
    own = [boxes[label] for label in photo.labels if label in boxes]
    looks = np.zeros((len(own), order, 4 * _CELLS**2), np.float32)
    if not own:
        return looks
    centres = np.array([complex(box.centre_x, box.centre_y) for box in own])
    axes = np.array([box.width * np.exp(1j * np.radians(box.angle_deg)) for box in own])
    canvas = Canvas(open_photo(photo), _OBJECT_PX / abs(axes).min())
    crops = crop_frames(canvas, Frames(centres, axes, np.zeros(len(own), bool)), _OBJECT_PX, _SIDE)
    for look, box, crop in zip(looks, own, crops, strict=True):
        margin = round(_OBJECT_PX * (1 - box.height / box.width) / 2)
        # Edges match whatever lies behind the object, and colours where it has few edges.
        maps = np.dstack([crop, abs(gradient(smoothed([crop])[0]))])[margin : _SIDE - margin]
        cells = cv2.resize(maps, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        cells = cells - cells.mean(axis=(0, 1))
        cells[..., :3] /= np.linalg.norm(cells[..., :3]) + 1
        cells[..., 3] /= np.linalg.norm(cells[..., 3]) + 1
        look[:] = [np.rot90(cells, step * 4 // order).ravel() for step in range(order)]
    return looks


def _alike(looks: Floats) -> Ints:
    """(N,) a naming for each object, such that their (N, order, D) looks agree most."""
    rows, best, most = np.arange(len(looks)), np.zeros(len(looks), int), -1.0
    for mean in looks[:: len(looks) // _STARTS + 1, 0]:
        for _ in range(_ROUNDS):
            steps = (looks @ mean).argmax(axis=1)
            mean = looks[rows, steps].mean(axis=0)
        if mean @ mean > most:
            best, most = steps, float(mean @ mean)
    return best
