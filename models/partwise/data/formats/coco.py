"""COCO JSON: keypoints or boxes, as CVAT, COCO Annotator, Roboflow and MMPose write it."""

from typing import Any

from partwise.data.dataset import ObjectClass
from partwise.data.formats.sheet import Entry, Mark, Sheet, numbered
from partwise.data.formats.values import (
    flag,
    keypoints,
    name_of,
    number,
    numbers,
    path_of,
    reading,
    size_of,
)
from partwise.data.notes import Notes
from partwise.errors import LabelError

_MAX_CATEGORY_ID = 2**31 - 1


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "categories" in document


def read(document: dict[str, Any], file: str, notes: Notes) -> Sheet:
    classes: dict[str, ObjectClass] = {}
    for index, category in enumerate(document["categories"], 1):
        with reading(f"category {index}"):
            classes[_new_id(category, classes)] = _read_category(category)
    entries: dict[str, Entry] = {}
    for index, image in enumerate(document["images"], 1):
        with reading(f"image {index}"):
            entries[_new_id(image, entries)] = _read_image(image, "annotations" in document)
    used = set()
    for index, annotation in enumerate(document.get("annotations", ()), 1):
        with reading(f"annotation {index}"):
            image_id, category_id = _id(annotation["image_id"]), _id(annotation["category_id"])
            if category_id not in classes:
                raise LabelError(f"no category has the id {category_id}. Add it to 'categories'.")
            if image_id not in entries:
                notes.add("Annotations of images that the file doesn't list were left out", file)
                continue
            used.add(category_id)
            entries[image_id].marks.append(_read_annotation(annotation, classes[category_id]))
            entries[image_id].labelled = True
    # Roboflow adds a parent of all classes, which may share its name with one of them.
    parents = {str(category.get("supercategory")) for category in document["categories"]}
    declared = [kind for key, kind in classes.items() if key in used or kind.name not in parents]
    return Sheet(file, list(entries.values()), declared)


def _id(value: Any) -> str:
    """One key for 7, 7.0 and "7"."""
    return name_of(value).removesuffix(".0")


def _new_id(record: dict[str, Any], taken: dict[str, Any]) -> str:
    if (key := _id(record["id"])) in taken:
        raise LabelError(f"the id {key} is used twice. Give each its own.")
    return key


def _read_category(category: dict[str, Any]) -> ObjectClass:
    key = _id(category["id"])
    names = category.get("keypoints") or []
    if not isinstance(names, list):
        raise LabelError("'keypoints' must be a list of the parts' names.")
    category_id = int(key) if key.isdecimal() and int(key) <= _MAX_CATEGORY_ID else None
    return ObjectClass(name_of(category["name"]), tuple(map(name_of, names)), category_id)


def _read_image(image: dict[str, Any], has_annotations: bool) -> Entry:
    return Entry(
        (path_of(image["file_name"]),),
        size=size_of(image.get("width"), image.get("height")),
        labelled=has_annotations and flag(image.get("annotated", True)),  # COCO Annotator's field
    )


def _read_annotation(annotation: dict[str, Any], kind: ObjectClass) -> Mark:
    mark = Mark(kind.name, ignored=flag(annotation.get("iscrowd")))
    if annotation.get("bbox"):
        x, y, width, height = numbers(annotation["bbox"], 4, "'bbox'")
        mark.box_xyxy = (x, y, x + width, y + height)
    elif (polygons := annotation.get("segmentation")) and isinstance(polygons, list):
        outline = [number(value) for polygon in polygons for value in polygon]
        xs, ys = outline[0::2], outline[1::2]
        mark.box_xyxy = (min(xs), min(ys), max(xs), max(ys)) if ys else None
    if values := annotation.get("keypoints"):
        mark.part_names = kind.parts or numbered(len(values) // 3)
        mark.parts = keypoints(values, len(mark.part_names))
    return mark
