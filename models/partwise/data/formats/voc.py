"""Pascal VOC XML: one file a photo. A part's position is the centre of its box."""

from xml.etree.ElementTree import Element

from partwise.data.files import stem_of, suffix_of
from partwise.data.formats.shapes import Drawing, Figure, Point, box_outline
from partwise.data.formats.sheet import Corners, Entry, Sheet
from partwise.data.formats.values import flag, name_of, number, reading, size_of
from partwise.data.images import IMAGE_SUFFIXES
from partwise.data.notes import Notes


def read(root: Element, file: str, notes: Notes) -> Sheet:
    drawing = Drawing(file, notes)
    for index, element in enumerate(root.iterfind("object"), 1):
        with reading(f"object {index}"):
            figure = Figure(name_of(_text(element, "name")), box_outline(*_box(element)))
            figure.ignored = flag(element.findtext("difficult"))
            for part in element.iterfind("part"):
                left, top, right, bottom = _box(part)
                name = name_of(_text(part, "name"))
                figure.points.append(Point(name, (left + right) / 2, (top + bottom) / 2))
            drawing.outlines.append(figure)
    # Tools pair a photo with the file of the same name; the field goes stale when both are renamed.
    written = root.findtext("filename", "").strip()
    namesake = stem_of(file) + (suffix_of(written) if suffix_of(written) in IMAGE_SUFFIXES else "")
    entry = Entry(
        (namesake, written or namesake),
        size=size_of(root.findtext("size/width"), root.findtext("size/height")),
    )
    return Sheet(file, [drawing.fill(entry)], named_after_photo=True)


def _text(element: Element, path: str) -> str:
    if (text := element.findtext(path)) is None:
        raise KeyError(path)
    return text


def _box(element: Element) -> Corners:
    left, top, right, bottom = (
        number(_text(element, f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")
    )
    return left, top, right, bottom
