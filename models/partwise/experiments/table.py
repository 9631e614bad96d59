"""The table that an experiment returns."""

from dataclasses import dataclass

Cell = str | int | float


@dataclass(frozen=True)
class Table:
    """An experiment's figures. `note` says in a few sentences how they were measured."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    note: str = ""

    def records(self) -> list[dict[str, Cell]]:
        """Each row as a dict, by column name."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def to_markdown(self) -> str:
        """The title, the table with floats to three places, and the note."""
        lines = [self.columns, ("---",) * len(self.columns), *self.rows]
        grid = "\n".join(f"| {' | '.join(map(_text, line))} |" for line in lines)
        return "\n\n".join(filter(None, [f"# {self.title}", grid, self.note])) + "\n"


def _text(cell: Cell) -> str:
    return f"{cell:.3f}" if isinstance(cell, float) else str(cell).replace("|", r"\|")
