"""Tells the named individuals of a class apart by their looks: size, colour and marks."""

from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Bools, Floats, Pixels, check_shapes
from partwise.results import FoundObject

CELLS = 12  # a side, of the grid that is laid over an object
_SAMPLES = 4  # a side, in each cell
_PLAIN = 0.2  # of the way from the boundary between two individuals to the mean looks of one


@dataclass(frozen=True, eq=False)
class Individuals:
    """A linear discriminant of K individuals of one class, over the D numbers of `looks_of`."""

    class_name: str
    names: tuple[str, ...]
    kept: Bools  # (K,) whether it was told from the others in held-out photos
    side_px: float  # of the grid. It is fixed, so that an individual's size is part of its looks
    means: Floats  # (K, D)
    weights: Floats  # (K, D)
    familiar: float  # grey levels, root mean square; looks further from a mean are nobody's

    def __post_init__(self) -> None:
        shape = f"{len(self.names)} {3 * CELLS**2}"
        check_shapes(self, kept=str(len(self.names)), means=shape, weights=shape)
        if len(self.names) < 2:
            raise ValueError(f"class {self.class_name!r} has no individuals to tell apart")

    @property
    def kept_names(self) -> tuple[str, ...]:
        """The names that a track may get."""
        return tuple(name for name, kept in zip(self.names, self.kept, strict=True) if kept)

    def resembled(self, found: FoundObject, pixels: Pixels) -> str | None:
        """The name of the individual that an object in (H, W, 3) RGB plainly looks like, if any."""
        looks = looks_of(pixels, *grid_on(found, self.side_px))
        index = plainly_nearest(looks, self.means, self.weights)
        if index < 0 or not self.kept[index] or distance(looks, self.means[index]) > self.familiar:
            return None
        return self.names[index]


def grid_on(found: FoundObject, side_px: float) -> tuple[complex, complex]:
    """The middle and one side, as x + iy, of a square that turns with the object."""
    pose = found.pose
    return complex(pose.x, pose.y), complex(side_px * np.exp(1j * np.radians(pose.angle_deg)))


def looks_of(pixels: Pixels, middle: complex, side: complex) -> Floats:
    """(D,) the mean colours in the cells of a square grid."""
    samples = CELLS * _SAMPLES
    step = side / samples
    corner = middle - (1 + 1j) * (0.5 + step * (samples - 1) / 2)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(pixels, matrix, (samples, samples), None, flags, cv2.BORDER_REPLICATE)
    cells = cv2.resize(patch, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    return cells.astype(np.float32).ravel()


def distance(looks: Floats, mean: Floats) -> float:
    return float(np.sqrt(np.mean((looks - mean) ** 2)))


def plainly_nearest(looks: Floats, means: Floats, weights: Floats) -> int:
    """The row of the individual that wins by a margin over each other one, or -1."""
    best = int((weights @ looks - (weights * means).sum(axis=1) / 2).argmax())
    others = np.arange(len(means)) != best
    axes, half_ways = weights[best] - weights[others], (means[best] - means[others]) / 2
    leads = (axes * (looks - means[best] + half_ways)).sum(axis=1)
    return best if (leads > _PLAIN * (axes * half_ways).sum(axis=1)).all() else -1
