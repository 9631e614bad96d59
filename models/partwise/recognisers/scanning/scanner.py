"""The search over a photo's views, and the objects that come of it."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from partwise.arrays import Floats, check_shapes
from partwise.data.dataset import ObjectClass
from partwise.data.images import Picture
from partwise.geometry.boxes import centres_of
from partwise.recognisers.base import Checkpoint, Query, Recogniser
from partwise.recognisers.framework.sizes import Range, Sizes, merge_ranges, search_ranges, steps
from partwise.recognisers.raw import PATCH, RawDetections, RawHypotheses, RawObjects
from partwise.recognisers.scanning.candidates import MAX_CANDIDATES, Candidates, best_of
from partwise.recognisers.scanning.features import CellFeatures
from partwise.recognisers.scanning.pyramid import Tile, View, tiles_for, views_of
from partwise.recognisers.scanning.window import CELL_PX, Window

MOST_UNSURE = 50  # objects under the threshold, which only precision-recall curves need
_MOST_ZOOM = 4.0
_HEAT_MAP_PX = 320


@dataclass(frozen=True, eq=False)
class Search:
    """What is searched for, at which sizes, and in which features."""

    class_names: tuple[str, ...]
    class_lengths: Floats  # (K,) the median longer side of each class's labels
    sizes: tuple[Sizes, ...]  # of each class
    step: float  # the ratio of neighbouring scales
    window: Window
    features: CellFeatures

    def __post_init__(self) -> None:
        count = len(self.class_names)
        check_shapes(self, class_lengths=str(count), sizes=str(count))
        if not (self.class_lengths.min() > 0 and 1.05 <= self.step <= 2):
            raise ValueError("Search has a length or a step that is out of range")

    def tiles(self, width: int, height: int, asked: Range | None = None) -> list[Tile]:
        by_class = search_ranges(self.sizes, width, height, asked)
        ranges = merge_ranges(each for own in by_class for each in own)
        lengths = np.array([length for each in ranges for length in steps(*each, self.step)])
        zooms = np.unique(np.minimum(self.window.length / lengths, _MOST_ZOOM)).tolist()
        return tiles_for(width, height, zooms, self.window)


@dataclass(frozen=True, eq=False)
class Scanner(Recogniser):
    """A recogniser that finds objects of the window's size in a grid of cells."""

    search: Search

    map_name: ClassVar[str]
    # A candidate has a say in an object's box if its score is within this of the best one's.
    agreement: ClassVar[float]

    @abstractmethod
    def candidates(self, cells: Floats, min_score: float) -> Candidates:
        """The possible objects in one view, in its pixels."""

    @abstractmethod
    def dense_evidence(self, cells: Floats) -> Floats:
        """(K, h, w) in 0..1, spanning the cells."""

    def detect(self, picture: Picture, query: Query) -> RawDetections:
        search, width, height = self.search, picture.width, picture.height
        tiles = search.tiles(width, height, query.object_size)
        views = views_of(picture, tiles, search.features, query.checkpoint)
        found = self.scan(views, query.min_score - self.agreement)
        return self.report(found, width, height, min_score=query.min_score)

    def scan(self, views: Iterable[View], min_score: float = -math.inf) -> list[Candidates]:
        """Each view's candidates, in the photo's pixels."""
        return [self.candidates(view.cells, min_score).to_photo(view.tile) for view in views]

    def report(
        self,
        found: Sequence[Candidates],
        width: int,
        height: int,
        *,
        min_score: float = -math.inf,
        most: int | None = None,
    ) -> RawDetections:
        """The objects that a photo's candidates amount to, with their patches as evidence."""
        classes = tuple(map(ObjectClass, self.search.class_names))
        if not found:
            return RawDetections(classes, width, height)
        every, size = Candidates.join(found), np.array([width, height])
        centres = centres_of(every.boxes_xywh)
        every = every[np.minimum(centres, size - centres).min(axis=1) > 0]
        truncated = bool(np.count_nonzero(every.scores >= min_score) > MAX_CANDIDATES)
        best = best_of(every, self.agreement)[:most]
        best = best[best.scores >= min_score]

        boxes = best.boxes_xywh
        scales = boxes[:, 2:].max(axis=1) / self.search.class_lengths[best.classes]
        poses = np.column_stack([centres_of(boxes), np.zeros(len(boxes)), scales])
        # Boxes in scenes end at the photo's edge. A crop's box is a window, which may not.
        near, far = boxes.reshape(-1, 2, 2).cumsum(axis=1).clip(0, size).swapaxes(0, 1)
        cropped = np.array([each.cropped for each in self.search.sizes])[best.classes]
        boxes = np.where(cropped[:, None], boxes, np.hstack([near, far - near]))
        inside = ((best.patches_xy >= 0) & (best.patches_xy <= size)).all(axis=2)
        owners, _ = listed = np.nonzero(inside & (best.support > 0))
        patches = RawHypotheses(
            best.classes[owners],
            np.full(len(owners), PATCH),
            best.patches_xy[listed],
            best.support[listed],
            owners,
        )
        objects = RawObjects.of_boxes(best.classes, best.scores, boxes, poses)
        return RawDetections(classes, width, height, objects, patches, truncated=truncated)

    def heat_maps(
        self, picture: Picture, checkpoint: Checkpoint | None = None
    ) -> dict[tuple[str, str], Floats]:
        """The strongest evidence at any of the sizes that are searched."""
        search, zoom = self.search, min(_HEAT_MAP_PX / max(picture.width, picture.height), 1)
        width, height = max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)
        heat = np.zeros((len(search.class_names), height, width), np.float32)
        for view in views_of(
            picture, search.tiles(picture.width, picture.height), search.features, checkpoint
        ):
            maps = self.dense_evidence(view.cells)
            pitch = CELL_PX * len(view.cells) / maps.shape[1] / view.tile.zoom
            to_heat = zoom * np.column_stack([pitch * np.eye(2), view.tile.origin_xy])
            for strongest, values in zip(heat, maps, strict=True):
                np.maximum(
                    strongest, cv2.warpAffine(values, to_heat, (width, height)), out=strongest
                )
        return {
            (name, self.map_name): each for name, each in zip(search.class_names, heat, strict=True)
        }
