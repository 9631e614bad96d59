"""The XML of dlib's imglab."""

from xml.etree.ElementTree import Element

from partwise.data.formats.shapes import Drawing, Figure, Point, box_outline
from partwise.data.formats.sheet import Entry, Sheet
from partwise.data.formats.values import flag, name_of, number, path_of, reading, size_of
from partwise.data.notes import Notes


def read(root: Element, file: str, notes: Notes) -> Sheet:
    sheet = Sheet(file)
    for index, image in enumerate(root.iterfind("images/image"), 1):
        with reading(f"image {image.get('file', index)}"):
            path = path_of(image.attrib["file"])
            drawing = Drawing(f"{file} ({path})", notes)
            drawing.outlines = [_read_box(box) for box in image.iterfind("box")]
            entry = Entry((path,), size=size_of(image.get("width"), image.get("height")))
            sheet.entries.append(drawing.fill(entry))
        image.clear()  # its memory serves the entries to come
    return sheet


def _read_box(box: Element) -> Figure:
    left, top, width, height = (number(box.attrib[k]) for k in ("left", "top", "width", "height"))
    label = box.findtext("label", "").strip()
    return Figure(
        name_of(label) if label else None,
        box_outline(left, top, left + width, top + height),
        [
            Point(name_of(part.attrib["name"]), number(part.attrib["x"]), number(part.attrib["y"]))
            for part in box.iterfind("part")
        ],
        ignored=flag(box.get("ignore")),
    )
