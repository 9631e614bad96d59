"""Gives tracks the names of the labels' individuals, by their looks over the whole video."""

from collections import Counter
from collections.abc import Mapping

Votes = Counter[str | None]  # in how many frames a track looked like each individual, or like none

_LEAST_SHARE = 1 / 3  # of a track's frames, in which it must look like its individual
_LEAD = 4  # times as often as like all the others together, and as any other track does


def choose_names(votes: Mapping[int, Votes]) -> dict[int, str]:
    """The individuals of one class, by track. A track that leaves any doubt has none."""
    chosen = {}
    for track, own in votes.items():
        for name, count in own.items():
            other_names = own.total() - own[None] - count
            rival = max((each[name] for n, each in votes.items() if n != track), default=0)
            if name and count >= max(_LEAST_SHARE * own.total(), _LEAD * max(other_names, rival)):
                chosen[track] = name
    return chosen
