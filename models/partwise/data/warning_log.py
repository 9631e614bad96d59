"""Warnings, gathered by message so that 10,000 photos with one flaw give one line."""

from collections.abc import Collection
from itertools import islice

_MAX_NAMED = 20


class WarningLog:
    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, message: str, subject: str) -> None:
        """Record that `message`, a sentence without its full stop, holds for a file or a name."""
        self._subjects.setdefault(message, {})[subject] = None

    def lines(self) -> tuple[str, ...]:
        return tuple(f"{message}: {listed(names)}." for message, names in self._subjects.items())


def listed(names: Collection[str]) -> str:
    """The first few of `names`, and the count of the rest."""
    shown = ", ".join(islice(names, _MAX_NAMED))
    return f"{shown} and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else shown
