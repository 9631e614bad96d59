"""The window that every object is scaled to fill."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Floats
from partwise.geometry.boxes import boxes_at, centres_of

CELL_PX = 8
LONGEST_PX = 192
_SHORTEST_PX = 32
_LEAST_CELLS = 3
_MOST_ENLARGEMENT = 2  # more would cost time and show nothing new


@dataclass(frozen=True)
class Window:
    """A block of cells. An object that fits has the window's longer side as its own."""

    columns: int
    rows: int

    def __post_init__(self) -> None:
        if min(self.columns, self.rows) < _LEAST_CELLS or self.length > LONGEST_PX:
            raise ValueError(f"a window of {self.columns}×{self.rows} cells is out of range")

    @property
    def cells(self) -> int:
        return self.columns * self.rows

    @property
    def size(self) -> Floats:
        """Width and height in pixels."""
        return CELL_PX * np.array([self.columns, self.rows], np.float64)

    @property
    def length(self) -> int:
        """The longer side in pixels."""
        return CELL_PX * max(self.columns, self.rows)

    def count_in(self, cells: Floats) -> float:
        """The area of (h, w, ...) cells, in windows."""
        return cells.shape[0] * cells.shape[1] / self.cells

    def around(self, boxes_xywh: Floats) -> Floats:
        """(N, 4) boxes of the window's shape, each with a given box's centre and longer side."""
        sizes = boxes_xywh[:, 2:].max(axis=1, keepdims=True) * self.size / self.length
        return boxes_at(centres_of(boxes_xywh), sizes)


def fit_window(
    box_sizes: Sequence[Floats], quarter_turns: Sequence[bool], area_px: float
) -> Window:
    """A window of about `area_px` that holds most of each class's (N, 2) widths and heights."""
    shapes = [
        np.quantile(each / each.max(axis=1, keepdims=True), 0.8, axis=0) for each in box_sizes
    ]
    shape = np.ones(2) if any(quarter_turns) else np.max(shapes, axis=0) / np.max(shapes)
    usual = np.median(np.concatenate(box_sizes).max(axis=1))
    length = min(np.sqrt(area_px / shape.prod()), _MOST_ENLARGEMENT * usual)
    cells = shape * np.clip(length, _SHORTEST_PX, LONGEST_PX) / CELL_PX
    return Window(*np.maximum(cells.round(), _LEAST_CELLS).astype(int).tolist())
