"""Reads feature maps at chosen points, exactly as a dense filter would see them."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from partwise.arrays import Floats, Ints
from partwise.bases.base import Tap


def describe(
    maps: Sequence[Floats],
    taps: Sequence[Tap],
    image_index: Ints,
    points_xy: Floats,
    out: Floats | None = None,
) -> Floats:
    """The (S, size) descriptions of S points, each in one image of the (N, C, h, w) `maps`.

    A description runs over taps, then window rows, window columns and channels. It is bilinear
    between cells; a point past the last cell reads that cell, and a window past the edge zeros.
    """
    count = len(points_xy)
    described = np.empty((count, sum(tap.size for tap in taps)), np.float32) if out is None else out
    start = 0
    for tap_maps, tap in zip(maps, taps, strict=True):
        images, channels, height, width = tap_maps.shape
        rows, columns, reach = height + tap.window, width + tap.window, tap.window // 2
        padded = np.zeros((images, rows, columns, channels), np.float32)
        padded[:, reach : reach + height, reach : reach + width] = tap_maps.transpose(0, 2, 3, 1)

        cell_xy = np.clip(points_xy / tap.stride, 0, [width - 1, height - 1]).astype(np.float32)
        right, down = (cell_xy % 1).T
        column, row = cell_xy.astype(np.int32).T
        weights = np.stack(
            [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right], axis=1
        )
        window = (np.arange(tap.window)[:, None] * columns + np.arange(tap.window)).ravel()
        offsets = (window[:, None] + [0, 1, columns, columns + 1]).astype(np.int32)
        cells = ((image_index * rows + row) * columns + column).astype(np.int32)
        # One sparse product does the gathering and the weighting with no large temporary.
        reader = csr_array(
            (
                np.tile(weights, len(window)).ravel(),
                (cells[:, None, None] + offsets).ravel(),
                np.arange(0, 4 * count * len(window) + 1, 4, dtype=np.int32),
            ),
            shape=(count * len(window), images * rows * columns),
        )
        read = reader @ padded.reshape(-1, channels)
        described[:, start : start + tap.size] = read.reshape(count, tap.size)
        start += tap.size
    return described
