"""Pascal VOC XML: one file a photo. A part's position is the centre of its box."""

from xml.etree.ElementTree import Element

from partwise.data.files import stem_of, suffix_of
from partwise.data.images import IMAGE_SUFFIXES
from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint, box_outline
from partwise.data.importing.records import Corners, LabelFile
from partwise.data.importing.values import flag, name_of, number, reading, record_of
from partwise.data.warning_log import WarningLog


def read(root: Element, file: str, log: WarningLog) -> LabelFile:
    shapes = ImageShapes(file, log)
    for index, element in enumerate(root.iterfind("object"), 1):
        with reading(f"object {index}"):
            instance = Instance(name_of(_text(element, "name")), box_outline(*_box(element)))
            instance.ignored = flag(element.findtext("difficult"))
            for part in element.iterfind("part"):
                left, top, right, bottom = _box(part)
                name = name_of(_text(part, "name"))
                instance.points.append(Keypoint(name, (left + right) / 2, (top + bottom) / 2))
            shapes.outlines.append(instance)
    # Tools pair a photo with the file of the same name; the field goes stale when both are renamed.
    written = root.findtext("filename", "").strip()
    namesake = stem_of(file) + (suffix_of(written) if suffix_of(written) in IMAGE_SUFFIXES else "")
    record = record_of(namesake, root.findtext("size/width"), root.findtext("size/height"))
    record.names += (written or namesake,)
    return LabelFile(file, [shapes.fill(record)], named_after_photo=True)


def _text(element: Element, path: str) -> str:
    if (text := element.findtext(path)) is None:
        raise KeyError(path)
    return text


def _box(element: Element) -> Corners:
    left, top, right, bottom = (
        number(_text(element, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")
    )
    return left, top, right, bottom
