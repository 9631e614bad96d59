"""Chooses the zooms at which a photo is searched."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.errors import LimitError
from partwise.recognisers.framework.sizes import Range
from partwise.recognisers.framework.tiles import MIN_TILE_PX

_SLACK = 0.1  # of a level: a range may be this much wider without getting another

Plan = dict[float, list[int]]  # the classes to search at each zoom, from the smallest zoom up


@dataclass(frozen=True)
class Pyramid:
    """The spacing of a search's levels, and a bound on its cost."""

    level_ratio: float  # of the largest to the smallest object that one level finds
    shared_ratio: float  # classes whose zooms are closer than this share a level
    max_pixels: float  # of all levels together

    def __post_init__(self) -> None:
        if not (
            1.05 <= self.level_ratio <= 4 and 1 <= self.shared_ratio <= 2 and self.max_pixels <= 1e9
        ):
            raise ValueError("a pyramid is out of range")

    def plan(self, ranges: Sequence[Sequence[Range]], object_px: Sequence[float]) -> Plan:
        """The levels that bring each class's ranges of sizes to that class's `object_px`."""
        wanted = sorted(
            (object_px[index] / size, index)
            for index, own in enumerate(ranges)
            for size in self._covering(own)
        )
        plan: Plan = {}
        while wanted:
            alike = [row for row in wanted if row[0] <= wanted[0][0] * self.shared_ratio]
            zoom = math.sqrt(alike[0][0] * alike[-1][0])
            plan[zoom] = list(dict.fromkeys(index for _, index in alike))
            wanted = wanted[len(alike) :]
        return plan

    def plan_within_limit(
        self, ranges: Sequence[Sequence[Range]], object_px: Sequence[float], width: int, height: int
    ) -> Plan:
        """As `plan`, but raises LimitError if the levels of this photo pass `max_pixels`."""
        plan = self.plan(ranges, object_px)
        sides = np.outer(list(plan), [width, height]).clip(MIN_TILE_PX)
        if sides.prod(axis=1).sum() > self.max_pixels:
            smallest = min(low for own in ranges for low, _ in own)
            raise LimitError(
                f"Objects of {smallest:.0f} pixels are too small to search for in a photo of "
                f"{width}×{height}. Give a larger object_size, or a piece of the photo."
            )
        return plan

    def _covering(self, ranges: Sequence[Range]) -> list[float]:
        """The sizes of levels for each range in turn, less what earlier levels already reach."""
        sizes: list[float] = []
        reach = self.level_ratio ** (0.5 + _SLACK / 2)
        for low, high in ranges:
            left = [(low, high)]
            for size in sizes:
                pieces = (((a, min(b, size / reach)), (max(a, size * reach), b)) for a, b in left)
                left = [(a, b) for pair in pieces for a, b in pair if a <= b]
            sizes += [size for piece in left for size in self._level_sizes(*piece)]
        return sizes

    def _level_sizes(self, low: float, high: float) -> list[float]:
        """The middles of the fewest equal steps from `low` to `high`."""
        count = max(1, math.ceil(math.log(high / low, self.level_ratio) - _SLACK))
        return [low * (high / low) ** ((index + 0.5) / count) for index in range(count)]
