"""TPS landmark files, as tpsDig and geomorph write them. Their y runs up from the bottom edge."""

import re
from dataclasses import dataclass, field

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel, numbered
from partwise.data.importing.validate_labels import check_part_count
from partwise.data.importing.values import number, numbers, path_of, reading
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

_FIRST_LINE = re.compile(r"(?:^|[\r\n])[ \t]*LM3?[ \t]*=", re.IGNORECASE)
_BLANKS = ("na", "nan")


@dataclass
class _Specimen:
    line: int
    count: int
    parts: list[tuple[float, float, int]] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)


def recognises(text: str) -> bool:
    return bool(_FIRST_LINE.search(text))


def read(text: str, file: str, log: WarningLog) -> LabelFile:
    specimens = _read_specimens(text)
    count = next((specimen.count for specimen in specimens if specimen.count), 0)
    names = numbered(count)
    records: dict[str, ImageRecord] = {}
    for specimen in specimens:
        with reading(f"the specimen on line {specimen.line}"):
            if len(specimen.parts) != specimen.count:
                raise LabelError(f"LM={specimen.count}, but {len(specimen.parts)} points follow.")
            if specimen.count not in (0, count):
                raise LabelError(
                    f"it has {specimen.count} landmarks, and the first has {count}. "
                    "Write a missing landmark as -1 -1."
                )
            if not (written := specimen.fields.get("IMAGE") or specimen.fields.get("ID")):
                raise LabelError("it names no photo. Add an IMAGE= line.")
            path = path_of(written.strip('"'))
        if specimen.fields.keys() & {"CURVES", "OUTLINES"}:
            log.add("Curves and outlines are not used, and were left out", f"{file} ({path})")
        record = records.setdefault(path, ImageRecord((path,), units="pixels_y_up", labelled=False))
        if any(visibility for _, _, visibility in specimen.parts):
            record.labels.append(RawLabel(None, None, names, np.array(specimen.parts, dtype=float)))
            record.labelled = True
    return LabelFile(file, list(records.values()))


def _read_specimens(text: str) -> list[_Specimen]:
    specimens: list[_Specimen] = []
    for line_number, line in enumerate(text.splitlines(), 1):
        key, is_field, value = (piece.strip() for piece in line.partition("="))
        if not key or key.startswith("#"):
            continue
        with reading(f"line {line_number}"):
            if key.upper() == "LM3":
                raise LabelError("these landmarks are 3-D. Give their positions in the photos.")
            if key.upper() == "LM":
                specimens.append(_Specimen(line_number, round(number(value))))
                check_part_count(specimens[-1].count)
            elif not specimens:
                continue  # a title
            elif is_field:
                if (
                    specimens[-1].fields.setdefault(key.upper(), value) != value
                    and key.upper() == "IMAGE"
                ):
                    raise LabelError("this is a specimen's second IMAGE=. Is an LM= line missing?")
            elif not specimens[-1].fields:  # after a field, points are those of a curve
                specimens[-1].parts.append(_read_point(key))
    return specimens


def _read_point(line: str) -> tuple[float, float, int]:
    values = re.split(r"\s*;\s*|,?\s+", line)
    values = values if len(values) > 1 else line.split(",")
    if all(value.lower() in _BLANKS for value in values):
        return 0, 0, Visibility.UNLABELLED
    x, y = numbers(values, 2, "a landmark")
    # tpsDig marks a missing landmark as -1 -1; other programs use -999.
    return (0, 0, Visibility.UNLABELLED) if x < 0 and y < 0 else (x, y, Visibility.VISIBLE)
