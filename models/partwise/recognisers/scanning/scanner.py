"""Scans a photo's pyramid with a window, and turns the candidates into objects."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from partwise.arrays import Floats, check_shapes
from partwise.data.dataset import ObjectClass
from partwise.data.images import Picture
from partwise.geometry.boxes import centres_of
from partwise.recognisers.base import Checkpoint, Query, Recogniser
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.framework.pyramid import Plan, Pyramid
from partwise.recognisers.framework.regions import searched_window
from partwise.recognisers.framework.sizes import NEAR, Range, Sizes, merge_ranges, search_ranges
from partwise.recognisers.framework.tiles import HeatMaps, Tile, Tiling, stitch
from partwise.recognisers.raw import PATCH, RawDetections, RawHypotheses, RawObjects
from partwise.recognisers.scanning.candidates import MAX_CANDIDATES, BoxDecoder, Candidates
from partwise.recognisers.scanning.features import CellFeatures
from partwise.recognisers.scanning.window import Window


@dataclass(frozen=True, eq=False)
class WindowSearch:
    """What is searched for, at which sizes, and in which features."""

    class_names: tuple[str, ...]
    class_lengths: Floats  # (K,) the median longer side of each class's labels, in pixels
    sizes: tuple[Sizes, ...]  # of each class
    window: Window
    features: CellFeatures
    pyramid: Pyramid
    tiling: Tiling

    def __post_init__(self) -> None:
        count = len(self.class_names)
        check_shapes(self, class_lengths=str(count), sizes=str(count))
        if not self.class_lengths.min() > 0:
            raise ValueError("a class's length is not positive")

    def ranges(self, width: int, height: int, asked: Range | None = None) -> list[Range]:
        """The sizes to search a photo for. Every class is searched for at all of them."""
        by_class = search_ranges(self.sizes, width, height, asked)
        return merge_ranges(each for own in by_class for each in merge_ranges(own, NEAR))

    def tiles(self, picture: Picture, query: Query) -> Iterator[Tile]:
        """The tiles of all levels of a photo, each with its (h, w, channels) cells as its map."""
        size = picture.width, picture.height
        ranges = self.ranges(*size, query.object_size)
        plan = self.pyramid.plan_within_limit([ranges], [self.window.length], *size)
        window = searched_window(query.region, self.window.length / min(plan, default=1), *size)
        return self.planned_tiles(picture, plan, window, query.checkpoint)

    def planned_tiles(
        self,
        picture: Picture,
        plan: Plan,
        region: tuple[float, ...] | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> Iterator[Tile]:
        """As `tiles`, for given levels and, if given, a region's x, y, width and height."""
        if plan:
            canvas = Canvas(picture, max(plan), region, checkpoint)
            for zoom in plan:
                yield from canvas.tiles(self.features, zoom, self.tiling)


@dataclass(frozen=True, eq=False)
class Scanner(Recogniser):
    """A recogniser that finds objects of the window's size in a grid of cells."""

    search: WindowSearch
    decoder: BoxDecoder

    map_name: ClassVar[str]

    @abstractmethod
    def candidates(self, cells: Floats, min_score: float) -> Candidates:
        """The possible objects in a tile's (h, w, channels) cells, in the tile's pixels."""

    @abstractmethod
    def dense_evidence(self, cells: Floats) -> Floats:
        """(h', w', K) maps in 0..1 that span the cells."""

    def detect(self, picture: Picture, query: Query) -> RawDetections:
        tiles = self.search.tiles(picture, query)
        return self.scan(tiles, picture.width, picture.height, query.min_score)

    def scan(
        self,
        tiles: Iterable[Tile],
        width: int,
        height: int,
        min_score: float = -math.inf,
        max_objects: int | None = None,
    ) -> RawDetections:
        """The best objects in the tiles of one photo, with their patches as evidence."""
        classes, size = tuple(map(ObjectClass, self.search.class_names)), np.array([width, height])
        least = min_score - self.decoder.voting_margin
        found = [self.candidates(tile.maps[0], least).to_photo(tile) for tile in tiles]
        if not found:
            return RawDetections(classes, width, height)
        every = Candidates.join(found)
        centres = centres_of(every.boxes_xywh)
        every = every[
            (np.minimum(centres, size - centres).min(axis=1) > 0) & (every.scores > least)
        ]
        truncated = bool(np.count_nonzero(every.scores >= min_score) > MAX_CANDIDATES)
        best = self.decoder.merge(every)[:max_objects]
        best = best[best.scores >= min_score]

        boxes = best.boxes_xywh
        scales = boxes[:, 2:].max(axis=1) / self.search.class_lengths[best.classes]
        poses = np.column_stack([centres_of(boxes), np.zeros(len(boxes)), scales])
        # Boxes in scenes end at the photo's edge. A crop's box is a window, which may not.
        near, far = boxes.reshape(-1, 2, 2).cumsum(axis=1).clip(0, size).swapaxes(0, 1)
        cropped = np.array([each.cropped for each in self.search.sizes])[best.classes]
        boxes = np.where(cropped[:, None], boxes, np.hstack([near, far - near]))
        objects = RawObjects.of_boxes(best.classes, best.scores, boxes, poses)

        inside = ((best.patches_xy >= 0) & (best.patches_xy <= size)).all(axis=2)
        owners, _ = listed = np.nonzero(inside & (best.support > 0))
        names = best.classes[owners], np.full(len(owners), PATCH)
        patches = RawHypotheses(*names, best.patches_xy[listed], best.support[listed], owners)
        return RawDetections(classes, width, height, objects, patches, truncated=truncated)

    def heat_maps(self, picture: Picture, checkpoint: Checkpoint | None = None) -> HeatMaps:
        """Each class's strongest evidence at any of the sizes that are searched."""
        names = [(name, self.map_name) for name in self.search.class_names]
        pieces = (
            (tile, tile.height / len(maps), names, maps)
            for tile in self.search.tiles(picture, Query(checkpoint=checkpoint))
            for maps in [self.dense_evidence(tile.maps[0])]
        )
        return stitch(pieces, picture.width, picture.height)
