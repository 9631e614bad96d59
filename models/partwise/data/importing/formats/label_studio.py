"""Label Studio's JSON and JSON-MIN exports, and the labelling config that orders the parts."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree.ElementTree import Element

import numpy as np

from partwise.data.files import suffix_of
from partwise.data.images import IMAGE_SUFFIXES
from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint, turned_outline
from partwise.data.importing.records import ImageRecord, LabelFile
from partwise.data.importing.values import flag, name_of, number, numbers, path_of, reading
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

Json = dict[str, Any]

_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")  # added to each uploaded file


def recognises(task: Any) -> bool:
    return isinstance(task, dict) and (
        ("data" in task and ("annotations" in task or "completions" in task))
        or "annotation_id" in task  # JSON-MIN
        or task.keys() == {"image", "id"}  # the same, not yet labelled
    )


def read(tasks: Iterable[Json], file: str, log: WarningLog) -> LabelFile:
    parsed = LabelFile(file)
    for index, task in enumerate(tasks, 1):
        with reading(f"task {index}"):
            parsed.records.append(_read_task(task if "data" in task else _expand(task), file, log))
    return parsed


def read_config(view: Element, file: str) -> LabelFile:
    labels = view.findall(".//KeyPointLabels/Label")
    if all("model_index" in label.attrib for label in labels):
        labels.sort(key=lambda label: number(label.get("model_index")))
    return LabelFile(file, part_order=tuple(name_of(label.get("value")) for label in labels))


def _expand(task: Json) -> Json:
    """A JSON-MIN task in the full layout. It has lost the links between regions."""
    values = [value for field in task.values() if isinstance(field, list) for value in field]
    results = [{**value, "value": value} for value in values if isinstance(value, dict)]
    return {"data": task, "annotations": [{"result": results}] if task.get("annotation_id") else []}


def _read_task(task: Json, file: str, log: WarningLog) -> ImageRecord:
    path = _photo_path(task["data"])
    record = ImageRecord((path, _UPLOAD_PREFIX.sub("", path)), units="fractions")
    shapes = ImageShapes(f"{file} ({path})", log)
    annotations = task.get("annotations") or task.get("completions") or []
    annotations = [found for found in annotations if not flag(found.get("was_cancelled"))]
    if not annotations:
        record.labelled = False
        return record
    if len(annotations) > 1:
        log.add(
            "Of several annotations, the ground truth or else the latest was used", shapes.place
        )
    chosen = max(
        reversed(annotations),
        key=lambda found: (flag(found.get("ground_truth")), str(found.get("updated_at", ""))),
    )
    _read_results(chosen["result"], shapes)
    return shapes.fill(record)


def _photo_path(data: Json) -> str:
    fields = [data.get("image"), data.get("img"), *data.values()]
    paths = [_path_in(field) for field in fields if isinstance(field, str)]
    photos = [path for path in paths if suffix_of(path) in IMAGE_SUFFIXES]
    if not paths:
        raise LabelError("its 'data' names no photo.")
    return path_of((photos or paths)[0])


def _path_in(address: str) -> str:
    if "://" not in address and not address.startswith("/data/"):
        return address
    url = urlsplit(address)
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]  # /data/local-files/?d=PATH


def _read_results(results: list[Json], shapes: ImageShapes) -> None:
    # A region's shape, label and notes can be separate results with one id.
    regions: dict[Any, Json] = {}
    links = defaultdict(set)
    for index, result in enumerate(results):
        if result.get("type") == "relation":
            links[result["from_id"]].add(result["to_id"])
            links[result["to_id"]].add(result["from_id"])
        else:
            region = regions.setdefault(result.get("id") or (index,), {"value": {}})
            region |= {**result, **region, "value": region["value"] | result["value"]}
    points = {key: region for key, region in regions.items() if _is_point(region["value"])}
    for key, region in regions.items():
        if key not in points:
            _read_outline(key, region, shapes)
    outlines = {instance.group for instance in shapes.outlines}
    for key, region in points.items():
        related = links[key] & outlines
        owner = region.get("parentID") or (related.pop() if len(related) == 1 else None)
        if (name := _label(region["value"])) is None:
            shapes.skip("point with no label")
        else:
            x, y = (number(region["value"][axis]) / 100 for axis in "xy")
            shapes.points.append(Keypoint(name, x, y, group=owner if owner in outlines else None))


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
    shapes.outlines.append(Instance(_label(value), outline / 100, group=key))
