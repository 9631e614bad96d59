"""YOLO's text files, one a photo: boxes, pose or polygons."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.importing.formats.yolo_config import YoloConfig
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel, corners_of, numbered
from partwise.data.importing.validate_labels import check_object_count
from partwise.data.importing.values import Faults, keypoints, numbers_in, reading
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

_ROW = re.compile(r"(?:^|[\r\n])[ \t]*\d+(?:\.0*)?(?:[ \t,;]+[-+\d.eE]+){4}")


@dataclass(frozen=True)
class _RowLayout:
    """What follows the class in rows that are longer than a box."""

    keypoint_shape: tuple[int, int] | None = None  # with 0 parts, as many as each row has
    polygons: bool = False
    scored_polygons: bool = False


def has_rows(text: str) -> bool:
    return bool(_ROW.search(text))


def photo_of(file: str) -> str:
    """The path, less its extension, at which Ultralytics expects a text file's photo."""
    return re.sub(r"^(.*/)?labels/", r"\1images/", posixpath.splitext(file)[0], flags=re.I)


def read(
    files: Collection[str],
    text_of: Callable[[str], str],
    config: YoloConfig,
    faults: Faults,
    log: WarningLog,
) -> list[LabelFile]:
    """Read the files of one config together, as no one row tells a polygon from keypoints."""
    layout = _row_layout(map(text_of, files), config)
    parsed = []
    for file in files:
        record = ImageRecord((photo_of(file),), units="fractions")
        with faults.at(f"'{file}'"):
            for line, row in _rows(text_of(file)):
                with reading(f"line {line}"):
                    record.labels.append(_read_label(numbers_in(row), config, layout, file, log))
                check_object_count(len(record.labels), file)
        parsed.append(LabelFile(file, [record], named_after_photo=True, numeric_flags=True))
        parsed[-1].own_export = config.own_export
    return parsed


def _rows(text: str) -> Iterator[tuple[int, str]]:
    for line_number, line in enumerate(text.splitlines(), 1):
        if row := line.partition("#")[0].strip():
            yield line_number, row


def _row_layout(texts: Iterable[str], config: YoloConfig) -> _RowLayout:
    """Without kpt_shape, values after the box are keypoints only if they can be nothing else."""
    if config.keypoint_shape:
        return _RowLayout(config.keypoint_shape)
    lengths, has_two, all_flags = set(), False, True
    for _, row in chain.from_iterable(map(_rows, texts)):
        with suppress(LabelError):  # reported when the row is read
            if len(tail := numbers_in(row)[5:]) > 1:
                lengths.add(len(tail))
                has_two |= 2 in tail[2::3]
                all_flags &= len(tail) % 3 == 0 and set(tail[2::3]) <= {0, 1, 2}
    odd = [length % 2 for length in lengths]
    if all_flags and (has_two or any(odd)):  # a polygon has an even count of values, none above 1
        return _RowLayout((0, 3))
    return _RowLayout(polygons=bool(config.file), scored_polygons=len(odd) > 1 and all(odd))


def _read_label(
    row: list[float], config: YoloConfig, layout: _RowLayout, file: str, log: WarningLog
) -> RawLabel:
    index, *values = row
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
    count, per_part = layout.keypoint_shape or (0, 0)
    count = count or (len(values) - 4) // 3
    scored = layout.scored_polygons or len(values) in (5, 5 + count * per_part)
    if scored and len(values) > 4 and 0 <= values[-1] <= 1:
        log.add("Rows end in a model's confidence; check these predicted labels", file)
        values.pop()
    x, y, width, height, *rest = values
    box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    raw = RawLabel(cls.name if cls else f"{index:g}", box)
    if not rest:
        return raw
    if layout.polygons and len(rest) % 2 == 0:
        if not config.own_export:
            log.add("With no kpt_shape given, long rows were read as polygons", file)
        outline = np.reshape(values, (-1, 2))
        return RawLabel(raw.class_name, corners_of(outline), outline_xy=outline)
    if not layout.keypoint_shape:
        raise LabelError(
            f"{len(row)} values are more than a box. Add a data.yaml with the classes' "
            "'names' and, for pose, 'kpt_shape'."
        )
    if len(rest) != count * per_part:
        raise LabelError(
            f"there are {len(row)} values, but kpt_shape [{count}, {per_part}] in "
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
