"""Warnings, gathered by message so that 10,000 photos with one flaw give one line."""

import json
from collections.abc import Collection
from itertools import islice

_MAX_NAMED = 20
_MAX_LENGTH = 800  # of the names as ASCII, so that a few warnings fit in an HTTP header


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
    shown: list[str] = []
    length = 0
    for name in islice(names, _MAX_NAMED):
        length += len(json.dumps(name))
        if shown and length > _MAX_LENGTH:
            break
        shown.append(name)
    rest = len(names) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")
