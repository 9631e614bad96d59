"""The XML of dlib's imglab."""

from xml.etree.ElementTree import Element

from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint, box_outline
from partwise.data.importing.records import LabelFile
from partwise.data.importing.values import Faults, flag, name_of, number, record_of
from partwise.data.warning_log import WarningLog


def read(root: Element, file: str, log: WarningLog) -> LabelFile:
    parsed = LabelFile(file)
    with Faults() as faults:
        for index, image in enumerate(root.iterfind("images/image"), 1):
            with faults.at(f"image {image.get('file', index)}"):
                record = record_of(image.attrib["file"], image.get("width"), image.get("height"))
                shapes = ImageShapes(f"{file} ({record.names[0]})", log)
                shapes.outlines = [_read_box(box) for box in image.iterfind("box")]
                parsed.records.append(shapes.fill(record))
            image.clear()  # its memory serves the records to come
    return parsed


def _read_box(box: Element) -> Instance:
    left, top, width, height = (number(box.attrib[k]) for k in ("left", "top", "width", "height"))
    label = box.findtext("label", "").strip()
    return Instance(
        name_of(label) if label else None,
        box_outline(left, top, left + width, top + height),
        [
            Keypoint(
                name_of(part.attrib["name"]), number(part.attrib["x"]), number(part.attrib["y"])
            )
            for part in box.iterfind("part")
        ],
        ignored=flag(box.get("ignore")),
    )
