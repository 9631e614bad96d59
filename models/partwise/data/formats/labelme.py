"""LabelMe and X-AnyLabeling JSON: one file a photo."""

import base64
import json
import math
from functools import partial
from typing import Any

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.files import File, stem_of
from partwise.data.formats.shapes import Drawing, Figure, Point, box_outline
from partwise.data.formats.sheet import Entry, Sheet
from partwise.data.formats.values import flag, name_of, numbers, path_of, reading, size_of
from partwise.data.notes import Notes

_OUTLINES = ("rectangle", "polygon", "mask", "rotation", "oriented_rectangle", "circle")


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document and "imagePath" in document


def read(document: dict[str, Any], file: File, notes: Notes) -> Sheet:
    drawing = Drawing(file.name, notes)
    pieces: dict[tuple[str, str], Figure] = {}
    for index, shape in enumerate(document["shapes"], 1):
        with reading(f"shape {index}"):
            _read_shape(shape, drawing, pieces)
    entry = Entry(
        (path_of(document["imagePath"] or stem_of(file.name)), stem_of(file.name)),
        size=size_of(document.get("imageWidth"), document.get("imageHeight")),
        embedded=partial(_embedded_photo, file) if document.get("imageData") else None,
    )
    return Sheet(file.name, [drawing.fill(entry)], named_after_photo=True)


def _read_shape(
    shape: dict[str, Any], drawing: Drawing, pieces: dict[tuple[str, str], Figure]
) -> None:
    kind = name_of(shape.get("shape_type") or "polygon").lower()
    if kind != "point" and kind not in _OUTLINES:
        drawing.pass_over(kind)
        return
    name = name_of(shape["label"])
    first, *rest = (numbers(point, 2, "a point") for point in shape["points"])
    group = None if shape.get("group_id") in (None, "") else name_of(shape["group_id"])
    flags = {key.lower() for key, value in (shape.get("flags") or {}).items() if flag(value)}
    difficult = flag(shape.get("difficult")) or "difficult" in flags
    if kind == "point":
        hidden = difficult or flags & {"occluded", "hidden"}
        visibility = Visibility.HIDDEN if hidden else Visibility.VISIBLE
        drawing.points.append(Point(name, first[0], first[1], visibility, group))
        return
    outline = np.array([first, *rest])
    if kind == "circle":
        (x, y), radius = first, math.dist(first, rest[0])
        outline = box_outline(x - radius, y - radius, x + radius, y + radius)
    figure = Figure(name, outline, group=group, ignored=difficult)
    # An object that something cuts in two is drawn as polygons with one name and group.
    whole = pieces.setdefault((name, group), figure) if group and kind == "polygon" else figure
    if whole is figure:
        drawing.outlines.append(figure)
    elif whole.outline_xy is not None:
        whole.outline_xy = np.vstack([whole.outline_xy, outline])


def _embedded_photo(file: File) -> bytes:
    with reading(f"'{file.name}', imageData"):
        return base64.b64decode(json.loads(file.read())["imageData"])
