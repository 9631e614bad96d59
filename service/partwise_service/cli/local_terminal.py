"""Results go to standard output; progress, warnings and errors go to standard error."""

import json
import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from partwise.errors import OptionError

T = TypeVar("T")
Cell = str | int | float | None

_UNWRAPPED = 400  # columns of a table that goes to a file or a pipe


def say(message: str, style: str = "") -> None:
    Console(stderr=True, soft_wrap=True).print(_plain(message), style=style)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say(f"Warning: {message}", "yellow")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_json(content: object) -> None:
    print(json.dumps(content, indent=2))


def print_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]], note: str = ""
) -> None:
    """Floats get three places. A column that holds a number is set to the right."""
    rows = list(rows)
    headers = (
        Column(
            _plain(name),
            justify="right" if any(isinstance(row[n], int | float) for row in rows) else "left",
            overflow="fold",
        )
        for n, name in enumerate(columns)
    )
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    console.print(_plain(title), style="bold")
    console.print(table)
    console.print(_plain(note), style="dim", end="\n\n" if note else "\n")


@contextmanager
def progress_bar(stage: str, shown: bool = True) -> Iterator[Callable[[str, float], None]]:
    """Gives a function to tell the stage and the share that is done. It shows on a terminal."""
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
        disable=not (shown and sys.stderr.isatty()),
    ) as bar:
        task = bar.add_task(stage, total=None)
        yield lambda stage, share: bar.update(
            task, description=_plain(stage).plain, completed=share, total=1 if share else None
        )


def tracked(
    items: Iterable[T], total: int | None, unit: str, shown: bool = True
) -> Generator[T, None, None]:
    """`items`, with a progress bar that counts them."""
    with progress_bar(unit, shown) as report:
        for count, item in enumerate(items, 1):
            report(f"{count:,} {unit}", min(count / total, 1) if total else 0)
            yield item


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse now, before the work, a file that can't be written or that is one of the inputs."""
    if path.is_dir():
        raise OptionError(f"'{path}' is a folder. Give the name of a file to write.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise OptionError(f"'{path}' is an input, and would be lost. Write to another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise OptionError(f"'{path}' can't be written. Choose another place.")


def _cell(value: Cell) -> Text:
    if isinstance(value, float):
        return Text(f"{value:.3f}")
    return _plain("-" if value is None else str(value))


def _plain(text: str) -> Text:
    """Users' text with no markup, and no character that a terminal would obey or can't show."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return Text(printable.encode(encoding, "backslashreplace").decode(encoding))
