"""A photo at each of the scales that are searched, in tiles of bounded size."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from partwise.arrays import Floats
from partwise.data.images import Picture
from partwise.recognisers.base import Checkpoint
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.sizes import too_small
from partwise.recognisers.scanning.features import COARSEST_STRIDE, CellFeatures
from partwise.recognisers.scanning.window import CELL_PX, Window

MOST_PIXELS = 500e6  # of all views of one search: about half a minute's work
_TILE_PX = 1024


@dataclass(frozen=True)
class Tile:
    """A piece of a photo at one scale. Its pixel p shows the photo at origin + p / zoom."""

    zoom: float
    origin_xy: tuple[float, float]
    size: tuple[int, int]

    def points_to_photo(self, points_xy: Floats) -> Floats:
        return points_xy / self.zoom + self.origin_xy

    def boxes_to_photo(self, boxes_xywh: Floats) -> Floats:
        return boxes_xywh / self.zoom + np.array([*self.origin_xy, 0, 0])

    def boxes_from_photo(self, boxes_xywh: Floats) -> Floats:
        return (boxes_xywh - np.array([*self.origin_xy, 0, 0])) * self.zoom


@dataclass(frozen=True, eq=False)
class View:
    tile: Tile
    cells: Floats  # (h, w, channels); cell (row, column) is at the tile's pixel 8 × (column, row)


def tiles_for(width: int, height: int, zooms: Sequence[float], window: Window) -> list[Tile]:
    """Tiles that cover a photo at each zoom, and overlap so that any object is whole in one."""
    if width * height * sum(zoom**2 for zoom in zooms) > MOST_PIXELS:
        raise too_small(window.length / max(zooms), width, height)
    return [
        Tile(zoom, (left / zoom, top / zoom), (across, down))
        for zoom in zooms
        for (left, across), (top, down) in product(
            _spans(width * zoom, window), _spans(height * zoom, window)
        )
    ]


def views_of(
    picture: Picture,
    tiles: Sequence[Tile],
    features: CellFeatures,
    checkpoint: Checkpoint | None = None,
) -> Iterator[View]:
    """One view at a time, so that a large photo's cells are never all in memory."""
    if tiles:
        canvas = Canvas(picture, max(tile.zoom for tile in tiles), checkpoint=checkpoint)
        for tile in tiles:
            pixels = canvas.cut(complex(*tile.origin_xy), np.eye(2) / tile.zoom, *tile.size)
            yield View(tile, features(pixels))


def _spans(length: float, window: Window) -> list[tuple[float, int]]:
    """The starts and lengths of equal tiles along one side, which reach a cell past both ends."""
    shared, whole = window.length + 4 * CELL_PX, length + 2 * CELL_PX
    count = max(math.ceil((whole - shared) / (_TILE_PX - shared)), 1)
    span = COARSEST_STRIDE * math.ceil(((whole - shared) / count + shared) / COARSEST_STRIDE)
    first = (length - count * (span - shared) - shared) / 2
    return [(first + index * (span - shared), span) for index in range(count)]
