"""DeepLabCut's CollectedData CSV, for one animal or several."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel
from partwise.data.importing.validate_labels import check_part_count
from partwise.data.importing.values import name_of, number, path_of, reading
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

# The last header row, which also shows what separates the cells.
_COORDS_ROW = re.compile(
    r"""\bcoords["']? *([,;\t|])[ \t,;|"']*[xy]\b|\b[xy]["']? *([,;\t|])[ "']*coords\b""",
    re.IGNORECASE,
)
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none")
_SCENE = "single"  # the "individual" that holds the landmarks of the scene

Row = tuple[int, list[str]]  # a line number and the cells


@dataclass
class _Individual:
    name: str
    parts: tuple[str, ...]
    columns: list[tuple[int, int]]  # of each part's x and y


def recognises(text: str) -> bool:
    return bool(_COORDS_ROW.search(text))


def read(text: str, file: str, log: WarningLog) -> LabelFile | None:
    """None for a table of DeepLabCut's own predictions, which has the same layout."""
    separator = "".join(_COORDS_ROW.findall(text)[0])
    rows = _rows(text, separator)
    header, start = _read_header(rows)
    axes = [cell.lower() for cell in header["coords"]]
    if "likelihood" in axes:
        log.add("Tables with a likelihood column hold predictions, and were passed over", file)
        return None
    individuals = _individuals(header, axes)
    if any(individual.name == _SCENE for individual in individuals):
        log.add(f"The unique body parts became a class of their own, '{_SCENE}'", file)
    # A photo's path is in one column, or spread over three.
    end = next((column for column in range(start + 1, len(axes)) if axes[column]), len(axes))
    used = {column for individual in individuals for xy in individual.columns for column in xy}
    body = [(line, cells) for line, cells in rows if cells not in header.values()]
    _check_decimal_marks(body, used, separator)
    parsed = LabelFile(file)
    for line, cells in body:
        with reading(f"line {line}"):
            if any(cells[len(axes) :]):
                raise LabelError(
                    "there are more values than the header has columns. "
                    "If numbers have decimal commas, separate the cells with semicolons."
                )
            cells += [""] * (len(axes) - len(cells))
            labels = [_read_label(individual, cells) for individual in individuals]
            labels = [raw for raw in labels if raw.parts[:, 2].any()]
            path = path_of("/".join(filter(None, cells[start:end])))
            # An empty row is a frame that nobody has labelled yet, not one without an animal.
            parsed.records.append(ImageRecord((path,), labels, labelled=bool(labels)))
        if any(cell for i, cell in enumerate(cells) if i not in used and not start <= i < end):
            log.add("Columns that are neither x nor y were passed over", file)
    return parsed


def _rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that aren't empty."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise LabelError(f"line {reader.line_num} is not CSV ({error}). Save it again.") from error


def _read_header(rows: Iterator[Row]) -> tuple[dict[str, list[str]], int]:
    """The rows down to the coords row by their titles, and the column that holds those titles."""
    above = []
    for _, cells in rows:
        above.append(cells)
        if "coords" in (titles := [cell.lower() for cell in cells]):
            column = titles.index("coords")
            header = {row[column].lower(): row for row in above if column < len(row)}
            if "bodyparts" in header:
                return header, column
    raise LabelError("the header must have a 'bodyparts' row, and a 'coords' row below it.")


def _individuals(header: dict[str, list[str]], axes: list[str]) -> list[_Individual]:
    columns: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    parts, owners = header["bodyparts"], header.get("individuals", [])
    part = owner = ""
    for column, axis in enumerate(axes):
        if axis in ("x", "y"):
            # A spreadsheet's merged header cell is saved in its first column alone.
            part = "".join(parts[column : column + 1]) or (part if axis == "y" else "")
            owner = "".join(owners[column : column + 1]) or owner
            if columns[owner and name_of(owner)][name_of(part)].setdefault(axis, column) != column:
                raise LabelError(f"the part '{part}' has two {axis} columns. Rename or remove one.")
    individuals = []
    for owner, own in columns.items():
        check_part_count(len(own))
        for part, xy in own.items():
            if len(xy) < 2:
                whose = f" of '{owner}'" if owner else ""
                raise LabelError(f"the part '{part}'{whose} needs both an x and a y column.")
        pairs = [(xy["x"], xy["y"]) for xy in own.values()]
        individuals.append(
            _Individual(_SCENE if owner.lower() == _SCENE else owner, tuple(own), pairs)
        )
    if not individuals:
        raise LabelError("the 'coords' row has no x and y columns.")
    return individuals


def _check_decimal_marks(rows: list[Row], columns: set[int], separator: str) -> None:
    """Refuse numbers in which a comma or a point may as well group thousands."""
    first: dict[str, str] = {}
    all_like_thousands = True
    for line, cells in rows:
        for column, cell in enumerate(cells):
            for sign in ",.":
                if sign in cell and column in columns:
                    first.setdefault(sign, f"'{cell}' on line {line}")
                    all_like_thousands = all_like_thousands and bool(_THOUSANDS.fullmatch(cell))
    if len(first) == 2 or (first and all_like_thousands and ("," in first or separator == ";")):
        raise LabelError(
            f"a comma or point may mark decimals or thousands in {' and '.join(first.values())}. "
            "Save the numbers with one decimal mark and no thousands separator."
        )


def _read_label(individual: _Individual, cells: list[str]) -> RawLabel:
    parts = np.zeros((len(individual.parts), 3))
    for index, (x, y) in enumerate(individual.columns):
        if cells[x].lower() not in _BLANKS or cells[y].lower() not in _BLANKS:
            parts[index] = number(cells[x]), number(cells[y]), Visibility.VISIBLE
    return RawLabel(_SCENE if individual.name == _SCENE else None, None, individual.parts, parts)
