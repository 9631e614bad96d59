"""Label Studio's JSON and JSON-MIN exports, and the labelling config that orders the parts."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree.ElementTree import Element

import numpy as np

from partwise.data.files import is_photo_name
from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint, turned_outline
from partwise.data.importing.records import UNNAMED, ImageRecord, LabelFile
from partwise.data.importing.splits import declared_split
from partwise.data.importing.values import Faults, flag, name_of, number, numbers, path_of
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import LabelError

Json = dict[str, Any]

_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")  # added to each uploaded file
_USUAL_FIELDS = ("image", "img")
_ONLY = ""  # stands for the field of a task's only photo
_GEOMETRY = ("x", "y", "width", "height", "rotation", "radiusX", "radiusY", "points")


def recognises(task: Any) -> bool:
    return isinstance(task, dict) and (
        ("data" in task and ("annotations" in task or "completions" in task))
        or "annotation_id" in task  # JSON-MIN
        or task.keys() == {"image", "id"}  # the same, not yet labelled
    )


@dataclass
class LabellingConfig:
    part_order: tuple[str, ...] = ()
    photo_fields: dict[str, str] = field(default_factory=dict)  # by the name of each Image tag


def read_config(view: Element) -> LabellingConfig:
    labels = view.findall(".//KeyPointLabels/Label")
    if all("model_index" in label.attrib for label in labels):
        labels.sort(key=lambda label: number(label.get("model_index")))
    fields = {
        image.get("name", ""): (image.get("value") or image.get("valueList", "")).lstrip("$")
        for image in view.iterfind(".//Image")
    }
    return LabellingConfig(tuple(name_of(label.get("value")) for label in labels), fields)


def read(tasks: Iterable[Json], file: str, config: LabellingConfig, log: WarningLog) -> LabelFile:
    found: list[tuple[str, ImageRecord]] = []
    with Faults() as faults:
        for index, task in enumerate(_in_full_layout(tasks), 1):
            with faults.at(f"task {index}"):
                found += _read_task(task, file, config, log)
    # A task may show further photos, such as a reference, on which nothing can be drawn.
    drawn_on = {key for key, record in found if record.labels}
    records = [record for key, record in found if key in drawn_on or key == _ONLY or not drawn_on]
    return LabelFile(file, records, part_order=config.part_order)


def _in_full_layout(tasks: Iterable[Json]) -> Iterator[Json]:
    """JSON-MIN has an item for each annotation of a task, and has lost the regions' links."""
    for _, group in groupby(tasks, key=lambda task: task.get("id", object())):
        items = list(group)
        if "data" in items[0]:
            yield from items
        else:
            annotations = [
                {"result": _min_results(item), "updated_at": item.get("updated_at", "")}
                for item in items
                if item.get("annotation_id")
            ]
            yield {"data": items[0], "annotations": annotations}


def _min_results(item: Json) -> list[Json]:
    """A region is listed under each control that describes it, so its geometry is its id."""
    results = []
    for values in item.values():
        seen: Counter[str] = Counter()
        for value in values if isinstance(values, list) else ():
            if isinstance(value, dict):
                seen[geometry := repr([value.get(key) for key in _GEOMETRY])] += 1
                results.append({**value, "value": value, "id": (geometry, seen[geometry])})
    return results


def _read_task(
    task: Json, file: str, config: LabellingConfig, log: WarningLog
) -> list[tuple[str, ImageRecord]]:
    """A record for each photo of the task, after the field of its data that holds it."""
    paths = _photo_paths(task["data"])
    annotations = task.get("annotations") or task.get("completions") or []
    annotations = [found for found in annotations if not flag(found.get("was_cancelled"))]
    if len(annotations) > 1:
        place = f"{file} ({next(iter(paths.values()))})"
        log.add("Of several annotations, the ground truth or else the latest was used", place)
    chosen: Json = max(
        reversed(annotations),
        key=lambda found: (flag(found.get("ground_truth")), str(found.get("updated_at", ""))),
        default={"result": []},
    )
    results: dict[tuple[str, int] | None, list[Json]] = defaultdict(list)
    for result in chosen["result"]:
        is_link = result.get("type") == "relation"
        results[None if is_link else _photo_of(result, paths, config)].append(result)
    records = []
    for key, path in paths.items():
        record = ImageRecord((path, _UPLOAD_PREFIX.sub("", path)), units="fractions")
        record.labelled, record.split = bool(annotations), declared_split(task["data"])
        shapes = ImageShapes(f"{file} ({path})", log)
        _read_results(results[key], results[None], shapes)
        records.append((key[0] if len(paths) > 1 else _ONLY, shapes.fill(record)))
    return records


def _photo_paths(data: Json) -> dict[tuple[str, int], str]:
    """A task's photos, by their field and their index in it."""
    paths = {
        (key, index): _path_in(address)
        for key in sorted(data, key=lambda key: key not in _USUAL_FIELDS)
        for index, address in enumerate(data[key] if isinstance(data[key], list) else [data[key]])
        if isinstance(address, str)
    }
    if not paths:
        raise LabelError("its 'data' names no photo.")
    photos: dict[str, tuple[str, int]] = {}
    for key, path in paths.items():
        # A field that gives the same photo again, or only its name, adds none.
        if is_photo_name(path) and not any(p.endswith(path) for p in photos):
            photos[path] = key
    return {key: path_of(paths[key]) for key in list(photos.values()) or list(paths)[:1]}


def _photo_of(
    result: Json, paths: dict[tuple[str, int], str], config: LabellingConfig
) -> tuple[str, int]:
    """The photo that a result is drawn on. It names an Image tag, which shows one field."""
    if len(paths) == 1 or not result["value"].keys() & _GEOMETRY:
        return next(iter(paths))
    tag = result.get("to_name", "")
    fields = list(dict.fromkeys(key for key, _ in paths))
    fitting = [key for key in fields if key == config.photo_fields.get(tag, tag)]
    fitting = fitting or [key for key in fields if tag and (key in tag or tag in key)]
    key = "".join(fitting or fields), int(result.get("item_index") or 0)
    if key not in paths or not tag:
        raise LabelError(
            f"nothing tells which of its photos ({listed(list(paths.values()))}) a region is on. "
            "Export JSON, not JSON-MIN, and save the labelling config beside it as config.xml."
        )
    return key


def _path_in(address: str) -> str:
    if "://" not in address and not address.startswith("/data/"):
        return address
    url = urlsplit(address)
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]  # /data/local-files/?d=PATH


def _read_results(results: list[Json], relations: list[Json], shapes: ImageShapes) -> None:
    # A region's shape, label and notes can be separate results with one id.
    regions: dict[Any, Json] = {}
    for index, result in enumerate(results):
        region = regions.setdefault(result.get("id") or (index,), {"value": {}})
        region |= {**result, **region, "value": region["value"] | result["value"]}
    points = {key: region for key, region in regions.items() if _is_point(region["value"])}
    for key, region in regions.items():
        if key not in points:
            _read_outline(key, region, shapes)
    owners = _owners(points, relations, {instance.group for instance in shapes.outlines})
    for key, region in points.items():
        x, y = (number(region["value"][axis]) / 100 for axis in "xy")
        name = _label(region["value"]) or UNNAMED
        shapes.points.append(Keypoint(name, x, y, group=owners.get(key)))
    linked = set(owners.values())
    for instance in shapes.outlines:
        instance.group = instance.group if instance.group in linked else None


def _owners(points: dict[Any, Json], relations: list[Json], outlines: set[Any]) -> dict[Any, Any]:
    """The outline of each point that is linked to one, directly or through other points."""
    links = defaultdict(set)
    pairs = [(relation["from_id"], relation["to_id"]) for relation in relations]
    for first, second in pairs + [(key, point.get("parentID")) for key, point in points.items()]:
        links[first].add(second)
        links[second].add(first)
    owners = {}
    for key, point in points.items():
        if len(direct := {point.get("parentID")} & outlines or links[key] & outlines) == 1:
            owners[key] = direct.pop()
    reached = list(owners)
    for key in reached:
        for other in links[key]:
            if other in points and other not in owners:
                owners[other] = owners[key]
                reached.append(other)
    return owners


def _is_point(value: Json) -> bool:
    return "x" in value and "height" not in value and "radiusX" not in value


def _label(value: Json) -> str | None:
    names = next((names for key, names in value.items() if key.endswith("labels")), None)
    return name_of(names[0] if isinstance(names, list) else names) if names else None


def _read_outline(key: Any, region: Json, shapes: ImageShapes) -> None:
    value = region["value"]
    if "points" in value:
        outline = np.array([numbers(point, 2, "a point") for point in value["points"]])
    elif "x" in value:
        # Percentages are of different lengths in x and y, so a shape is turned in pixels.
        scale_x, scale_y = (number(region.get(f"original_{s}") or 1) for s in ("width", "height"))
        x, y = number(value["x"]) * scale_x, number(value["y"]) * scale_y
        if oval := "radiusX" in value:
            dx, dy = number(value["radiusX"]) * scale_x, number(value["radiusY"]) * scale_y
            box = (x - dx, y - dy, x + dx, y + dy)
        else:
            box = (
                x,
                y,
                x + number(value["width"]) * scale_x,
                y + number(value["height"]) * scale_y,
            )
        angle_deg = number(value.get("rotation") or 0)
        outline = turned_outline(box, angle_deg, (x, y), oval) / (scale_x, scale_y)
    else:
        shapes.skip(str(region.get("type", "brush")))
        return
    shapes.outlines.append(
        Instance(_label(value), outline / 100, group=key, is_box="height" in value)
    )
