"""TPS landmark files, as tpsDig and geomorph write them. Their y runs up from the bottom edge."""

import re
from dataclasses import dataclass, field

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel, numbered
from partwise.data.importing.validate_labels import check_part_count
from partwise.data.importing.values import Faults, number, path_of, point_in
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError
from partwise.limits import MAX_PARTS

_FIRST_LINE = re.compile(r"(?:^|[\r\n])[ \t]*LM3?[ \t]*=", re.IGNORECASE)

Part = tuple[float, float, int]  # x, y and Visibility


@dataclass
class Specimen:
    line: int
    count: int
    landmarks: list[Part] = field(default_factory=list)
    curves: list[list[Part]] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)


def recognises(text: str) -> bool:
    return bool(_FIRST_LINE.search(text))


def read(by_file: dict[str, list[Specimen]], faults: Faults, log: WarningLog) -> list[LabelFile]:
    """Read all TPS files together, as parts have only an order, which must be one in all."""
    specimens = [specimen for own in by_file.values() for specimen in own]
    count = next((specimen.count for specimen in specimens if specimen.count), 0)
    # Curve points are semilandmarks, and so parts, only if each specimen has as many.
    layouts = {tuple(map(len, specimen.curves)) for specimen in specimens if specimen.curves}
    n_curve_points = sum(layouts.pop()) if len(layouts) == 1 else 0
    names = numbered(count + (n_curve_points if count + n_curve_points <= MAX_PARTS else 0))
    parsed = []
    for file, own in by_file.items():
        records: dict[str, ImageRecord] = {}
        for specimen in own:
            with faults.at(f"'{file}', the specimen on line {specimen.line}"):
                path = _checked_path(specimen, count)
                empty = ImageRecord((path,), units="pixels_y_up", labelled=False)
                if raw := _label(specimen, count, names, f"{file} ({path})", log):
                    records.setdefault(path, empty).labels.append(raw)
                records.setdefault(path, empty).labelled |= bool(raw)
        parsed.append(LabelFile(file, list(records.values()), may_be_calibrated=True))
    return parsed


def _checked_path(specimen: Specimen, count: int) -> str:
    if len(specimen.landmarks) != specimen.count:
        raise LabelError(f"LM={specimen.count}, but {len(specimen.landmarks)} points follow.")
    if specimen.count not in (0, count):
        raise LabelError(
            f"it has {specimen.count} landmarks, and the first specimen has {count}. "
            "Write a missing landmark as -1 -1."
        )
    if not (written := specimen.fields.get("IMAGE") or specimen.fields.get("ID")):
        raise LabelError("it names no photo. Add an IMAGE= line.")
    return path_of(written.strip('"'))


def _label(
    specimen: Specimen, count: int, names: tuple[str, ...], place: str, log: WarningLog
) -> RawLabel | None:
    parts = np.zeros((len(names), 3))
    parts[: specimen.count] = np.reshape(specimen.landmarks, (-1, 3))
    if specimen.curves and len(names) > count:
        parts[count:] = [point for curve in specimen.curves for point in curve]
    elif specimen.curves:
        log.add(
            f"Curves were left out: to be parts, each specimen's must have as many points, and at "
            f"most {MAX_PARTS} in all",
            place,
        )
    return RawLabel(None, None, names, parts) if parts[:, 2].any() else None


def read_specimens(text: str) -> list[Specimen]:
    specimens: list[Specimen] = []
    with Faults() as faults:
        for line_number, line in enumerate(text.splitlines(), 1):
            key, is_field, value = (piece.strip() for piece in line.partition("="))
            if not key.strip(",;") or key.startswith("#"):
                continue
            with faults.at(f"line {line_number}"):
                if key.upper() == "LM3":
                    raise LabelError("these landmarks are 3-D. Give their positions in the photos.")
                if key.upper() == "LM":
                    specimens.append(Specimen(line_number, round(number(value))))
                    check_part_count(specimens[-1].count)
                elif specimens:  # what comes before the first is a title
                    _read_line(specimens[-1], key, value if is_field else None)
    return specimens


def _read_line(specimen: Specimen, key: str, value: str | None) -> None:
    if value is None and specimen.curves and "POINTS" in specimen.fields:
        specimen.curves[-1].append(_read_point(key))
    elif value is None and not specimen.fields:
        specimen.landmarks.append(_read_point(key))
    elif value is not None:
        specimen.fields.pop("POINTS", None)  # any field ends a curve's points
        if specimen.fields.setdefault(key.upper(), value) != value and key.upper() == "IMAGE":
            raise LabelError("this is a specimen's second IMAGE=. Is an LM= line missing?")
        if key.upper() == "POINTS":
            specimen.curves.append([])


def _read_point(line: str) -> Part:
    """A missing landmark is -1 -1 in tpsDig, -999 -999 in others, and 0 0 in geomorph."""
    x, y = point_in(line) or (0, 0)
    return (
        (0, 0, Visibility.UNLABELLED)
        if max(x, y) < 0 or x == y == 0
        else (x, y, Visibility.VISIBLE)
    )
