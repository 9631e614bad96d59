"""What the benchmarks share: fresh processes, peak memory, result files and tables."""

import json
import multiprocessing
import resource
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from partwise.threads import limit_thread_pools

T = TypeVar("T")
Record = dict[str, Any]  # one run: what was run, and its figures

_IDENTITY = ("set", "method", "setting", "threads")


def in_child(work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` in a fresh process, so that nothing is warm and its peak memory is its own."""
    limit_thread_pools()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def peak_mb() -> float:
    """The most that this process has held. It starts from its parent's, so keep parents small."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def latest(records: Sequence[Record]) -> list[Record]:
    """The last of each set of runs that measured the same thing."""
    return list({tuple(each[key] for key in _IDENTITY): each for each in records}.values())


def remember(records: list[Record], record: Record, path: Path | None) -> list[Record]:
    """`records`, or those in the file, with `record` in place of any earlier run of the same."""
    print("Measured", record["set"], record["method"], record["setting"], file=sys.stderr)
    if path and path.exists():
        records = json.loads(path.read_text())
    records = latest([*records, record])
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(records))
    return records


def print_table(columns: dict[str, str], records: Sequence[Record]) -> None:
    """Markdown. `columns` gives each key's title; one that no record fills is left out."""
    keys = [key for key in columns if any(r.get(key) not in (None, "") for r in records)]
    rows = [[_cell(key, record.get(key)) for key in keys] for record in records]
    for row in [[columns[key] for key in keys], ["---"] * len(keys), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def _cell(key: str, value: Any) -> str:
    if isinstance(value, float):
        places = {"s": 1, "ms": 1, "mb": 0}.get(key.rpartition("_")[2], 3)
        return f"{value:.{places}f}"
    return "" if value is None else str(value)
