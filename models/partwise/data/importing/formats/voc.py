"""Pascal VOC XML: one file a photo. A part's position is the centre of its box."""

import math
from xml.etree.ElementTree import Element

from partwise.arrays import Floats
from partwise.data.files import stem_of
from partwise.data.importing.group_shapes import (
    ImageShapes,
    Instance,
    Keypoint,
    box_outline,
    turned_outline,
)
from partwise.data.importing.records import Corners, LabelFile, names_of_own_photo
from partwise.data.importing.values import flag, name_of, number, reading, record_of
from partwise.data.warning_log import WarningLog


def read(root: Element, file: str, log: WarningLog) -> LabelFile:
    shapes = ImageShapes(file, log)
    for index, element in enumerate(root.iterfind("object"), 1):
        with reading(f"object {index}"):
            instance = Instance(name_of(_text(element, "name")), _outline(element))
            instance.ignored = flag(element.findtext("difficult"))
            for part in element.iterfind("part"):
                left, top, right, bottom = _box(part)
                name = name_of(_text(part, "name"))
                instance.points.append(Keypoint(name, (left + right) / 2, (top + bottom) / 2))
            shapes.outlines.append(instance)
    written = root.findtext("filename", "").strip() or stem_of(file)
    record = record_of(written, root.findtext("size/width"), root.findtext("size/height"))
    record.names = names_of_own_photo(file, written)
    return LabelFile(file, [shapes.fill(record)], named_after_photo=True)


def _text(element: Element, path: str) -> str:
    if (text := element.findtext(path)) is None:
        raise KeyError(path)
    return text


def _outline(element: Element) -> Floats:
    """An object's box, turned as roLabelImg or CVAT says."""
    if element.find("robndbox") is not None:
        x, y, width, height, angle = (
            number(_text(element, f"robndbox/{name}")) for name in ("cx", "cy", "w", "h", "angle")
        )
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return turned_outline(box, math.degrees(angle))
    rotation = element.findtext("attributes/attribute[name='rotation']/value")
    return (
        turned_outline(_box(element), number(rotation)) if rotation else box_outline(*_box(element))
    )


def _box(element: Element) -> Corners:
    if (box := element.find("bndbox")) is None:
        raise KeyError("bndbox")
    left, top, right, bottom = (number(_text(box, s)) for s in ("xmin", "ymin", "xmax", "ymax"))
    return left, top, right, bottom
