"""Reading single values out of label files, with errors that say where and what."""

import math
import reprlib
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import chardet
import numpy as np

from partwise.arrays import Floats
from partwise.data.importing.records import ImageRecord
from partwise.data.importing.validate_labels import check_part_count
from partwise.errors import LabelError, LimitError

# A label file has too few words to tell more of the one-byte code pages apart.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Report a missing field or a value of the wrong kind as a LabelError at `place`.

    Nested uses add up, as in "'labels.json', annotation 12: …".
    """
    try:
        yield
    except (LabelError, LimitError) as error:
        within = getattr(error, "__cause__", None) is not None
        raise type(error)(f"{place}{',' if within else ':'} {error}") from error
    except KeyError as error:
        raise LabelError(f"{place}: the field {error} is missing. Add it.") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise LabelError(
            f"{place}: this is not laid out as the format requires ({error}). Export it again."
        ) from error
    except RecursionError as error:
        raise LimitError(f"{place}: it is nested too deeply to be a label file.") from error


def decode_text(data: bytes) -> str:
    """The text of a label file, whichever encoding it was saved in."""
    found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)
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
    return unicodedata.normalize("NFC", " ".join(path_of(value).split()))


def record_of(path: Any, width: Any = None, height: Any = None) -> ImageRecord:
    """A photo's record, with its declared size. Tools that don't know that write 0 or nothing."""
    w, h = (round(number(str(side or "").strip() or 0)) for side in (width, height))
    return ImageRecord((path_of(path),), size=(w, h) if min(w, h) > 0 else None)


def keypoints(values: Sequence[Any], count: int) -> Floats:
    """COCO's and YOLO's flat x, y, visibility list as (count, 3)."""
    check_part_count(count)
    if len(values) != 3 * count:
        raise LabelError(
            f"there are {len(values)} keypoint values, but {count} parts take {3 * count}: "
            "x, y and visibility for each."
        )
    parts = np.array(values, dtype=np.float64).reshape(count, 3)
    if wrong := set(parts[:, 2].tolist()) - {0, 1, 2}:
        raise LabelError(
            f"the visibility {wrong.pop():g} is not 0 (unlabelled), 1 (hidden) or 2 (visible)."
        )
    parts[parts[:, 2] == 0] = 0
    if not np.isfinite(parts).all():
        raise LabelError("a labelled keypoint has no position. Give it one, or visibility 0.")
    return parts
