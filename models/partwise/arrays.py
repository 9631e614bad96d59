"""Names for array types, and a check of their shapes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
# Image points as x + iy, so that turning and scaling are one multiplication.
Points = NDArray[np.complexfloating[Any, Any]]

NONE = -1  # in place of an index: no object, no hypothesis, or no further member of a group


def to_points(xy: Floats) -> Points:
    """(..., 2) x and y to (...) complex points."""
    return xy[..., 0] + 1j * xy[..., 1]


def to_xy(points: Points) -> Floats:
    """(...) complex points to (..., 2) x and y."""
    return points[..., None].copy().view(points.real.dtype)


def logistic(log_odds: Floats) -> Floats:
    """1 / (1 + e⁻ˣ), in a form that can't overflow."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


class Rows:
    """For a dataclass whose fields are all arrays with one row an item."""

    def __getitem__(self, chosen: Bools | Ints | list[int] | slice) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        columns = zip(*(vars(batch).values() for batch in batches), strict=True)
        return cls(*map(np.concatenate, columns))


def check_shapes(owner: object, **shapes: str) -> dict[str, int]:
    """Check the array attributes of `owner`, as in `check_shapes(self, centres="M D", bias="2")`.

    A letter stands for one size wherever it occurs. Returns the letters' sizes.
    """
    sizes: dict[str, int] = {}
    for name, shape in shapes.items():
        found, wanted = np.shape(getattr(owner, name)), shape.split()
        if len(found) != len(wanted) or any(
            size != (int(axis) if axis.isdigit() else sizes.setdefault(axis, size))
            for axis, size in zip(wanted, found, strict=True)
        ):
            raise ValueError(f"{type(owner).__name__}.{name} has shape {found}, not ({shape})")
    return sizes
