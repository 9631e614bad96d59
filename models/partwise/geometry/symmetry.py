"""Classes that look the same after a part of a turn, such as nuts and flanges."""

from collections.abc import Sequence

import numpy as np

from partwise.arrays import Bools, Ints, Points

_TOLERANCE = 0.12  # of the parts' greatest distance from their middle


def turn_of(parts: Points, order: int) -> tuple[int, ...] | None:
    """For each of (K,) parts, the one whose place it takes in 1 / `order` of a turn, clockwise.

    None if the parts don't fall on each other.
    """
    centred = parts - parts.mean()
    apart = abs(centred[:, None] * np.exp(2j * np.pi / order) - centred)
    turn_idx = tuple(apart.argmin(axis=1).tolist())
    if apart.min(axis=1).max() > _TOLERANCE * abs(centred).max():
        return None
    one_to_one = len(set(turn_idx)) == len(parts)
    return turn_idx if one_to_one and len(namings(turn_idx, len(parts))) == order else None


def namings(turn_idx: Sequence[int] | None, count: int) -> Ints:
    """(order, K) the orders of `count` parts that name one object equally well, its own first."""
    rows = [np.arange(count)]
    while turn_idx and len(rows) < count and ((row := rows[-1][[*turn_idx]]) != rows[0]).any():
        rows.append(row)
    return np.array(rows)


def nearest_namings(
    turn_idx: Sequence[int] | None, found: Points, wanted: Points, known: Bools
) -> Ints:
    """(N, K) the order of each object's `found` parts that comes nearest to the `wanted` ones."""
    orders = namings(turn_idx, found.shape[1])
    errors = abs(found[:, orders] - wanted[:, None]) * known[:, None]
    return orders[errors.sum(axis=2).argmin(axis=1)]
