"""CVAT XML 1.1, for images and for video."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from xml.etree.ElementTree import Element

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass, Visibility
from partwise.data.importing.group_shapes import ImageShapes, Instance, Keypoint, turned_outline
from partwise.data.importing.records import LabelFile
from partwise.data.importing.splits import split_of_name
from partwise.data.importing.values import (
    Faults,
    flag,
    individual_in,
    name_of,
    number,
    numbers,
    record_of,
)
from partwise.data.warning_log import WarningLog

_OUTLINES = ("box", "polygon", "ellipse", "mask")


def read(root: Element, file: str, log: WarningLog) -> LabelFile:
    skeletons: dict[str, list[str]] = defaultdict(list)
    for label in root.iterfind("meta//labels/label"):
        if parent := label.findtext("parent", "").strip():
            skeletons[name_of(parent)].append(name_of(label.findtext("name")))
    images = [*root.iterfind("image"), *_frames(root)]
    usual_counts = _usual_point_counts(images)
    declared = [
        name_of(label.findtext("name"))
        for label in root.iterfind("meta//labels/label")
        if not label.findtext("parent", "").strip()
    ]
    subsets = {
        task.findtext("id"): task.findtext("subset", "") for task in root.iterfind("meta//task")
    }
    subsets[None] = root.findtext("meta/*/subset", "")
    parsed = LabelFile(file, part_order=tuple(declared))
    with Faults() as faults:
        for index, image in enumerate(images, 1):
            with faults.at(f"image {image.get('name', index)}"):
                record = record_of(image.attrib["name"], image.get("width"), image.get("height"))
                subset = image.get("subset") or subsets.get(image.get("task_id"), subsets[None])
                record.split = split_of_name(subset)
                shapes = ImageShapes(f"{file} ({record.names[0]})", log)
                for shape in image:
                    _read_shape(shape, shapes, skeletons, usual_counts)
                parsed.records.append(shapes.fill(record))
            image.clear()  # its memory serves the records to come
    # The labels declare parts and skeletons too. Only those that name objects are classes.
    used = {raw.class_name for record in parsed.records for raw in record.labels}
    parsed.classes = [ObjectClass(name) for name in dict.fromkeys(declared) if name in used]
    return parsed


def _frames(root: Element) -> list[Element]:
    """A video's tracks, laid out as the images of an image task."""
    frames: dict[int, Element] = {}
    for track in root.iterfind("track"):
        for shape in track:
            frame = round(number(shape.attrib["frame"]))
            shape.attrib = track.attrib | shape.attrib
            image = Element("image", track.attrib, name=f"frame_{frame:06d}")
            frames.setdefault(frame, image).append(shape)
    return [frames[frame] for frame in sorted(frames)]


def _usual_point_counts(images: Iterable[Element]) -> dict[str, int]:
    """How many points the points shapes of each label most often have."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for image in images:
        for shape in image.iterfind("points"):
            counts[shape.get("label", "")][shape.get("points", "").count(";") + 1] += 1
    return {label: max(seen, key=lambda n: (seen[n], n)) for label, seen in counts.items()}


def _read_shape(
    shape: Element,
    shapes: ImageShapes,
    skeletons: dict[str, list[str]],
    usual_counts: dict[str, int],
) -> None:
    if flag(shape.get("outside")):
        return
    if shape.tag not in (*_OUTLINES, "skeleton", "points"):
        shapes.skip(shape.tag)
        return
    if not shape.get("label", "").strip():
        shapes.skip(f"{shape.tag} with no label")
        return
    instance = Instance(name := name_of(shape.get("label")), group=_group(shape))
    instance.individual = individual_in(_attributes(shape))
    if shape.tag in _OUTLINES:
        instance.outline_xy, instance.is_box = _outline(shape), shape.tag == "box"
        shapes.outlines.append(instance)
    elif shape.tag == "skeleton":
        # CVAT lists a skeleton's points in any order.
        place = {part: index for index, part in enumerate(skeletons.get(name, ()))}
        instance.points = [_point(part) for part in shape.iterfind("points")]
        instance.points.sort(key=lambda point: place.get(point.name, len(place)))
        if any(point.visibility for point in instance.points):
            shapes.skeletons.append(instance)
    else:
        _read_points(shape, instance, usual_counts[shape.attrib["label"]], shapes)


def _read_points(shape: Element, instance: Instance, usual_count: int, shapes: ImageShapes) -> None:
    """One point is a part that its label names. Several are an object's parts, in their order."""
    xy = _positions(shape)
    if len(xy) == usual_count == 1:
        shapes.points.append(_point(shape, instance.group))
    elif len(xy) == usual_count:
        instance.points = [
            Keypoint(str(index), x, y) for index, (x, y) in enumerate(xy.tolist(), 1)
        ]
        shapes.skeletons.append(instance)
    else:
        shapes.skip("points, in another number than the rest of their label")
        if usual_count > 1:  # nothing says which parts are missing, but the object isn't clutter
            shapes.outlines.append(Instance(instance.name, xy, group=object(), ignored=True))


def _group(shape: Element) -> Hashable:
    if shape.get("group_id", "0") not in ("", "0"):
        return shape.get("group_id")
    # Before CVAT could group skeletons, people tied them to boxes with attributes of their own.
    own = _attributes(shape)
    return (own["id"], own.get("class")) if own.get("id") else None


def _attributes(shape: Element) -> dict[str, str]:
    return {a.get("name", "").lower(): (a.text or "").strip() for a in shape.iterfind("attribute")}


def _positions(shape: Element) -> Floats:
    pairs = shape.attrib["points"].split(";")
    return np.array([numbers(pair.split(","), 2, "a point") for pair in pairs])


def _point(shape: Element, group: Hashable = None) -> Keypoint:
    name = name_of(shape.attrib["label"])
    if flag(shape.get("outside")):
        return Keypoint(name, 0, 0, Visibility.UNLABELLED, group)
    visibility = Visibility.HIDDEN if flag(shape.get("occluded")) else Visibility.VISIBLE
    x, y = _positions(shape)[0]
    return Keypoint(name, x, y, visibility, group)


def _outline(shape: Element) -> Floats:
    def values(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    if shape.tag == "polygon":
        return _positions(shape)
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
    elif shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        right, bottom = left + width, top + height
    else:
        x, y, dx, dy = values("cx", "cy", "rx", "ry")
        left, top, right, bottom = x - dx, y - dy, x + dx, y + dy
    angle_deg = number(shape.get("rotation") or 0)
    return turned_outline((left, top, right, bottom), angle_deg, oval=shape.tag == "ellipse")
