"""COCO JSON: keypoints or boxes, as CVAT, COCO Annotator, Roboflow and MMPose write it."""

from typing import Any

from partwise.data.dataset import ObjectClass
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel, numbered
from partwise.data.importing.values import flag, keypoints, name_of, numbers, reading, record_of
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

_MAX_CATEGORY_ID = 2**31 - 1


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "categories" in document


def read(document: dict[str, Any], file: str, log: WarningLog) -> LabelFile:
    classes: dict[str, ObjectClass] = {}
    for index, category in enumerate(document["categories"], 1):
        with reading(f"category {index}"):
            classes[_new_id(category, classes)] = _read_category(category)
    records: dict[str, ImageRecord] = {}
    for index, image in enumerate(document["images"], 1):
        with reading(f"image {index}"):
            records[_new_id(image, records)] = _read_image(image, "annotations" in document)
    used = set()
    for index, annotation in enumerate(document.get("annotations", ()), 1):
        with reading(f"annotation {index}"):
            image_id, category_id = _id(annotation["image_id"]), _id(annotation["category_id"])
            if category_id not in classes:
                raise LabelError(f"no category has the id {category_id}. Add it to 'categories'.")
            if image_id not in records:
                log.add("Annotations of images that the file doesn't list were left out", file)
                continue
            used.add(category_id)
            records[image_id].labels.append(_read_annotation(annotation, classes[category_id]))
            records[image_id].labelled = True
    # Roboflow adds a parent of all classes, which may share its name with one of them.
    parents = {str(category.get("supercategory")) for category in document["categories"]}
    declared = [cls for key, cls in classes.items() if key in used or cls.name not in parents]
    return LabelFile(file, list(records.values()), declared)


def _id(value: Any) -> str:
    """One key for 7, 7.0 and "7"."""
    return name_of(value).removesuffix(".0")


def _new_id(item: dict[str, Any], taken: dict[str, Any]) -> str:
    if (key := _id(item["id"])) in taken:
        raise LabelError(f"the id {key} is used twice. Give each its own.")
    return key


def _read_category(category: dict[str, Any]) -> ObjectClass:
    key = _id(category["id"])
    names = category.get("keypoints") or []
    if not isinstance(names, list):
        raise LabelError("'keypoints' must be a list of the parts' names.")
    category_id = int(key) if key.isdecimal() and int(key) <= _MAX_CATEGORY_ID else None
    return ObjectClass(name_of(category["name"]), tuple(map(name_of, names)), category_id)


def _read_image(image: dict[str, Any], has_annotations: bool) -> ImageRecord:
    record = record_of(image["file_name"], image.get("width"), image.get("height"))
    record.labelled = has_annotations and flag(image.get("annotated", True))  # COCO Annotator's
    return record


def _read_annotation(annotation: dict[str, Any], cls: ObjectClass) -> RawLabel:
    raw = RawLabel(cls.name, ignored=flag(annotation.get("iscrowd")))
    if annotation.get("bbox"):
        x, y, width, height = numbers(annotation["bbox"], 4, "'bbox'")
        raw.box_xyxy = (x, y, x + width, y + height)
    elif (polygons := annotation.get("segmentation")) and isinstance(polygons, list):
        outline = [
            value for polygon in polygons for value in numbers(polygon, len(polygon), "a polygon")
        ]
        xs, ys = outline[0::2], outline[1::2]
        raw.box_xyxy = (min(xs), min(ys), max(xs), max(ys)) if ys else None
    if values := annotation.get("keypoints"):
        raw.part_names = cls.parts or numbered(len(values) // 3)
        raw.parts = keypoints(values, len(raw.part_names))
    return raw
