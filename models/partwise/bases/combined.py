"""Several bases side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Pixels
from partwise.bases.base import Basis, Tap

_MOST_CHANNELS = 4096  # more than all families together have


@dataclass(frozen=True, eq=False)
class Combined(Basis):
    """Maps of the same stride and window are stacked, in the order of `members`."""

    members: tuple[Basis, ...]

    def __post_init__(self) -> None:
        if not self.members:
            raise ValueError("Combined.members is empty")
        # A basis with no arrays takes a few bytes of a bundle, however often it is repeated.
        if sum(tap.channels for tap in self.taps) > _MOST_CHANNELS:
            raise ValueError(f"Combined.members have more than {_MOST_CHANNELS} channels")

    @cached_property
    def _stacks(self) -> dict[Tap, list[int]]:
        """Each of our taps, and where its pieces are among all the members' taps."""
        taps = [tap for member in self.members for tap in member.taps]
        alike: dict[tuple[int, int], list[int]] = {}
        for index, tap in enumerate(taps):
            alike.setdefault((tap.stride, tap.window), []).append(index)
        return {
            Tap(stride, sum(taps[index].channels for index in indices), window): indices
            for (stride, window), indices in sorted(alike.items())
        }

    @property
    def taps(self) -> tuple[Tap, ...]:
        return tuple(self._stacks)

    def maps(self, images: Pixels) -> list[Floats]:
        maps = [piece for member in self.members for piece in member.maps(images)]
        return [np.concatenate([maps[i] for i in stack], axis=1) for stack in self._stacks.values()]


def combine(members: Sequence[Basis]) -> Basis:
    """Several bases as one; a single one stays as it is."""
    return members[0] if len(members) == 1 else Combined(tuple(members))
