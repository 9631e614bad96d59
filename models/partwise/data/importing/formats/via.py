"""The VGG Image Annotator, versions 1 and 2: its project file, JSON export and CSV export."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import Visibility
from partwise.data.importing.group_shapes import (
    ImageShapes,
    Instance,
    Keypoint,
    box_outline,
    turned_outline,
)
from partwise.data.importing.records import UNNAMED, LabelFile
from partwise.data.importing.splits import declared_split
from partwise.data.importing.tables import Columns, find_table, headings
from partwise.data.importing.values import Faults, keyword_of, name_of, number, path_of, record_of
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

Json = dict[str, Any]

# VIA leaves a region's attributes to the user. These are the usual ones, the likeliest first.
_CLASS_KEYS = ("class", "label", "category", "type", "name", "object")
_PART_KEYS = ("part", "keypoint", "landmark", "point", "name", *_CLASS_KEYS)
_GROUP_KEY = re.compile(r"(group|instance|object|animal|track)?[ _]?id|group|instance|individual")
_HIDING = {"occluded": "1 true yes", "hidden": "1 true yes", "visible": "0 false no"}
_HIDING["visibility"] = "hidden occluded"
_CSV_COLUMNS = ("filename", "regionshapeattributes", "regionattributes")


def recognises(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    if document.keys() >= {"project", "file", "metadata", "view"}:
        raise LabelError("it is a project of VIA 3, which isn't read. Label photos with VIA 2.")
    return "_via_img_metadata" in document or is_photo_entry(next(iter(document.values()), None))


def is_photo_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and "filename" in entry and "regions" in entry


def read_json(document: Json, file: str, log: WarningLog) -> LabelFile:
    attributes = document.get("_via_attributes", {}).get("region", {})
    # A drop-down list stores its options' ids, and only the project says what a number stands for.
    options = {
        (key.strip().lower(), option): text
        for key, attribute in attributes.items()
        for option, text in attribute.get("options", {}).items()
        if option.isdecimal() and str(text).strip()
    }
    return read(document.get("_via_img_metadata", document).values(), file, log, options)


def read_csv(text: str, file: str, log: WarningLog) -> LabelFile | None:
    """None if the text is not VIA's table."""
    if not (table := find_table(text, _csv_columns)):
        return None
    entries: dict[str, Json] = {}
    with Faults() as faults:
        for line, cells in table.rows:
            with faults.at(f"line {line}"):
                fields = table.fields(cells)
                name = path_of(fields.pop("filename"))
                values = {role: json.loads(cell or "{}") for role, cell in fields.items()}
                entry = entries.setdefault(name, {"filename": name, "regions": []})
                entry["file_attributes"] = values.get("fileattributes")
                if shape := values["regionshapeattributes"]:
                    attributes = values["regionattributes"]
                    entry["regions"] += [
                        {"shape_attributes": shape, "region_attributes": attributes}
                    ]
    return read(entries.values(), file, log, {})


def read(
    entries: Iterable[Json], file: str, log: WarningLog, options: dict[tuple[str, str], str]
) -> LabelFile:
    parsed = LabelFile(file)
    photos = []
    with Faults() as faults:
        for index, entry in enumerate(entries, 1):
            with faults.at(f"photo {index}"):
                record = record_of(entry["filename"])
                record.split = declared_split(entry.get("file_attributes") or {})
                listed = entry["regions"]  # by number in version 1
                regions = [
                    (_shape(region["shape_attributes"]), _attributes(region, options))
                    for region in (listed.values() if isinstance(listed, dict) else listed)
                    if region
                ]
                # VIA lists every photo that was opened, and has no way to mark one as empty.
                record.labelled = bool(regions)
                photos.append((record, regions))
        keys = _attribute_roles([regions for _, regions in photos], file, log)
        for record, regions in photos:
            with faults.at(f"the photo {record.names[0]}"):
                shapes = ImageShapes(f"{file} ({record.names[0]})", log)
                for shape, attributes in regions:
                    _read_region(shape, attributes, keys, shapes)
                parsed.records.append(shapes.fill(record))
    return parsed


def _csv_columns(cells: list[str]) -> Columns | None:
    found = headings(cells)
    wanted = {name: found[name] for name in (*_CSV_COLUMNS, "fileattributes") if name in found}
    return wanted if wanted.keys() >= set(_CSV_COLUMNS) else None


def _shape(written: Json) -> Json:
    return written | {"name": keyword_of(written["name"])}


def _attributes(region: Json, options: dict[tuple[str, str], str]) -> dict[str, str]:
    """The attributes that are filled in, as text. A checkbox list gives its ticked options."""
    found = {}
    for written, value in (region.get("region_attributes") or {}).items():
        key = written.strip().lower()
        chosen = (
            [k for k, ticked in value.items() if ticked] if isinstance(value, dict) else [value]
        )
        texts = [str(options.get((key, str(each)), each)) for each in chosen if each is not None]
        if text := " ".join(texts).strip():
            found[key] = name_of(text)
    return found


def _attribute_roles(
    photos: list[list[tuple[Json, dict[str, str]]]], file: str, log: WarningLog
) -> dict[str, str]:
    """Which attribute holds the "class" of an outline, the "part" of a point, and their "group"."""
    values: dict[str, dict[str, set[str]]] = {"class": defaultdict(set), "part": defaultdict(set)}
    shared = set()  # the attributes whose value two regions of some photo share
    for regions in photos:
        seen = set()
        for shape, attributes in regions:
            for key, value in attributes.items():
                values["part" if shape["name"] == "point" else "class"][key].add(value)
                if (key, value) in seen:
                    shared.add(key)
                seen.add((key, value))
    roles = {}
    for role, usual in (("class", _CLASS_KEYS), ("part", _PART_KEYS)):
        keys = [key for key in values[role] if key not in _HIDING]
        named = [key for key in keys if not _GROUP_KEY.fullmatch(key)]
        keys = named or (keys if role == "part" else [])  # an id may number the parts
        if role == "part":  # an attribute that is the same on all points names their object
            keys = [key for key in keys if len(values[role][key]) > 1] or keys
        if keys:
            roles[role] = next((key for key in usual if key in keys), keys[0])
        if len(keys) > 1:
            log.add(f"Of the regions' attributes, '{roles[role]}' was read as the {role}", file)
    links = sorted(key for key in shared - {*roles.values()} if _GROUP_KEY.fullmatch(key))
    return roles | ({"group": links[0]} if links else {})


def _read_region(
    shape: Json, attributes: dict[str, str], keys: dict[str, str], shapes: ImageShapes
) -> None:
    class_name, part, group = (attributes.get(keys.get(r, "")) for r in ("class", "part", "group"))
    if shape["name"] == "point":
        hidden = any(attributes.get(k, "").lower() in on.split() for k, on in _HIDING.items())
        visibility = Visibility.HIDDEN if hidden else Visibility.VISIBLE
        x, y = number(shape["cx"]), number(shape["cy"])
        shapes.points.append(Keypoint(part or UNNAMED, x, y, visibility, group))
    elif shape["name"] in ("rect", "polygon", "circle", "ellipse"):
        is_box = shape["name"] == "rect"
        shapes.outlines.append(Instance(class_name, _outline(shape), group=group, is_box=is_box))
    else:
        shapes.skip(shape["name"])


def _outline(shape: Json) -> Floats:
    if shape["name"] == "polygon":
        xy = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
        return np.array([(number(x), number(y)) for x, y in xy])
    if shape["name"] == "rect":
        x, y, width, height = (number(shape[key]) for key in ("x", "y", "width", "height"))
        return box_outline(x, y, x + width, y + height)
    x, y = number(shape["cx"]), number(shape["cy"])
    dx, dy = (number(shape["r"] if "r" in shape else shape[key]) for key in ("rx", "ry"))
    angle_deg = math.degrees(number(shape.get("theta", 0)))
    return turned_outline((x - dx, y - dy, x + dx, y + dy), angle_deg, oval=True)
