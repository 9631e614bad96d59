"""COCO JSON: keypoints or boxes, as CVAT, COCO Annotator, Roboflow and MMPose write it."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass
from partwise.data.importing.group_shapes import turned_outline
from partwise.data.importing.records import (
    EXPORTER,
    ImageRecord,
    LabelFile,
    RawLabel,
    corners_of,
    numbered,
)
from partwise.data.importing.splits import declared_split
from partwise.data.importing.values import (
    Faults,
    flag,
    individual_in,
    keypoints,
    name_of,
    number,
    numbers,
    reading,
    record_of,
    with_flip_idx,
    with_skeleton,
)
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

_MAX_CATEGORY_ID = 2**31 - 1
UNLABELLED_KEY = "unlabelled_images"  # listed in 'images', they would count as showing no object


def recognises(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "categories" in document


def read(document: dict[str, Any], file: str, log: WarningLog) -> LabelFile:
    info = document.get("info")
    own_export = isinstance(info, dict) and info.get("exported_by") == EXPORTER
    classes: dict[str, ObjectClass] = {}
    for index, category in enumerate(document["categories"], 1):
        with reading(f"category {index}"):
            cls = with_flip_idx(_read_category(category), category.get("flip_idx"), file, log)
            edges = category.get("skeleton")  # COCO counts parts from 1, and some tools from 0
            first = 0 if re.search(r"\b0\b", str(edges)) else 1
            classes[_new_id(category, classes)] = with_skeleton(cls, edges, first)
    records: dict[str, ImageRecord] = {}
    for index, image in enumerate(document["images"], 1):
        with reading(f"image {index}"):
            records[_new_id(image, records)] = _read_image(image, "annotations" in document)
    annotations = document.get("annotations", ())
    used = set()
    with Faults() as faults:
        for index, annotation in enumerate(annotations, 1):
            with faults.at(f"annotation {index}"):
                image_id, category_id = _id(annotation["image_id"]), _id(annotation["category_id"])
                if category_id not in classes:
                    raise LabelError(
                        f"no category has the id {category_id}. Add it to 'categories'."
                    )
                if image_id not in records:
                    log.add("Annotations of images that the file doesn't list were left out", file)
                    continue
                used.add(category_id)
                records[image_id].labels.append(_read_annotation(annotation, classes[category_id]))
                records[image_id].labelled = True
    if all(_is_mask(each) and flag(each.get("iscrowd")) for each in annotations):
        for raw in (raw for record in records.values() for raw in record.labels if raw.ignored):
            log.add("Masks that are all marked 'iscrowd' were read as single objects", file)
            raw.ignored = False
    _refuse_pooled_keypoints(document["categories"], used)
    # Roboflow adds a parent of all classes, which may share its name with one of them.
    parents = {str(category.get("supercategory")) for category in document["categories"]}
    declared = [cls for key, cls in classes.items() if key in used or cls.name not in parents]
    unlabelled = [_read_image(image, False) for image in document.get(UNLABELLED_KEY, ())]
    parsed = LabelFile(file, [*records.values(), *unlabelled], declared)
    parsed.numeric_flags, parsed.own_export = True, own_export
    return parsed


def _refuse_pooled_keypoints(categories: list[dict[str, Any]], used: set[str]) -> None:
    for category in categories:
        is_pool = category["name"] == category.get("supercategory") == "default"
        if is_pool and category.get("keypoints") and _id(category["id"]) in used:
            raise LabelError(
                "Label Studio's COCO export puts all of a photo's points in one object, 'default', "
                "and loses some. Export the project as JSON instead."
            )


def _is_mask(annotation: dict[str, Any]) -> bool:
    return isinstance(annotation.get("segmentation"), dict)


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
    record.split = declared_split(image)
    return record


def _read_annotation(annotation: dict[str, Any], cls: ObjectClass) -> RawLabel:
    attributes = annotation.get("attributes")
    raw = RawLabel(cls.name, ignored=flag(annotation.get("iscrowd")))
    if not isinstance(attributes, dict):
        attributes = {}
    elif _is_mask(
        annotation
    ):  # CVAT sets 'iscrowd' on every mask, and has its own field for crowds
        raw.ignored = raw.ignored and flag(attributes.get("is_crowd"))
    raw.individual = individual_in(attributes)
    if annotation.get("bbox"):
        x, y, width, height = numbers(annotation["bbox"], 4, "'bbox'")
        raw.box_xyxy = (x, y, x + width, y + height)
        if angle_deg := number(attributes.get("rotation") or 0):
            raw.outline_xy = turned_outline(raw.box_xyxy, angle_deg)
            raw.box_xyxy = corners_of(raw.outline_xy)
        elif not cls.parts:
            with suppress(LabelError, TypeError):  # the box will do without it
                raw.outline_xy = _outline(annotation)
    elif (outline := _outline(annotation)) is not None:
        raw.box_xyxy, raw.outline_xy = corners_of(outline), outline
    if values := annotation.get("keypoints"):
        raw.part_names = cls.parts or numbered(len(values) // 3)
        raw.parts = keypoints(values, len(raw.part_names))
    return raw


def _outline(annotation: dict[str, Any]) -> Floats | None:
    """The (N, 2) points of all its polygons."""
    if not isinstance(polygons := annotation.get("segmentation"), list):
        return None
    values = [value for each in polygons for value in numbers(each, len(each), "a polygon")]
    return np.reshape(values[: len(values) // 2 * 2], (-1, 2)) if len(values) > 1 else None
