"""CSV as tools and spreadsheets save it: any separator, a title above, empty rows."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from partwise.data.files import is_photo_name
from partwise.errors import LabelError

Row = tuple[int, list[str]]  # a line number and the cells
Columns = dict[str, int]  # the index of each column that a reader uses, by its role

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS, _HEAD_ROWS = 50_000, 20  # where a table must have begun
_MIN_HEADINGS = 5  # a row with fewer cells may be a title
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_PANDAS_FILLER = re.compile(r"Unnamed: \d+(_level_\d+)?")
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none")


@dataclass
class CsvTable:
    text: str
    separator: str
    columns: Columns
    first: Row  # the header, or else the first row in which the columns were found
    has_header: bool

    def rows(self) -> Iterator[Row]:
        start, first = self.first
        for line, cells in read_rows(self.text, self.separator):
            if self.has_header:
                is_data = line > start and cells != first
            else:  # above the first row that made sense, one with a photo is broken, not a title
                is_data = line >= start or any(map(is_photo_name, cells))
            if is_data:
                yield line, cells

    def fields(self, cells: list[str]) -> dict[str, str]:
        """A row's cells by their columns' roles."""
        check_width(cells, len(self.first[1]))
        return {role: "".join(cells[i : i + 1]) for role, i in self.columns.items()}

    def check_numbers(self, roles: Collection[str]) -> None:
        numeric = {index for role, index in self.columns.items() if role in roles}
        check_decimal_marks(self.rows(), numeric, self.separator)


def find_table(
    text: str, columns_of: Callable[[list[str]], Columns | None], *, has_header: bool = True
) -> CsvTable | None:
    """The table that starts at the first row in which `columns_of` finds its columns."""
    for separator in _SEPARATORS:
        head: list[Row] = []
        with suppress(LabelError):  # some other kind of text
            head += islice(read_rows(text[:_HEAD_CHARACTERS], separator), _HEAD_ROWS)
        for start, first in head:
            if not has_header and _looks_like_header(first):
                break  # its headings are unknown, so the columns' order says nothing
            if columns := columns_of(first):
                return CsvTable(text, separator, columns, (start, first), has_header)
    return None


def _looks_like_header(cells: list[str]) -> bool:
    return sum(map(bool, cells)) >= _MIN_HEADINGS and not any(map(is_photo_name, cells))


def headings(cells: list[str]) -> Columns:
    """Each heading's first column. "X min", "x_min" and "XMin" are all "xmin"."""
    found = [re.sub(r"[\W_]+", "", cell.lower()) for cell in cells]
    return {heading: index for index, heading in reversed(list(enumerate(found)))}


def read_rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that aren't empty."""
    lines = (line[0] for line in _LINE.finditer(text))  # with no copy of the whole
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if "Unnamed: " in "".join(cells):
                cells = ["" if _PANDAS_FILLER.fullmatch(cell) else cell for cell in cells]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise LabelError(f"line {reader.line_num} is not CSV ({error}). Save it again.") from error


def is_blank(*cells: str) -> bool:
    return all(cell.lower() in _BLANKS for cell in cells)


def check_width(cells: list[str], width: int) -> None:
    if any(cells[width:]):
        raise LabelError(
            "there are more values than the table has columns. "
            "If numbers have decimal commas, or names have commas, separate cells with semicolons."
        )


def check_decimal_marks(rows: Iterable[Row], columns: set[int], separator: str) -> None:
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
