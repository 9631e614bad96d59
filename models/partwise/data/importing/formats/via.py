"""The VGG Image Annotator, versions 1 and 2: its project file, JSON export and CSV export."""

import json
import math
import re
import sys
from collections import defaultdict
from typing import Any, NamedTuple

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
from partwise.data.importing.records import UNNAMED, ImageRecord, LabelFile
from partwise.data.importing.splits import declared_split
from partwise.data.importing.tables import Columns, find_table, headings
from partwise.data.importing.values import Faults, keyword_of, name_of, number, record_of
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

Json = dict[str, Any]

# VIA leaves a region's attributes to the user. These are the usual ones, the likeliest first.
_CLASS_KEYS = ("class", "label", "category", "type", "name", "object")
_PART_KEYS = ("part", "keypoint", "landmark", "point", "name", *_CLASS_KEYS)
_GROUP_KEY = re.compile(r"(group|instance|object|animal|track)?[ _]?id|group|instance|individual")
# The attributes, and their values, that say that a point is hidden.
_HIDING = {
    "occluded": ("1", "true", "yes"),
    "hidden": ("1", "true", "yes"),
    "visible": ("0", "false", "no"),
    "visibility": ("hidden", "occluded"),
}
_CSV_COLUMNS = ("filename", "regionshapeattributes", "regionattributes")


class _Region(NamedTuple):
    shape_type: str
    attributes: dict[str, str]
    outline_xy: Floats | None = None
    point_xy: tuple[float, float] | None = None


_PhotoRegions = tuple[ImageRecord, list[_Region]]


def recognises(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    if document.keys() >= {"project", "file", "metadata", "view"}:
        raise LabelError("it is a project of VIA 3, which isn't read. Label photos with VIA 2.")
    return "_via_img_metadata" in document or is_photo_entry(next(iter(document.values()), None))


def is_photo_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and "filename" in entry and "regions" in entry


def parse(text: str) -> Any:
    """`json.loads`, with one copy of each set of attributes, to save memory."""
    copies: dict[str, Any] = {}

    def share(found: Json) -> Json:
        if attributes := found.get("region_attributes"):
            found["region_attributes"] = copies.setdefault(repr(attributes), attributes)
        return found

    return json.loads(text, object_hook=share)


def read_json(document: Json | list[Json], file: str, log: WarningLog) -> LabelFile:
    """A project, or its photos by id or as a list."""
    if isinstance(document, list):
        document = {str(index): entry for index, entry in enumerate(document)}
    # A drop-down list stores its options' ids, and only the project says what a number stands for.
    options = {
        (key.strip().lower(), option): text
        for key, attribute in document.get("_via_attributes", {}).get("region", {}).items()
        for option, text in attribute.get("options", {}).items()
        if option.isdecimal() and str(text).strip()
    }
    entries = document.get("_via_img_metadata", document)
    photos: dict[str, _PhotoRegions] = {}
    with Faults() as faults:
        for index, key in enumerate(list(entries), 1):
            with faults.at(f"photo {index}"):
                entry = entries.pop(key)  # its memory serves the regions to come
                _, regions = photos[key] = _new_photo(
                    entry["filename"], entry.get("file_attributes")
                )
                listed = entry["regions"]  # by number in version 1
                for region in filter(None, listed.values() if isinstance(listed, dict) else listed):
                    attributes = region.get("region_attributes")
                    regions.append(_read_region(region["shape_attributes"], attributes, options))
    return _group(list(photos.values()), file, log)


def read_csv(text: str, file: str, log: WarningLog) -> LabelFile | None:
    """None if the text is not VIA's table."""
    if not (table := find_table(text, _csv_columns)):
        return None
    photos: dict[str, _PhotoRegions] = {}
    with Faults() as faults:
        for line, cells in table.rows():
            with faults.at(f"line {line}"):
                fields = table.fields(cells)
                if (name := fields["filename"]) not in photos:
                    photos[name] = _new_photo(
                        name, json.loads(fields.get("fileattributes") or "{}")
                    )
                shape, attributes = (json.loads(fields[role] or "{}") for role in _CSV_COLUMNS[1:])
                if shape:
                    photos[name][1].append(_read_region(shape, attributes, {}))
    return _group(list(photos.values()), file, log)


def _csv_columns(cells: list[str]) -> Columns | None:
    found = headings(cells)
    wanted = {name: found[name] for name in (*_CSV_COLUMNS, "fileattributes") if name in found}
    return wanted if wanted.keys() >= set(_CSV_COLUMNS) else None


def _new_photo(name: Any, attributes: Json | None) -> _PhotoRegions:
    record = record_of(name)
    record.split = declared_split(attributes or {})
    return record, []


def _read_region(shape: Json, written: Json | None, options: dict[tuple[str, str], str]) -> _Region:
    """Only attributes that are filled in are kept. A checkbox list gives its ticked options."""
    attributes = {}
    for name, value in (written or {}).items():
        key = sys.intern(name.strip().lower())
        chosen = (
            [k for k, ticked in value.items() if ticked] if isinstance(value, dict) else [value]
        )
        texts = [str(options.get((key, str(each)), each)) for each in chosen if each is not None]
        if text := " ".join(texts).strip():
            attributes[key] = sys.intern(name_of(text))
    shape_type = sys.intern(keyword_of(shape["name"]))
    if shape_type == "point":
        return _Region(shape_type, attributes, point_xy=(number(shape["cx"]), number(shape["cy"])))
    return _Region(shape_type, attributes, _outline(shape_type, shape))


def _group(photos: list[_PhotoRegions], file: str, log: WarningLog) -> LabelFile:
    roles = _attribute_roles([regions for _, regions in photos], file, log)
    for record, regions in photos:
        shapes = ImageShapes(f"{file} ({record.names[0]})", log)
        for region in regions:
            _add_region(region, roles, shapes)
        # VIA lists every photo that was opened, and has no way to mark one as empty.
        record.labelled = bool(regions)
        shapes.fill(record)
    return LabelFile(file, [record for record, _ in photos])


def _attribute_roles(photos: list[list[_Region]], file: str, log: WarningLog) -> dict[str, str]:
    """Which attribute holds the "class" of an outline, the "part" of a point, and their "group"."""
    values: dict[str, dict[str, set[str]]] = {"class": defaultdict(set), "part": defaultdict(set)}
    shared = set()  # the attributes whose value two regions of some photo share
    for regions in photos:
        seen = set()
        for region in regions:
            for key, value in region.attributes.items():
                values["part" if region.point_xy else "class"][key].add(value)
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


def _add_region(region: _Region, roles: dict[str, str], shapes: ImageShapes) -> None:
    attributes = region.attributes
    class_name, part, group = (attributes.get(roles.get(r, "")) for r in ("class", "part", "group"))
    if region.point_xy:
        hidden = any(attributes.get(key, "").lower() in on for key, on in _HIDING.items())
        visibility = Visibility.HIDDEN if hidden else Visibility.VISIBLE
        shapes.points.append(Keypoint(part or UNNAMED, *region.point_xy, visibility, group))
    elif region.outline_xy is not None:
        is_box = region.shape_type == "rect"
        shapes.outlines.append(Instance(class_name, region.outline_xy, group=group, is_box=is_box))
    else:
        shapes.skip(region.shape_type)


def _outline(shape_type: str, shape: Json) -> Floats | None:
    if shape_type not in ("polygon", "rect", "circle", "ellipse"):
        return None
    if shape_type == "polygon":
        xy = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
        return np.array([(number(x), number(y)) for x, y in xy])
    if shape_type == "rect":
        x, y, width, height = (number(shape[key]) for key in ("x", "y", "width", "height"))
        return box_outline(x, y, x + width, y + height)
    x, y = number(shape["cx"]), number(shape["cy"])
    dx, dy = (number(shape["r"] if "r" in shape else shape[key]) for key in ("rx", "ry"))
    angle_deg = math.degrees(number(shape.get("theta", 0)))
    return turned_outline((x - dx, y - dy, x + dx, y + dy), angle_deg, oval=True)
