"""CVAT XML 1.1, for images and for video."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from xml.etree.ElementTree import Element

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass, Visibility
from partwise.data.formats.shapes import Drawing, Figure, Point, turned_outline
from partwise.data.formats.sheet import Entry, Sheet
from partwise.data.formats.values import flag, name_of, number, numbers, path_of, reading, size_of
from partwise.data.notes import Notes
from partwise.data.splits import split_of_word

_OUTLINES = ("box", "polygon", "ellipse", "mask")


def read(root: Element, file: str, notes: Notes) -> Sheet:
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
    subset = root.findtext("meta/*/subset", "")
    sheet = Sheet(file, part_order=tuple(declared))
    for index, image in enumerate(images, 1):
        with reading(f"image {image.get('name', index)}"):
            entry = Entry(
                (path_of(image.attrib["name"]),),
                size=size_of(image.get("width"), image.get("height")),
                split=split_of_word(image.get("subset") or subset),
            )
            drawing = Drawing(f"{file} ({entry.names[0]})", notes)
            for shape in image:
                _read_shape(shape, drawing, skeletons, usual_counts)
            sheet.entries.append(drawing.fill(entry))
        image.clear()  # its memory serves the entries to come
    # The labels declare parts and skeletons too. Only those that name objects are classes.
    used = {mark.class_name for entry in sheet.entries for mark in entry.marks}
    sheet.classes = [ObjectClass(name) for name in dict.fromkeys(declared) if name in used]
    return sheet


def _frames(root: Element) -> list[Element]:
    """A video's tracks, laid out as the images of an image task."""
    frames: dict[int, Element] = {}
    for track in root.iterfind("track"):
        for shape in track:
            frame = round(number(shape.attrib["frame"]))
            shape.attrib = track.attrib | shape.attrib
            frames.setdefault(frame, Element("image", name=f"frame_{frame:06d}")).append(shape)
    return [frames[frame] for frame in sorted(frames)]


def _usual_point_counts(images: Iterable[Element]) -> dict[str, int]:
    """How many points the points shapes of each label most often have."""
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for image in images:
        for shape in image.iterfind("points"):
            counts[shape.get("label", "")][shape.get("points", "").count(";") + 1] += 1
    return {label: max(seen, key=lambda n: (seen[n], n)) for label, seen in counts.items()}


def _read_shape(
    shape: Element, drawing: Drawing, skeletons: dict[str, list[str]], usual_counts: dict[str, int]
) -> None:
    if flag(shape.get("outside")):
        return
    if shape.tag not in (*_OUTLINES, "skeleton", "points"):
        drawing.pass_over(shape.tag)
        return
    if not shape.get("label", "").strip():
        drawing.pass_over(f"{shape.tag} with no label")
        return
    figure = Figure(name := name_of(shape.get("label")), group=_group(shape))
    if shape.tag in _OUTLINES:
        figure.outline_xy = _outline(shape)
        drawing.outlines.append(figure)
    elif shape.tag == "skeleton":
        # CVAT lists a skeleton's points in any order.
        place = {part: index for index, part in enumerate(skeletons.get(name, ()))}
        figure.points = [_point(part) for part in shape.iterfind("points")]
        figure.points.sort(key=lambda point: place.get(point.name, len(place)))
        if any(point.visibility for point in figure.points):
            drawing.skeletons.append(figure)
    else:
        _read_points(shape, figure, usual_counts[shape.attrib["label"]], drawing)


def _read_points(shape: Element, figure: Figure, usual_count: int, drawing: Drawing) -> None:
    """One point is a part that its label names. Several are an object's parts, in their order."""
    xy = _positions(shape)
    if len(xy) == usual_count == 1:
        drawing.points.append(_point(shape, figure.group))
    elif len(xy) == usual_count:
        figure.points = [Point(str(index), x, y) for index, (x, y) in enumerate(xy.tolist(), 1)]
        drawing.skeletons.append(figure)
    else:
        drawing.pass_over("points, in another number than the rest of their label")
        if usual_count > 1:  # nothing says which parts are missing, but the object isn't clutter
            drawing.outlines.append(Figure(figure.name, xy, group=object(), ignored=True))


def _group(shape: Element) -> Hashable:
    if shape.get("group_id", "0") not in ("", "0"):
        return shape.get("group_id")
    # Before CVAT could group skeletons, people tied them to boxes with attributes of their own.
    own = {a.get("name", "").lower(): (a.text or "").strip() for a in shape.iterfind("attribute")}
    return (own["id"], own.get("class")) if own.get("id") else None


def _positions(shape: Element) -> Floats:
    pairs = shape.attrib["points"].split(";")
    return np.array([numbers(pair.split(","), 2, "a point") for pair in pairs])


def _point(shape: Element, group: Hashable = None) -> Point:
    name = name_of(shape.attrib["label"])
    if flag(shape.get("outside")):
        return Point(name, 0, 0, Visibility.UNLABELLED, group)
    visibility = Visibility.HIDDEN if flag(shape.get("occluded")) else Visibility.VISIBLE
    x, y = _positions(shape)[0]
    return Point(name, x, y, visibility, group)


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
    centre = (left + right) / 2, (top + bottom) / 2
    angle_deg = number(shape.get("rotation") or 0)
    return turned_outline((left, top, right, bottom), angle_deg, centre, shape.tag == "ellipse")
