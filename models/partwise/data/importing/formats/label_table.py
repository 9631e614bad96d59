"""Tables with a row for each box or point, as from Roboflow, TensorFlow and MakeSense."""

import posixpath
import re
from dataclasses import dataclass, field

from partwise.data.files import is_photo_name
from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint, box_outline
from partwise.data.importing.records import UNNAMED, ImageRecord, LabelFile
from partwise.data.importing.splits import declared_split
from partwise.data.importing.tables import Columns, find_table, headings, is_blank
from partwise.data.importing.values import Faults, name_of, number, record_of
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

# The headings of each role, the likeliest first.
_HEADINGS = {
    "photo": "filename imagename imagefile imagepath filepath imgname imgpath image file path img "
    "photo imageid frame",
    "name": "class classname labelname label category categoryname part keypoint landmark name "
    "classid",
    "left": "xmin left bboxx xtl x1",
    "top": "ymin top bboxy ytl y1",
    "right": "xmax right xbr x2",
    "bottom": "ymax bottom ybr y2",
    "centre_x": "xcenter xcentre centerx centrex cx",
    "centre_y": "ycenter ycentre centery centrey cy",
    "x": "x pointx",
    "y": "y pointy",
    "box_width": "bboxwidth boxwidth bboxw w",
    "box_height": "bboxheight boxheight bboxh h",
    "width": "imagewidth imgwidth width",
    "height": "imageheight imgheight height",
    "split": "split subset",
    "score": "confidence score conf",
}
# The sets of columns that make a shape.
_GEOMETRIES = (
    ("left", "top", "right", "bottom"),
    ("left", "top", "box_width", "box_height"),
    ("centre_x", "centre_y", "box_width", "box_height"),
    ("x", "y", "box_width", "box_height"),
    ("x", "y"),
)
# Tables with no header, by their cells: p is a photo's name, and n a number.
_HEADERLESS = {
    ".nnnnpnn": "name left top box_width box_height photo width height",  # MakeSense's boxes
    ".nnpnn": "name x y photo width height",  # MakeSense's points
    "pnn.nnnn": "photo width height name left top right bottom",  # TensorFlow's
    "pnnnn.": "photo left top right bottom name",  # RetinaNet's
}
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)


@dataclass
class ShapeTable:
    """A table's shapes by photo, not yet grouped into objects."""

    file: str
    has_boxes: bool
    predicted: bool
    photos: dict[str, tuple[ImageRecord, ImageShapes]] = field(default_factory=dict)


def read(text: str, file: str, log: WarningLog) -> ShapeTable | None:
    """None if the text is no such table."""
    headed = find_table(text, _columns_by_heading)
    if not (table := headed or find_table(text, _columns_by_content, has_header=False)):
        return None
    geometry = next(roles for roles in _GEOMETRIES if table.columns.keys() >= set(roles))
    table.check_numbers([*geometry, "width", "height"])
    found = ShapeTable(file, len(geometry) == 4, "score" in table.columns)
    reach = 0.0
    with Faults() as faults:
        for line, cells in table.rows():
            with faults.at(f"line {line}"):
                values = _read_row(table.fields(cells), geometry, found, bool(headed), log)
                reach = max([reach, *values])
    for record, _ in found.photos.values():
        record.units = "fractions" if 0 < reach <= 1 else "pixels"
    if found.has_boxes and not headed:
        roles = ", ".join(table.columns).replace("_", " ")
        log.add(f"With no header, the columns were read as {roles}", file)
    elif found.has_boxes and "x" in geometry:
        log.add("The columns x and y were read as a box's top left corner, not its centre", file)
    return found


def group(tables: list[ShapeTable]) -> list[LabelFile]:
    """MakeSense exports a project's boxes and its points as two tables, which are joined here."""
    boxes = {
        (posixpath.dirname(table.file), path): shapes
        for table in tables
        for path, (_, shapes) in table.photos.items()
        if table.has_boxes and shapes.outlines
    }
    for table in tables:
        for path in [] if table.has_boxes else list(table.photos):
            shapes = boxes.get((posixpath.dirname(table.file), path))
            if shapes and not shapes.points:
                shapes.points = table.photos.pop(path)[1].points
    return [
        LabelFile(
            table.file, [s.fill(record) for record, s in table.photos.values()], is_table=True
        )
        for table in tables
    ]


def _columns_by_heading(cells: list[str]) -> Columns | None:
    found = headings(cells)
    columns = {
        role: indices[0]
        for role, names in _HEADINGS.items()
        if (indices := [found[name] for name in names.split() if name in found])
    }
    # x1, y1, x2, y2 also begin a table with a column for each landmark.
    if "photo" not in columns or "x3" in found or ("x1" in found and "name" not in columns):
        return None
    if {"width", "height"} <= found.keys() and not columns.keys() & {"right", "box_width"}:
        # Beside x and y alone, "width" is the photo's unless it follows them.
        is_the_only = columns["width"] == found["width"]
        if not is_the_only or "y" not in columns or found["width"] == columns["y"] + 1:
            columns |= {"box_width": found["width"], "box_height": found["height"]}
            if is_the_only:
                del columns["width"], columns["height"]
    shapes = [roles for roles in _GEOMETRIES if columns.keys() >= set(roles)]
    return columns if shapes and (len(shapes[0]) == 4 or "name" in columns) else None


def _columns_by_content(cells: list[str]) -> Columns | None:
    types = "".join(map(_cell_type, cells))
    for pattern, roles in _HEADERLESS.items():
        if found := re.fullmatch(f" *({pattern})[t ]*", types):
            return {role: index for index, role in enumerate(roles.split(), found.start(1))}
    return None


def _cell_type(cell: str) -> str:
    if is_photo_name(cell):
        return "p"
    return "n" if _NUMBER.fullmatch(cell) else "t" if cell else " "


def _read_row(
    fields: dict[str, str],
    geometry: tuple[str, ...],
    table: ShapeTable,
    has_header: bool,
    log: WarningLog,
) -> list[float]:
    """Add the row's shape to its photo, and return its numbers."""
    if not fields["photo"]:
        raise LabelError("it names no photo. Fill that in, or remove the row.")
    record = record_of(fields["photo"], fields.get("width"), fields.get("height"))
    path = record.names[0]
    if path not in table.photos:
        # A row with no box marks a photo with no object; one with no point, work still to do.
        record.split, record.labelled = declared_split(fields), table.has_boxes
        table.photos[path] = record, ImageShapes(f"{table.file} ({path})", log)
    record, shapes = table.photos[path]
    if is_blank(*(fields[role] for role in geometry)):
        return []
    record.labelled = True
    name = name_of(fields["name"]) if fields.get("name") else None
    x, y, *rest = values = [number(fields[role]) for role in geometry]
    if not rest:
        shapes.points.append(Keypoint(name or UNNAMED, x, y))
        return values
    if "centre_x" in geometry:
        x, y = x - rest[0] / 2, y - rest[1] / 2
    right, bottom = rest if "right" in geometry else (x + rest[0], y + rest[1])
    # Without a header, only the numbers can show that the columns mean something else.
    if not has_header and "right" in geometry and (right < x or bottom < y):
        raise LabelError("these are no box's corners. Add a header that names the columns.")
    if (
        not has_header
        and "box_width" in geometry
        and record.size
        and max(right - record.size[0], bottom - record.size[1]) > 2
    ):
        raise LabelError("this is a line of MakeSense's, not a box. Export its boxes or points.")
    shapes.outlines.append(Instance(name, box_outline(x, y, right, bottom), is_box=True))
    return values
