"""What every kind of recogniser offers to the shared path of training, calibration and replies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from partwise.data.dataset import ObjectClass, Photo
from partwise.data.images import Picture
from partwise.evaluation.calibration import Calibration
from partwise.evaluation.folds import PhotoFolds
from partwise.geometry.shapes import ShapeModel
from partwise.recognisers.framework.regions import Region
from partwise.recognisers.framework.tiles import HeatMaps
from partwise.recognisers.raw import RawDetections
from partwise.results import FoundObject

# Told the stage's name, and the share of the whole training that is done.
Progress = Callable[[str, float], None]
# Called between the steps of a detection. It may raise to stop the work, or block to pause it.
Checkpoint = Callable[[], None]


@dataclass(frozen=True)
class Query:
    """The settings of one detection. Scores are the recogniser's own, before calibration."""

    min_score: float = float("-inf")  # work on objects that can't reach this may be skipped
    object_size: tuple[float, float] | None = None  # pixels along the longer side
    camera_matrix: tuple[float, ...] | None = None
    checkpoint: Checkpoint | None = None
    distortion: tuple[float, ...] = ()  # of that camera, as in OpenCV
    region: Region | None = None  # work on objects whose middles lie outside it may be skipped
    expected: Sequence[FoundObject] = ()  # look at these, in place of a search


class Recogniser(ABC):
    """Subclasses are frozen dataclasses of arrays and plain values, so a bundle can hold them."""

    is_categoriser: ClassVar[bool] = False  # it names whole photos, each as one object a class

    @abstractmethod
    def detect(self, picture: Picture, query: Query) -> RawDetections:
        """Find a bounded number of objects, with the evidence for them."""

    @abstractmethod
    def heat_maps(self, picture: Picture, checkpoint: Checkpoint | None = None) -> HeatMaps:
        """The dense evidence, in 0..1."""

    @property
    def shapes(self) -> dict[str, ShapeModel]:
        """By class, for a kind whose poses come from shape models."""
        return {}

    def with_shapes(self, shapes: dict[str, ShapeModel]) -> Self:
        return self

    @property
    def label_shifts(self) -> dict[str, float]:
        """By class, what its answers add to x and y so as to count pixels as its labels do."""
        return {}

    @property
    def can_follow(self) -> bool:
        """Whether `detect` heeds `Query.expected`."""
        return False

    def as_judged(self, photo: Photo) -> Photo:
        """The photo with the labels that `detect` should be scored against."""
        return photo


@dataclass(frozen=True)
class Trained:
    """What the `train(photos, classes, options, progress)` of each kind returns."""

    recogniser: Recogniser
    # Training photos, each with the raw detections of classifiers that were fitted without it.
    held_out: list[tuple[Photo, RawDetections]]
    # The raw scores of objects found in drawn scenes that hold none, one list a scene.
    clutter_scores: list[list[float]] = field(default_factory=list)
    # JSON for the report: the sizes and angles searched, the groups kept, choices and reasons.
    details: dict[str, Any] = field(default_factory=dict)
    # Raw scores that true objects are expected to get under conditions that no photo shows.
    hard_scores: list[float] = field(default_factory=list)
    warnings: tuple[str, ...] = ()  # for the report
    # From the scores of groups and of part hypotheses to probabilities.
    group_calibration: Calibration | None = None
    hypothesis_calibration: Calibration | None = None
    classes: tuple[ObjectClass, ...] = ()  # if training has found out more about them
    split: PhotoFolds | None = None  # a detector's
    # Photos of `held_out` that serve calibration alone, since a network has learned from them.
    unreported: frozenset[str] = frozenset()
