"""Brings an entry's coordinates, whatever they are measured in, to pixels of the upright photo."""

from typing import Literal

import numpy as np

from partwise.arrays import Floats
from partwise.data.cleaning import NO_BOX
from partwise.data.dataset import Label
from partwise.data.formats.sheet import Entry, corners_of
from partwise.data.images import Picture
from partwise.data.naming import Vocabulary
from partwise.data.notes import Notes
from partwise.data.orientation import swaps_sides, turn_points
from partwise.errors import LabelError

# Which pixels a label file's coordinates refer to, where EXIF turns a photo.
Coordinates = Literal["upright", "stored"]

Size = tuple[int, int]

_OVERSHOOT = 1.05  # labels still fit a size that they pass by this much
_HOW_TO_CHOOSE = (
    "Set the option 'coordinates' to 'upright' if the labels were drawn on the photo as a browser "
    "shows it, or to 'stored' if they were drawn on its stored pixels."
)


def place_labels(
    entry: Entry,
    picture: Picture,
    name: str,
    vocabulary: Vocabulary,
    coordinates: Coordinates | None,
    notes: Notes,
) -> list[Label]:
    """The entry's marks as labels on `picture`, not yet cleaned."""
    if not entry.marks:
        return []
    upright = picture.width, picture.height
    stored = upright[::-1] if swaps_sides(picture.orientation) else upright
    reading = coordinates or _choose_reading(entry, upright, stored, name, notes)
    frame = stored if reading == "stored" else upright
    scale = _scale(entry, frame, name, stored != upright, coordinates is not None, notes)

    def to_upright(written_xy: Floats) -> Floats:
        xy = written_xy * scale
        if entry.units == "pixels_y_up":
            xy[:, 1] = frame[1] - xy[:, 1]
        return turn_points(xy, picture.orientation, upright) if reading == "stored" else xy

    labels = []
    for mark in entry.marks:
        kind, places = vocabulary.place(mark)
        parts_xy, visibility = np.zeros((len(kind.parts), 2)), np.zeros(len(kind.parts), np.int8)
        parts_xy[places], visibility[places] = to_upright(mark.parts[:, :2]), mark.parts[:, 2]
        box = NO_BOX
        if mark.box_xyxy:
            left, top, right, bottom = corners_of(to_upright(np.reshape(mark.box_xyxy, (2, 2))))
            # Rounding takes off what going to corners and back has added.
            box = round(left, 6), round(top, 6), round(right - left, 6), round(bottom - top, 6)
        labels.append(Label(kind.name, box, parts_xy.round(6), visibility, mark.ignored))
    return labels


def _choose_reading(
    entry: Entry, upright: Size, stored: Size, name: str, notes: Notes
) -> Coordinates:
    """Tools that measure in fractions, and those that declare the upright size, apply EXIF."""
    if stored == upright or entry.units == "fractions":
        return "upright"
    if entry.size and not _same_shape(entry.size, stored):
        return "upright"
    width, height = entry.size or stored
    fits_stored, fits_upright = _fits(entry, (width, height)), _fits(entry, (height, width))
    if fits_stored and not fits_upright:
        notes.add("Labels fit only the stored pixels, and were turned upright with the photo", name)
        return "stored"
    if entry.size is None:
        notes.add(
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


def _fits(entry: Entry, size: Size) -> bool:
    extents = [mark.parts[mark.parts[:, 2] > 0, :2] for mark in entry.marks]
    extents += [np.reshape(mark.box_xyxy, (2, 2)) for mark in entry.marks if mark.box_xyxy]
    return bool((np.vstack(extents) <= np.multiply(size, _OVERSHOOT)).all())


def _same_shape(size: Size, other: Size) -> bool:
    """Whether one size is the other resized, to within a rounded pixel or so."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def _scale(
    entry: Entry, frame: Size, name: str, turned: bool, trusted: bool, notes: Notes
) -> tuple[float, float]:
    """Pixels of the photo for each unit of the entry, in x and y.

    `turned`: EXIF swaps the photo's sides. `trusted`: the user has said what the labels refer to.
    """
    if entry.units == "fractions":
        return frame
    size = entry.size or frame
    if (turned or trusted) and not _same_shape(size, frame) and _same_shape(size[::-1], frame):
        size = size[::-1]
    if max(abs(size[0] - frame[0]), abs(size[1] - frame[1])) <= 1:
        return 1, 1
    if _same_shape(size, frame):
        notes.add("Photos were resized after labelling, so their labels were scaled to match", name)
        return frame[0] / size[0], frame[1] / size[1]
    if not trusted:
        raise _other_size(entry, frame, name)
    return 1, 1


def _other_size(entry: Entry, frame: Size, name: str) -> LabelError:
    width, height = entry.size or frame
    return LabelError(
        f"'{name}' is {frame[0]}×{frame[1]}, but its labels declare {width}×{height}. "
        "Use the photo that was labelled, or, if only the declared size is wrong, set the option "
        "'coordinates' to 'upright'."
    )
