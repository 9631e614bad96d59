"""Tells whether part of a video is as it was, so that it needn't be looked at again."""

import math
from typing import Self

import cv2
import numpy as np

from partwise.arrays import Pixels
from partwise.results import Box

_NOISE = 3  # grey levels, by which a cell's mean may change in any channel
_FRAME_CELL_PX = 4
_OBJECT_CELLS = 32  # along the longer side. An edge of 50 levels then shows a move of 0.2% of it
_MARGIN = 0.1  # of that side, so that a neighbour shows before it touches


class Snapshot:
    """The mean colours of square cells in a window of an (H, W, 3) frame, by default all of it."""

    def __init__(
        self,
        pixels: Pixels,
        window: tuple[slice, ...] = (),
        cell_px: int = _FRAME_CELL_PX,
    ) -> None:
        self._shape, self._window, self._cell_px = pixels.shape, window, cell_px
        self._cells = self._means(pixels)

    @classmethod
    def of_box(cls, pixels: Pixels, box: Box) -> Self:
        side = max(box.width, box.height, 1)
        cell_px, margin = math.ceil(side / _OBJECT_CELLS), _MARGIN * side
        window = (
            slice(max(math.floor(start - margin), 0), math.ceil(start + extent + margin))
            for start, extent in ((box.y, box.height), (box.x, box.width))
        )
        return cls(pixels, tuple(window), cell_px)

    def matches(self, pixels: Pixels) -> bool:
        """Whether a later frame differs by no more than noise. A slow drift adds up, and shows."""
        if pixels.shape != self._shape or not self._cells.size:
            return False
        return cv2.norm(self._means(pixels), self._cells, cv2.NORM_INF) <= _NOISE

    def _means(self, pixels: Pixels) -> Pixels:
        own, cell = pixels[self._window], self._cell_px
        rows, columns = own.shape[0] // cell, own.shape[1] // cell
        own = own[: rows * cell, : columns * cell]  # whole cells are averaged much more quickly
        if not own.size:
            return own
        return np.asarray(cv2.resize(own, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)
