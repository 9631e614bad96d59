"""LabelMe and X-AnyLabeling JSON: one file a photo."""

import base64
import json
import math
from functools import partial
from typing import Any

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.files import File, stem_of
from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint, box_outline
from partwise.data.importing.records import LabelFile, names_of_own_photo
from partwise.data.importing.values import flag, keyword_of, name_of, numbers, reading, record_of
from partwise.data.warning_log import WarningLog

_BOXES = ("rectangle", "rotation", "oriented_rectangle")
_OUTLINES = (*_BOXES, "polygon", "mask", "circle")


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document and "imagePath" in document


def read(document: dict[str, Any], file: File, log: WarningLog) -> LabelFile:
    shapes = ImageShapes(file.name, log)
    pieces: dict[tuple[str, str], Instance] = {}
    for index, shape in enumerate(document["shapes"], 1):
        with reading(f"shape {index}"):
            _read_shape(shape, shapes, pieces)
    path = document["imagePath"] or stem_of(file.name)
    record = record_of(path, document.get("imageWidth"), document.get("imageHeight"))
    record.names = names_of_own_photo(file.name, record.names[0])
    record.embedded = partial(_embedded_photo, file) if document.get("imageData") else None
    return LabelFile(file.name, [shapes.fill(record)], named_after_photo=True)


def _read_shape(
    shape: dict[str, Any], shapes: ImageShapes, pieces: dict[tuple[str, str], Instance]
) -> None:
    shape_type = keyword_of(shape.get("shape_type") or "polygon")
    if shape_type != "point" and shape_type not in _OUTLINES:
        shapes.skip(shape_type)
        return
    name = name_of(shape["label"])
    first, *rest = (numbers(point, 2, "a point") for point in shape["points"])
    group = None if shape.get("group_id") in (None, "") else name_of(shape["group_id"])
    flags = {key.lower() for key, value in (shape.get("flags") or {}).items() if flag(value)}
    difficult = flag(shape.get("difficult")) or "difficult" in flags
    if shape_type == "point":
        hidden = difficult or flags & {"occluded", "hidden"}
        visibility = Visibility.HIDDEN if hidden else Visibility.VISIBLE
        shapes.points.append(Keypoint(name, first[0], first[1], visibility, group))
        return
    outline = np.array([first, *rest])
    if shape_type == "circle":
        (x, y), radius = first, math.dist(first, rest[0])
        outline = box_outline(x - radius, y - radius, x + radius, y + radius)
    instance = Instance(name, outline, group=group, ignored=difficult)
    instance.is_box = shape_type in _BOXES
    # An object that something cuts in two is drawn as polygons with one name and group.
    whole = (
        pieces.setdefault((name, group), instance)
        if group and shape_type == "polygon"
        else instance
    )
    if whole is instance:
        shapes.outlines.append(instance)
    elif whole.outline_xy is not None:
        whole.outline_xy = np.vstack([whole.outline_xy, outline])


def _embedded_photo(file: File) -> bytes:
    with reading(f"'{file.name}', imageData"):
        return base64.b64decode(json.loads(file.read())["imageData"])
