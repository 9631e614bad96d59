"""Converts a label file's coordinates, whatever their units, to pixels of the upright photo."""

from typing import Literal

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import Label
from partwise.data.images import Picture
from partwise.data.importing.records import ImageRecord
from partwise.data.importing.turn_boxes import outlined
from partwise.data.importing.unify_names import ClassIndex
from partwise.data.importing.validate_labels import NO_BOX
from partwise.data.orientation import swaps_sides, turn_points
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

# Which pixels a label file's coordinates refer to, where EXIF turns a photo.
Coordinates = Literal["upright", "stored"]

Size = tuple[int, int]

_OVERSHOOT = 1.05  # labels still fit a size that they pass by this much
# Labels that keep this near the origin, as a share of the photo's sides or in all, aren't pixels.
_TINY_CORNER, _TINY_CORNER_PX = 0.15, 5
_HOW_TO_CHOOSE = (
    "Set the option 'coordinates' to 'upright' if the labels were drawn on the photo as a browser "
    "shows it, or to 'stored' if they were drawn on its stored pixels."
)


def convert_labels(
    record: ImageRecord,
    picture: Picture,
    name: str,
    class_index: ClassIndex,
    coordinates: Coordinates | None,
    log: WarningLog,
) -> list[Label]:
    """The record's labels in pixels of the upright `picture`, not yet validated."""
    if not record.labels:
        return []
    upright = picture.width, picture.height
    stored = upright[::-1] if swaps_sides(picture.orientation) else upright
    drawn_on = coordinates or _choose_frame(record, upright, stored, name, log)
    frame = stored if drawn_on == "stored" else upright
    scale = _scale(record, frame, name, stored != upright, coordinates is not None, log)

    def to_upright(written_xy: Floats) -> Floats:
        xy = written_xy * scale
        if record.units == "pixels_y_up":
            xy[:, 1] = frame[1] - xy[:, 1]
        return turn_points(xy, picture.orientation, upright) if drawn_on == "stored" else xy

    labels = []
    for raw in record.labels:
        cls, places = class_index.place(raw)
        parts_xy, visibility = np.zeros((len(cls.parts), 2)), np.zeros(len(cls.parts), np.int8)
        parts_xy[places], visibility[places] = to_upright(raw.parts[:, :2]), raw.parts[:, 2]
        box = NO_BOX
        if raw.box_xyxy:
            xs, ys = to_upright(np.array(raw.box_xyxy).reshape(2, 2)).T.tolist()
            left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
            # Rounding takes off what going to corners and back has added.
            box = round(left, 6), round(top, 6), round(right - left, 6), round(bottom - top, 6)
        parts_xy = parts_xy.round(6)
        label = Label(cls.name, box, parts_xy, visibility, raw.ignored, individual=raw.individual)
        if raw.outline_xy is not None and len(raw.outline_xy) > 2 and not visibility.any():
            label = outlined(label, to_upright(raw.outline_xy))
        labels.append(label)
    return labels


def looks_calibrated(record: ImageRecord, picture: Picture, may_be_calibrated: bool) -> bool:
    """Whether numbers that should be pixels seem to be millimetres, or fractions of the photo.

    They do if they span a few pixels and have decimals. From a tool with a scale of its own, it is
    enough that they span a few pixels, or have decimals and keep to a corner.
    """
    size = record.size or (picture.width, picture.height)
    first = record.labels[0]
    start = first.box_xyxy or first.parts[:1, :2].ravel().tolist()
    if record.units == "fractions" or max(start, default=0) >= _TINY_CORNER * max(size):
        return False  # as nearly always, and without the work below
    xy = np.abs(_positions(record))
    if not len(xy) or (xy >= np.multiply(_TINY_CORNER, size)).any():
        return False
    signs = xy.max() < _TINY_CORNER_PX, (xy % 1).any()
    return any(signs) if may_be_calibrated else all(signs)


def _choose_frame(
    record: ImageRecord, upright: Size, stored: Size, name: str, log: WarningLog
) -> Coordinates:
    """Which pixels the labels refer to. Tools that measure in fractions apply EXIF."""
    if stored == upright or record.units == "fractions":
        return "upright"
    if record.size and not _same_shape(record.size, stored):
        return "upright"
    width, height = record.size or stored
    fits_stored, fits_upright = _fits(record, (width, height)), _fits(record, (height, width))
    if fits_stored and not fits_upright:
        log.add("Labels fit only the stored pixels, and were turned upright with the photo", name)
        return "stored"
    if record.size is None:
        log.add(
            "EXIF turns these photos, and their labels were taken to be upright; "
            "if they are off, set the option 'coordinates' to 'stored'",
            name,
        )
    elif fits_stored == fits_upright:
        raise LabelError(
            f"'{name}' is {upright[0]}×{upright[1]} once EXIF has turned it, but its labels "
            f"declare {width}×{height}, and could be meant either way. {_HOW_TO_CHOOSE}"
        )
    return "upright"


def _positions(record: ImageRecord) -> Floats:
    """(N, 2): every labelled part and corner of a box."""
    found = [raw.parts[raw.parts[:, 2] > 0, :2] for raw in record.labels]
    found += [np.reshape(raw.box_xyxy, (2, 2)) for raw in record.labels if raw.box_xyxy]
    return np.vstack(found)


def _fits(record: ImageRecord, size: Size) -> bool:
    return bool((_positions(record) <= np.multiply(size, _OVERSHOOT)).all())


def _same_shape(size: Size, other: Size) -> bool:
    """Whether one size is the other resized, to within a rounded pixel or so."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def _scale(
    record: ImageRecord, frame: Size, name: str, turned: bool, trusted: bool, log: WarningLog
) -> tuple[float, float]:
    """Pixels of the photo for each unit of the record, in x and y.

    `turned`: EXIF swaps the photo's sides. `trusted`: the user has said what the labels refer to.
    """
    if record.units == "fractions":
        return frame
    size = record.size or frame
    if (turned or trusted) and not _same_shape(size, frame) and _same_shape(size[::-1], frame):
        size = size[::-1]
    if max(abs(size[0] - frame[0]), abs(size[1] - frame[1])) <= 1:
        return 1, 1
    if _same_shape(size, frame):
        log.add("Photos were resized after labelling, so their labels were scaled to match", name)
        return frame[0] / size[0], frame[1] / size[1]
    if not trusted:
        width, height = record.size or frame
        raise LabelError(
            f"'{name}' is {frame[0]}×{frame[1]}, but its labels declare {width}×{height}. "
            "Use the photo that was labelled, or, if only the declared size is wrong, set the "
            "option 'coordinates' to 'upright'."
        )
    return 1, 1
