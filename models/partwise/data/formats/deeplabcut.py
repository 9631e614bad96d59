"""DeepLabCut's CollectedData CSV, for one animal or several."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partwise.data.dataset import Visibility
from partwise.data.formats.sheet import Entry, Mark, Sheet
from partwise.data.formats.values import check_part_count, name_of, number, reading
from partwise.data.notes import Notes
from partwise.errors import LabelError

# The last header row, which also shows what separates the cells.
_COORDS_ROW = re.compile(r"""^[ \t,;"']*coords["']? *([,;\t|])""", re.IGNORECASE | re.MULTILINE)
_HEADERS = ("scorer", "individuals", "bodyparts", "coords")
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none")
_SCENE = "single"  # the "individual" that holds the landmarks of the scene

Row = tuple[int, list[str]]  # a line number and the cells


@dataclass
class _Individual:
    name: str
    parts: tuple[str, ...]
    columns: list[tuple[int, int]]  # of each part's x and y


def recognises(text: str) -> bool:
    return bool(_COORDS_ROW.search(_unix_lines(text)))


def read(text: str, file: str, notes: Notes) -> Sheet | None:
    """None for a table of DeepLabCut's own predictions, which has the same layout."""
    rows = _rows(_unix_lines(text))
    header: dict[str, list[str]] = {}
    for _, cells in rows:
        if (key := next(filter(None, cells)).lower()) in _HEADERS:
            header[key] = cells
        if key == "coords":
            break
    axes = [cell.lower() for cell in header["coords"]]
    if "likelihood" in axes:
        notes.add("Tables with a likelihood column hold predictions, and were passed over", file)
        return None
    individuals = _individuals(header, axes)
    if any(individual.name == _SCENE for individual in individuals):
        notes.add(f"The unique body parts became a class of their own, '{_SCENE}'", file)
    first = min(column for individual in individuals for xy in individual.columns for column in xy)
    body = [row for row in rows if row[1] not in header.values()]
    _check_decimal_marks(body, first)
    sheet = Sheet(file)
    for line, cells in body:
        with reading(f"line {line}"):
            if any(cells[len(axes) :]):
                raise LabelError(
                    "there are more values than the header has columns. "
                    "If numbers have decimal commas, separate the cells with semicolons."
                )
            cells += [""] * (len(axes) - len(cells))
            marks = [_read_mark(individual, cells) for individual in individuals]
            marks = [mark for mark in marks if mark.parts[:, 2].any()]
            path = name_of("/".join(filter(None, cells[:first])))
            # An empty row is a frame that nobody has labelled yet, not one without an animal.
            sheet.entries.append(Entry((path,), marks, labelled=bool(marks)))
    return sheet


def _unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _rows(text: str) -> Iterator[Row]:
    """The rows that aren't empty."""
    separator = _COORDS_ROW.findall(text)[0]
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise LabelError(f"line {reader.line_num} is not CSV ({error}). Save it again.") from error


def _individuals(header: dict[str, list[str]], axes: list[str]) -> list[_Individual]:
    columns: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    parts, owners = header["bodyparts"], header.get("individuals", [])
    part = owner = ""
    for column, axis in enumerate(axes):
        if axis in ("x", "y"):
            # A spreadsheet's merged header cell is saved in its first column alone.
            part = "".join(parts[column : column + 1]) or (part if axis == "y" else "")
            owner = "".join(owners[column : column + 1]) or owner
            if columns[owner][name_of(part)].setdefault(axis, column) != column:
                raise LabelError(f"the part '{part}' has two {axis} columns. Rename or remove one.")
        elif axis and columns:
            raise LabelError(f"column {column + 1} of the coords row is '{axis}', not x or y.")
    if not columns or any(len(xy) < 2 for own in columns.values() for xy in own.values()):
        raise LabelError("the coords row must give each body part an x and a y column.")
    check_part_count(max(map(len, columns.values())))
    return [
        _Individual(
            _SCENE if owner.lower() == _SCENE else owner,
            tuple(own),
            [(xy["x"], xy["y"]) for xy in own.values()],
        )
        for owner, own in columns.items()
    ]


def _check_decimal_marks(rows: list[Row], first: int) -> None:
    """Where one number has a decimal comma and another a point, one mark may group thousands."""
    examples = {
        mark: f"'{cell}' on line {line}"
        for line, cells in reversed(rows)
        for cell in cells[first:]
        for mark in ",."
        if mark in cell
    }
    if len(examples) == 2:
        raise LabelError(
            f"numbers have both commas ({examples[',']}) and points ({examples['.']}). "
            "Save them with one decimal mark and no thousands separator."
        )


def _read_mark(individual: _Individual, cells: list[str]) -> Mark:
    parts = np.zeros((len(individual.parts), 3))
    for index, (x, y) in enumerate(individual.columns):
        if cells[x].lower() not in _BLANKS or cells[y].lower() not in _BLANKS:
            parts[index] = number(cells[x]), number(cells[y]), Visibility.VISIBLE
    return Mark(_SCENE if individual.name == _SCENE else None, None, individual.parts, parts)
