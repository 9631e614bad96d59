"""DOTA's text files, one a photo: four corners in pixels, a class, and whether it is difficult."""

import posixpath
import re

import numpy as np

from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel, corners_of
from partwise.data.importing.validate_labels import check_object_count
from partwise.data.importing.values import name_of, numbers_in, reading
from partwise.errors import LabelError

_HEADER = re.compile(r"(imagesource|gsd):", re.IGNORECASE)
_ROW = re.compile(r"((?:-?\d[\d.]*\s+){8})(?!(?i:nan?|inf)\b)([^\W\d].*?)(?:\s([012]))?")


def recognises(text: str) -> bool:
    first = next((line.strip() for line in text[:4096].splitlines() if line.strip()), "")
    return bool(_HEADER.match(first) or _ROW.fullmatch(first))


def read(text: str, file: str) -> LabelFile:
    stem = posixpath.splitext(file)[0]
    record = ImageRecord((re.sub(r"(?i)(^|/)(labelTxt|labels|annfiles)/", r"\1images/", stem),))
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or _HEADER.match(line):
            continue
        with reading(f"line {number}"):
            if not (row := _ROW.fullmatch(line)):
                raise LabelError("a row must have four corners' x and y, and then a class.")
            outline = np.reshape(numbers_in(row[1]), (4, 2))
            label = RawLabel(name_of(row[2].strip()), corners_of(outline), outline_xy=outline)
            label.ignored = row[3] in ("1", "2")
            record.labels.append(label)
        check_object_count(len(record.labels), file)
    return LabelFile(file, [record], named_after_photo=True)
