"""A trained categoriser."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partwise.arrays import Floats, Pixels
from partwise.classifiers.metric_scorers import ExemplarScorer
from partwise.classifiers.scorers import Scorer
from partwise.data.dataset import Label, ObjectClass, Photo
from partwise.data.images import Picture
from partwise.recognisers.base import Checkpoint, Query, Recogniser
from partwise.recognisers.categoriser.cells import CellGrid, square
from partwise.recognisers.categoriser.descriptors import Descriptor
from partwise.recognisers.framework.tiles import HeatMaps
from partwise.recognisers.raw import RawDetections, RawObjects
from partwise.results import (
    Neighbour,
)

_NEIGHBOURS = 5


@dataclass(frozen=True, eq=False)
class Categoriser(Recogniser):
    """Photo → cells → one row → a score for each class."""

    class_names: tuple[str, ...]
    cells: CellGrid
    descriptor: Descriptor
    scorer: Scorer
    exemplar_photos: tuple[str, ...] = ()  # the names of an `ExemplarScorer`'s exemplars

    is_categoriser = True

    def __post_init__(self) -> None:
        exemplars = len(self.scorer.labels) if isinstance(self.scorer, ExemplarScorer) else 0
        if (len(self.class_names), len(self.exemplar_photos)) != (self.scorer.n_classes, exemplars):
            raise ValueError("Categoriser's names don't fit its scorer")

    def detect(self, picture: Picture, query: Query) -> RawDetections:
        """One object a class, with the whole photo as its box."""
        if query.checkpoint:
            query.checkpoint()
        row, neighbours = self._row(picture), []
        if isinstance(self.scorer, ExemplarScorer):
            distances = self.scorer.distances(row)
            scores = self.scorer.pool(distances)[0]
            for index in np.argsort(distances[0], kind="stable")[:_NEIGHBOURS]:
                photo, name = (
                    self.exemplar_photos[index],
                    self.class_names[self.scorer.labels[index]],
                )
                neighbours.append(Neighbour(photo, name, float(distances[0, index])))
        else:
            scores = self.scorer(row)[0]
        found = whole_photo_objects(self._classes, scores, picture.width, picture.height)
        return replace(found, neighbours=tuple(neighbours))

    def as_judged(self, photo: Photo) -> Photo:
        return with_whole_photo_labels(photo)

    def heat_maps(self, picture: Picture, checkpoint: Checkpoint | None = None) -> HeatMaps:
        """How much of each class's score is lost when a place in the photo is blanked out."""
        if checkpoint:
            checkpoint()
        image, grid = self._image(picture), self.cells.grid
        variants = np.repeat(self.cells(image), 1 + grid**2, axis=0)
        blank = variants[0].mean(axis=(0, 1))
        for variant, (row, column) in zip(variants[1:], np.ndindex(grid, grid), strict=True):
            variant[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = blank
        scores = self.scorer(self.descriptor(image, variants))
        losses = np.maximum(scores[0] - scores[1:], 0).T.reshape(-1, grid, grid)
        losses /= max(losses.max(), 1e-6)
        return {
            (name, "evidence"): each for name, each in zip(self.class_names, losses, strict=True)
        }

    @cached_property
    def _classes(self) -> tuple[ObjectClass, ...]:
        return tuple(map(ObjectClass, self.class_names))

    def _image(self, picture: Picture) -> Pixels:
        return square(picture, self.cells.side_px)[None]

    def _row(self, picture: Picture) -> Floats:
        image = self._image(picture)
        return self.descriptor(image, self.cells(image))


def whole_photo_objects(
    classes: Sequence[ObjectClass], scores: Floats, width: int, height: int, most: int | None = None
) -> RawDetections:
    """An object that spans the photo for each of the `most` best of the classes' (K,) scores."""
    best = np.argsort(-scores, kind="stable")[:most]
    boxes = np.tile([0.0, 0.0, width, height], (len(best), 1))
    poses = np.tile([width / 2, height / 2, 0.0, 1.0], (len(best), 1))
    objects = RawObjects.of_boxes(best, scores[best], boxes, poses)
    return RawDetections(classes, width, height, objects)


def with_whole_photo_labels(photo: Photo) -> Photo:
    """The photo as a categoriser is judged on it: each class that it shows, in a box that spans it.

    A class whose labels are all ignored stays ignored.
    """
    box = (0.0, 0.0, float(photo.width), float(photo.height))
    shown = photo.shown_classes
    labels = tuple(
        Label(name, box, np.zeros((0, 2)), np.zeros(0, int), ignored=name not in shown)
        for name in dict.fromkeys(label.class_name for label in photo.labels)
    )
    return replace(photo, labels=labels)
