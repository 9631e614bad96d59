"""YOLO's text files (boxes, pose or polygons), one a photo, with data.yaml or a list of names."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from partwise.data.dataset import ObjectClass, Split, Visibility
from partwise.data.files import safe_path, stem_of
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel, corners_of, numbered
from partwise.data.importing.splits import split_of_word
from partwise.data.importing.validate_labels import check_object_count, check_part_count
from partwise.data.importing.values import keypoints, name_of, number, numbers, path_of, reading
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")

_ROW = re.compile(r"(?:^|[\r\n])[ \t]*\d+(?:\.0*)?(?:[ \t,;]+[-+\d.eE]+){4}")
# A folder that is named for training and for another split is for training.
_SPLIT_KEYS: dict[str, Split] = {"train": "train", "test": "test", "val": "valid", "valid": "valid"}


@dataclass
class YoloConfig:
    """What data.yaml or a list of names says of the text files below it."""

    file: str = ""
    classes: dict[int, ObjectClass] = field(default_factory=dict)
    keypoint_shape: tuple[int, int] | None = None  # parts, and values for each
    folders: list[tuple[str, Split]] = field(default_factory=list)


def recognises(text: str, file: str) -> bool:
    if _ROW.search(text):
        return True
    in_labels = "labels" in file.lower().split("/")[:-1]
    return (in_labels or not text.strip()) and not split_of_word(stem_of(file))


def read_config(document: Any, file: str) -> YoloConfig | None:
    if not (isinstance(document, dict) and document.keys() & {"names", "nc", "kpt_shape"}):
        return None
    config = YoloConfig(file)
    count = 0
    if document.get("kpt_shape"):
        count, values = map(round, numbers(document["kpt_shape"], 2, "'kpt_shape'"))
        check_part_count(count)
        if count < 1 or values not in (2, 3):
            raise LabelError("'kpt_shape' must be [number of parts, 2 or 3].")
        config.keypoint_shape = count, values
    part_names = document.get("kpt_names") or {}
    for index, name in _by_index(document.get("names") or {}).items():
        own = part_names
        if isinstance(part_names, dict):
            own = part_names.get(str(index), part_names.get(name, numbered(count)))
        if isinstance(own, str) or len(own) > count:
            raise LabelError(
                f"'kpt_names' must list at most {count} parts a class, as kpt_shape says."
            )
        config.classes[index] = ObjectClass(name_of(name), tuple(map(name_of, own)))
    for key, split in _SPLIT_KEYS.items():
        written = document.get(key) or []
        for folder in written if isinstance(written, list) else [written]:
            config.folders.append((f"/{safe_path(path_of(folder)).casefold()}/", split))
    return config


def read_name_list(text: str, file: str) -> YoloConfig:
    names = [name_of(line) for line in text.splitlines() if line.strip()]
    return YoloConfig(file, {index: ObjectClass(name) for index, name in enumerate(names)})


def read(text: str, file: str, config: YoloConfig, log: WarningLog) -> LabelFile:
    photo = re.sub(r"^(.*/)?labels/", r"\1images/", posixpath.splitext(file)[0], flags=re.I)
    split = next((s for folder, s in config.folders if folder in f"/{photo.casefold()}"), None)
    record = ImageRecord((photo,), units="fractions", split=split)
    for line_number, line in enumerate(text.splitlines(), 1):
        if row := line.partition("#")[0].strip():
            with reading(f"line {line_number}"):
                record.labels.append(_read_row(row, config, file, log))
            check_object_count(len(record.labels), file)
    return LabelFile(file, [record], named_after_photo=True)


def _by_index(names: Any) -> dict[int, Any]:
    if isinstance(names, dict):
        return dict(sorted((int(index), name) for index, name in names.items()))
    if not isinstance(names, list):
        raise LabelError("'names' must list the classes, as in [cat, dog].")
    return dict(enumerate(names))


def _read_row(row: str, config: YoloConfig, file: str, log: WarningLog) -> RawLabel:
    cells = re.split(r"\s*;\s*|,?\s+", row)
    index, *values = map(number, cells if len(cells) > 1 else row.split(","))
    if not index.is_integer() or index < 0 or (config.classes and index not in config.classes):
        known = f"one of those in '{config.file}'" if config.classes else "a whole number from 0"
        raise LabelError(f"the class {index:g} is not {known}.")
    if len(values) < 4:
        raise LabelError("a row must have a class, then a box's centre x, y, width and height.")
    cls = config.classes.get(int(index))
    if cls is None:
        log.add(
            "No data.yaml or classes.txt names these classes, so they go by number", f"{index:g}"
        )
    x, y, width, height, *rest = values
    box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    raw = RawLabel(cls.name if cls else f"{index:g}", box)
    if not rest:
        return raw
    if config.keypoint_shape:
        count, per_part = config.keypoint_shape
    elif len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}:
        count, per_part = len(rest) // 3, 3
    elif config.file and len(rest) % 2 == 0:
        log.add("With no kpt_shape given, long rows were read as polygons, for their boxes", file)
        return RawLabel(raw.class_name, corners_of(np.reshape(values, (-1, 2))))
    else:
        raise LabelError(
            f"{len(values) + 1} values are more than a box. Add a data.yaml with the classes' "
            "'names' and, for pose, 'kpt_shape'."
        )
    if len(rest) != count * per_part:
        raise LabelError(
            f"there are {len(values) + 1} values, but kpt_shape [{count}, {per_part}] in "
            f"'{config.file}' takes {5 + count * per_part}."
        )
    parts = keypoints(rest if per_part == 3 else _with_visibility(rest), count)
    # Classes with fewer parts than kpt_shape fill their rows with unlabelled ones.
    raw.part_names = cls.parts if cls and config.keypoint_shape else numbered(count)
    raw.parts = parts[: len(raw.part_names)]
    if parts[len(raw.part_names) :].any():
        raise LabelError(f"more parts are labelled than 'kpt_names' lists for '{raw.class_name}'.")
    return raw


def _with_visibility(xy: list[float]) -> list[float]:
    """With two values a part, an unlabelled one is written as 0 0, or as negative numbers."""
    return [
        value
        for x, y in zip(xy[0::2], xy[1::2], strict=True)
        for value in (x, y, Visibility.VISIBLE if x > 0 or y > 0 else Visibility.UNLABELLED)
    ]
