"""DeepLabCut's CollectedData CSV, for one animal or several."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from partwise.data.dataset import Visibility
from partwise.data.files import stem_of
from partwise.data.importing.records import ImageRecord, LabelFile, RawLabel
from partwise.data.importing.tables import (
    Columns,
    Row,
    check_decimal_marks,
    check_width,
    is_blank,
    read_rows,
)
from partwise.data.importing.validate_labels import check_part_count
from partwise.data.importing.values import (
    Faults,
    flag,
    individual_in,
    keypoints,
    name_of,
    number,
    path_of,
)
from partwise.data.warning_log import WarningLog
from partwise.errors import LabelError

# The last header row, which also shows what separates the cells.
_COORDS_ROW = re.compile(
    r"""\bcoords["']? *([,;\t|])(?:[ \t,;|"']|Unnamed: \w+)*[xy]\b"""
    r"""|\b(?:[xy]|visible)["']? *([,;\t|])[ "']*coords\b""",
    re.IGNORECASE,
)
_AXES = ("x", "y", "visible")
_SCENE = "single"  # the "individual" that holds the landmarks of the scene


@dataclass
class _Individual:
    name: str
    parts: tuple[str, ...]
    columns: list[Columns]  # of each part's "x", "y" and, in Lightning Pose's tables, "visible"


def recognises(text: str) -> bool:
    return bool(_COORDS_ROW.search(text))


def read(text: str, file: str, log: WarningLog) -> LabelFile | None:
    """None for a table of DeepLabCut's own predictions, which has the same layout."""
    separator = "".join(_COORDS_ROW.findall(text)[0])
    rows = read_rows(text, separator)
    header, start = _read_header(rows)
    axes = [cell.lower() for cell in header["coords"]]
    body = [(line, cells) for line, cells in rows if cells not in header.values()]
    if _holds_predictions(file, axes, body):
        log.add("Tables with likelihoods hold predictions, and were passed over", file)
        return None
    individuals = _individuals(header, axes)
    if any(individual.name == _SCENE for individual in individuals):
        log.add(f"The unique body parts became a class of their own, '{_SCENE}'", file)
    # A photo's path is in one column, or spread over three.
    end = next((column for column in range(start + 1, len(axes)) if axes[column]), len(axes))
    used = {column for column, axis in enumerate(axes) if axis in _AXES}
    check_decimal_marks(body, {i for i in used if axes[i] != "visible"}, separator)
    parsed = LabelFile(file, numeric_flags="visible" in axes)
    with Faults() as faults:
        for line, cells in body:
            with faults.at(f"line {line}"):
                check_width(cells, len(axes))
                cells += [""] * (len(axes) - len(cells))
                labels = [_read_label(individual, cells) for individual in individuals]
                labels = [raw for raw in labels if raw.parts[:, 2].any()]
                path = path_of("/".join(filter(None, cells[start:end])))
                # An empty row is a frame that nobody has labelled yet, not one without an animal.
                parsed.records.append(ImageRecord((path,), labels, labelled=bool(labels)))
            if any(cell for i, cell in enumerate(cells) if i not in used and not start <= i < end):
                log.add("Columns that are neither x nor y were passed over", file)
    return parsed


def _holds_predictions(file: str, axes: list[str], body: list[Row]) -> bool:
    """Refining a model's predictions leaves a likelihood column in the table of labels too."""
    columns = [column for column, axis in enumerate(axes) if axis == "likelihood"]
    cells = (row[column] for _, row in body for column in columns if column < len(row))
    scored = any(not is_blank(cell) and cell.rstrip("0.,") not in ("", "1") for cell in cells)
    return scored and not stem_of(file).lower().startswith("collecteddata")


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
        if axis in _AXES:
            # A spreadsheet's merged header cell is saved in its first column alone.
            part = "".join(parts[column : column + 1]) or (part if axis != "x" else "")
            owner = "".join(owners[column : column + 1]) or owner
            if columns[owner and name_of(owner)][name_of(part)].setdefault(axis, column) != column:
                raise LabelError(f"the part '{part}' has two {axis} columns. Rename or remove one.")
    individuals = []
    for owner, own in columns.items():
        check_part_count(len(own))
        for part, xy in own.items():
            if not xy.keys() >= {"x", "y"}:
                whose = f" of '{owner}'" if owner else ""
                raise LabelError(f"the part '{part}'{whose} needs both an x and a y column.")
        individuals.append(
            _Individual(
                _SCENE if owner.lower() == _SCENE else owner, tuple(own), list(own.values())
            )
        )
    if not individuals:
        raise LabelError("the 'coords' row has no x and y columns.")
    return individuals


def _read_label(individual: _Individual, cells: list[str]) -> RawLabel:
    values: list[float] = []
    for columns in individual.columns:
        x, y = cells[columns["x"]], cells[columns["y"]]
        state = cells[columns["visible"]] if "visible" in columns else ""
        values += (0, 0, 0) if is_blank(x, y) else (number(x), number(y), _visibility(state))
    parts = keypoints(values, len(individual.parts))
    if individual.name == _SCENE:
        return RawLabel(_SCENE, None, individual.parts, parts)
    name = individual_in({"name": individual.name})
    return RawLabel(None, None, individual.parts, parts, individual=name)


def _visibility(cell: str) -> float:
    if is_blank(cell):
        return Visibility.VISIBLE
    return number(cell) if cell[0].isdigit() else flag(cell) * Visibility.VISIBLE
