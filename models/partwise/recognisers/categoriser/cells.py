"""A photo as a small square grid of feature cells, whatever the basis."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from partwise.arrays import Floats, Pixels, check_shapes
from partwise.bases import Basis
from partwise.data.images import Picture

_MAX_SIDE_PX = 512
_MAX_GRID = 16
_BATCH = 8  # photos whose full-size maps are held at once


def square(picture: Picture, side_px: int) -> Pixels:
    """The whole photo, stretched to (side, side, 3), so that nothing at its edges is lost."""
    pixels = picture.pixels(min_zoom=side_px / min(picture.width, picture.height))
    # Axis by axis, as a long thin photo shrinks one way and grows the other.
    for axis, size in ((1, (side_px, len(pixels))), (0, (side_px, side_px))):
        way = cv2.INTER_AREA if pixels.shape[axis] > side_px else cv2.INTER_LINEAR
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=way), np.uint8)
    return pixels


def pool(cells: Floats, grid: int) -> Floats:
    """(N, h, h, D) to (N, grid, grid, D) means, for a `grid` that divides h."""
    count, side, _, depth = cells.shape
    return cells.reshape(count, grid, side // grid, grid, side // grid, depth).mean(axis=(2, 4))


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Averages every map of a basis over grid × grid cells, and stacks them."""

    basis: Basis
    side_px: int
    grid: int
    gain: Floats  # (D,) by channel

    def __post_init__(self) -> None:
        check_shapes(self, gain=str(sum(tap.channels for tap in self.basis.taps)))
        if not (0 < self.side_px <= _MAX_SIDE_PX and 0 < self.grid <= _MAX_GRID) or any(
            self.side_px % (tap.stride * self.grid) for tap in self.basis.taps
        ):
            raise ValueError("CellGrid's cells don't tile the maps of its basis")

    def __call__(self, images: Pixels) -> Floats:
        """(N, side, side, 3) to (N, grid, grid, D)."""
        cells = np.empty((len(images), self.grid, self.grid, len(self.gain)), np.float32)
        for start in range(0, len(images), _BATCH):
            maps = self.basis.maps(images[start : start + _BATCH])
            pooled = [pool(each.transpose(0, 2, 3, 1), self.grid) for each in maps]
            cells[start : start + _BATCH] = np.concatenate(pooled, axis=3) * self.gain
        return cells


def fit_cell_grid(basis: Basis, images: Pixels, grid: int) -> tuple[CellGrid, Floats]:
    """A grid in which every map varies equally over these square images, and their cells."""
    channels = [tap.channels for tap in basis.taps]
    plain = CellGrid(basis, images.shape[1], grid, np.ones(sum(channels), np.float32))
    cells = plain(images)
    variances = np.add.reduceat(cells.var(axis=(0, 1, 2)), np.cumsum([0, *channels[:-1]]))
    gain = np.repeat(1 / np.sqrt(variances + 1e-6), channels).astype(np.float32)
    cells *= gain
    return replace(plain, gain=gain), cells


def grid_points(side: int) -> Floats:
    """(side², 2): the x and y, in 0..1, of a grid's points by rows."""
    steps = np.linspace(0, 1, side, dtype=np.float32)
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
