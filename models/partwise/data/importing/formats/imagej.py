"""ImageJ's and Fiji's points: "Save As XY Coordinates" for each photo, or a Results table.

Points have no names, so each photo's are one object's parts, in the order of their clicks.
"""

import posixpath
import re
from collections import defaultdict
from contextlib import suppress

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.files import is_photo_name
from partwise.data.importing.records import UNNAMED, ImageRecord, LabelFile, RawLabel
from partwise.data.importing.resolve_paths import PathResolver
from partwise.data.importing.tables import (
    Columns,
    CsvTable,
    find_table,
    headings,
    is_blank,
)
from partwise.data.importing.values import Faults, number, path_of, point_in
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

_USUAL_WORD = r"(?:landmarks?|lms?|points?|pts|xy|coords?|coordinates|results?|roi)"
_ANY_WORD = r"[^\W\d_]+"
_NUMBER_CELL = re.compile(r"(?:^|[\t,;])[-+]?\d[\d.]*(?:[\t,;]|$)|\d\.\d+\s*$")
_HEAD_LINES = 20  # where the points must have begun

Clicks = list[tuple[float, float] | None]  # None for one that is not labelled


def read(text: str, file: str, resolver: PathResolver, log: WarningLog) -> LabelFile | None:
    """A photo's XY coordinates. None if the text holds no points, or no photo has its name."""
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(" \t,;")]
    starts = [index for index, (_, line) in enumerate(lines[:_HEAD_LINES]) if _is_point(line)]
    if not starts or 2 * len(starts) < len(lines[starts[0] : _HEAD_LINES]):
        return None
    if not (path := _own_photo(file, resolver, log)):
        return None
    points = []
    with Faults() as faults:
        # A line above the first point is a title, unless a cell of it is a number.
        broken = [(n, line) for n, line in lines[: starts[0]] if _NUMBER_CELL.search(line)]
        for line_number, line in broken + lines[starts[0] :]:
            with faults.at(f"line {line_number}"):
                points.append(point_in(line))
    return LabelFile(file, [_record(path, points)], named_after_photo=True, may_be_calibrated=True)


def is_table(text: str) -> bool:
    return find_table(text, _result_columns) is not None


def read_results(text: str, file: str, resolver: PathResolver, log: WarningLog) -> LabelFile | None:
    """A Results table of the photos that its labels name, or else of the one that has its name."""
    table = find_table(text, _result_columns)
    if not table or not _holds_points(table):
        return None
    labels = [_photo_in(cells, table) for _, cells in table.rows()]
    has_labels = any(resolver.find([label], file, None) for label in set(labels) if label)
    if not has_labels and not (own := _own_photo(file, resolver, log)):
        return None
    table.check_numbers(("x", "y"))
    by_photo: dict[str, Clicks] = defaultdict(list)
    with Faults() as faults:
        for (line, cells), label in zip(table.rows(), labels, strict=True):
            with faults.at(f"line {line}"):
                fields = table.fields(cells)
                x, y = fields["x"], fields["y"]
                point = None if is_blank(x, y) else (number(x), number(y))
                by_photo[path_of(label if has_labels else own)].append(point)
    records = [_record(path, points) for path, points in by_photo.items()]
    return LabelFile(file, records, named_after_photo=not has_labels, may_be_calibrated=True)


def _result_columns(cells: list[str]) -> Columns | None:
    found = headings(cells)
    wanted: Columns = {name: found[name] for name in ("x", "y", "label", "area") if name in found}
    return wanted if "x" in wanted and "y" in wanted else None


def _holds_points(table: CsvTable) -> bool:
    """Measured regions have an X and a Y too, and an area."""
    column = table.columns.get("area")
    areas = () if column is None else ("".join(c[column : column + 1]) for _, c in table.rows())
    return not any(area.strip("0.,") for area in areas)


def _photo_in(cells: list[str], table: CsvTable) -> str:
    """A row's "Label" is the photo's name, to which ImageJ may add a stack's or an ROI's."""
    column = table.columns.get("label", len(cells))
    pieces = "".join(cells[column : column + 1]).split(":")
    return next((p for p in pieces[::-1] if is_photo_name(p)), pieces[0])


def _is_point(line: str) -> bool:
    with suppress(LabelError):
        point_in(line)
        return True
    return False


def _own_photo(file: str, resolver: PathResolver, log: WarningLog) -> str | None:
    """The photo that a file is named after, as a.txt, a_landmarks.txt and Results_a.csv are."""
    folder, stem = posixpath.split(posixpath.splitext(file)[0])
    names = [stem]
    for word in (_USUAL_WORD, _ANY_WORD):
        names += [re.sub(p, "", stem, flags=re.I) for p in (rf"[\W_]+{word}$", rf"^{word}[\W_]+")]
    for index, name in enumerate(names):
        if match := resolver.find([path := posixpath.join(folder, name)], file, None):
            if index > 2:
                log.add(
                    "Points were paired with a photo of a like name", f"{file} ({match.photos[0]})"
                )
            return path
    return None


def _record(path: str, points: Clicks) -> ImageRecord:
    parts = np.array([(*xy, Visibility.VISIBLE) if xy else (0, 0, 0) for xy in points], dtype=float)
    labels = [RawLabel(None, None, (UNNAMED,) * len(parts), parts)] if any(points) else []
    return ImageRecord((path,), labels, labelled=bool(labels))
