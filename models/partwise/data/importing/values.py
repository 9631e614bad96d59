"""Reading single values out of label files, with errors that say where and what."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Self

import chardet
import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass
from partwise.data.importing.records import ImageRecord
from partwise.data.importing.tables import is_blank
from partwise.data.importing.validate_labels import (
    check_part_count,
    has_control_character,
    swaps_pairs,
)
from partwise.data.warning_log import WarningLog
from partwise.errors import ImageError, LabelError, LimitError
from partwise.limits import MAX_NAME_LENGTH

# A label file has too few words to tell more of the one-byte code pages apart.
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp932",
    "gb18030",
)
_LIKE_ASCII = ("utf-7", "hz")  # a photo's name with + or ~ in it could pass for these
_BETWEEN_NUMBERS = re.compile(r"\s*;\s*|,?\s+")


@dataclass(slots=True)
class _Place:
    """A context manager as a class, which is several times as quick for each line of a file."""

    name: str
    on_error: Callable[[LabelError | ImageError], None] | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _trace: object) -> bool:
        if error is None:
            return False
        placed = _with_place(error, self.name) if self.name else error
        if placed is not error:
            placed.__cause__ = error
        if self.on_error and isinstance(placed, LabelError | ImageError):
            self.on_error(placed)
            return True
        raise placed


def _with_place(error: BaseException, place: str) -> BaseException:
    if isinstance(error, LabelError | LimitError):
        return type(error)(f"{place}{':' if error.__cause__ is None else ','} {error}")
    if isinstance(error, KeyError):
        return LabelError(f"{place}: the field {error} is missing. Add it.")
    if isinstance(error, ValueError | TypeError | AttributeError | IndexError | OverflowError):
        return LabelError(
            f"{place}: this is not laid out as the format requires ({error}). Export it again."
        )
    if isinstance(error, RecursionError):
        return LimitError(f"{place}: it is nested too deeply to be a label file.")
    return error


def reading(place: str) -> AbstractContextManager[None]:
    """Report a missing field or a value of the wrong type as a LabelError at `place`.

    Nested uses add up, as in "'labels.json', annotation 12: …".
    """
    return _Place(place)


class Faults:
    """Gathers the errors of several rows or files, and raises them as one at the block's end.

    Work stops at `limit` errors, so that a wholly wrong file is refused quickly.
    """

    def __init__(self, limit: int = 3) -> None:
        self._limit = limit
        self._errors: list[LabelError | ImageError] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, raised: object, *_: object) -> None:
        if self._errors and raised is None:
            self._raise()

    def at(self, place: str = "") -> AbstractContextManager[None]:
        """Like `reading`, but an error ends only this block. Without `place`, it stays as it is."""
        return _Place(place, self._add)

    def _add(self, error: LabelError | ImageError) -> None:
        self._errors.append(error)
        if len(self._errors) >= self._limit:
            self._raise("There may be more.")

    def _raise(self, *more: str) -> None:
        first = self._errors[0]
        error_type = ImageError if isinstance(first, ImageError) else LabelError
        raise error_type(" ".join([*map(str, self._errors), *more])) from first


def decode_text(data: bytes) -> str:
    """The text of a label file, whichever encoding it was saved in."""
    found = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        include_encodings=None if data.startswith(b"<?xml") else _ENCODINGS,  # XML may declare any
        exclude_encodings=_LIKE_ASCII,
    )
    return data.decode(found["encoding"] or "utf-8", errors="replace")


def number(value: Any) -> float:
    """A finite number, which in text may have a decimal comma."""
    try:
        found = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        found = math.nan
    if not math.isfinite(found) or isinstance(value, bool):
        raise LabelError(f"{reprlib.repr(value)} is not a number. Correct it.")
    return found


def numbers(values: Sequence[Any], count: int, what: str) -> list[float]:
    if not isinstance(values, list | tuple) or len(values) != count:
        raise LabelError(f"{what} must be {count} numbers, not {reprlib.repr(values)}.")
    return [number(value) for value in values]


def numbers_in(line: str) -> list[float]:
    """The numbers of a line, between which stand spaces, semicolons or else commas."""
    return _plain_numbers(line) or list(map(number, _cells_in(line)))


def point_in(line: str) -> tuple[float, float] | None:
    """The x and y on a line, or None for a missing point, such as "NA NA"."""
    if len(found := _plain_numbers(line)) == 2:
        return found[0], found[1]
    if is_blank(*(cells := _cells_in(line))):
        return None
    x, y = numbers(cells, 2, "a point")
    return x, y


def _plain_numbers(line: str) -> list[float]:
    """The usual case, quickly: finite numbers between spaces. Nothing for any other line."""
    try:
        found = list(map(float, line.split()))
    except ValueError:
        return []
    return found if math.isfinite(sum(found)) else []


def _cells_in(line: str) -> list[str]:
    cells = _BETWEEN_NUMBERS.split(line := line.strip(" \t,;").replace('"', ""))
    return cells if len(cells) > 1 else line.split(",")


def flag(value: Any) -> bool:
    """A yes or no, as 1, true or "True"."""
    word = str(value or 0).strip().lower()
    if word in ("1", "1.0", "true", "yes"):
        return True
    if word in ("", "0", "0.0", "false", "no", "unspecified"):
        return False
    raise LabelError(f"{reprlib.repr(value)} is neither 0 nor 1. Correct it.")


def path_of(value: Any) -> str:
    """A photo's name or path. It may be written as a number."""
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise LabelError(f"{reprlib.repr(value)} is not a name. Give one.")
    return str(value).strip()


def name_of(value: Any) -> str:
    """The name of a class or part, with one form of each accent and one kind of space."""
    name = " ".join(path_of(value).split())
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def individual_in(attributes: Mapping[str, Any]) -> str | None:
    """The individual that a shape's attributes name, if they do."""
    given = {key.strip().lower(): value for key, value in attributes.items()}
    values = (given.get(key) for key in ("individual", "identity", "name"))
    names = (name_of(value) for value in values if isinstance(value, str) and value.strip())
    usable = (n for n in names if len(n) <= MAX_NAME_LENGTH and not has_control_character(n))
    return next((name for name in usable if name != "__undefined__"), None)  # CVAT's for no choice


def keyword_of(value: Any) -> str:
    """A word as it is compared: in lower case and plain letters, with no closing full stop."""
    return unicodedata.normalize("NFKC", name_of(value)).casefold().rstrip(".")


def record_of(path: Any, width: Any = None, height: Any = None) -> ImageRecord:
    """A photo's record, with its declared size. Tools that don't know that write 0 or nothing."""
    w, h = (round(number(str(side or "").strip() or 0)) for side in (width, height))
    return ImageRecord((path_of(path),), size=(w, h) if min(w, h) > 0 else None)


def keypoints(values: Sequence[Any], count: int) -> Floats:
    """COCO's and YOLO's flat x, y, visibility list as (count, 3). Confidences are kept."""
    check_part_count(count)
    if len(values) != 3 * count:
        raise LabelError(
            f"there are {len(values)} keypoint values, but {count} parts take {3 * count}: "
            "x, y and visibility for each."
        )
    parts = np.array(values, dtype=np.float64).reshape(count, 3)
    if wrong := [value for value in parts[:, 2].tolist() if not (0 <= value <= 1 or value == 2)]:
        raise LabelError(
            f"the visibility {wrong.pop():g} is not 0 (unlabelled), 1 (hidden) or 2 (visible)."
        )
    parts[parts[:, 2] == 0] = 0
    if not np.isfinite(parts).all():
        raise LabelError("a labelled keypoint has no position. Give it one, or visibility 0.")
    return parts


def with_flip_idx(cls: ObjectClass, written: Any, file: str, log: WarningLog) -> ObjectClass:
    """The class with the mirror pairs that a file gives it, if it gives any that can be right."""
    if not written or not cls.parts:
        return cls
    flip_idx = [int(str(each)) if str(each).isdecimal() else -1 for each in written]
    if not swaps_pairs(flip_idx, len(cls.parts)):
        log.add("A flip_idx that doesn't swap parts in pairs was passed over", file)
        return cls
    return replace(cls, flip_idx=tuple(flip_idx)).with_parts(cls.parts)


def with_skeleton(cls: ObjectClass, written: Any, first: int) -> ObjectClass:
    """The class with the edges that a file gives it, whose parts count from `first`.

    A skeleton is only drawn, so edges that name no two parts are passed over.
    """
    index = {str(part + first): part for part in range(len(cls.parts))}
    edges = [
        (index[str(edge[0])], index[str(edge[1])])
        for edge in (written if isinstance(written, list) else ())
        if isinstance(edge, list | tuple) and len(edge) == 2 and {*map(str, edge)} <= index.keys()
    ]
    return replace(cls, skeleton=tuple(dict.fromkeys(edges))[: 4 * len(cls.parts)])
