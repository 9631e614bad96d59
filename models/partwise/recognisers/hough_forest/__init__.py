"""Trees whose patches vote for the centres of objects (Gall and Lempitsky, 2009)."""

from collections.abc import Sequence

from partwise.data.dataset import ObjectClass, Photo
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.hough_forest.recogniser import HoughForest

__all__ = ["HoughForest", "train"]


def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    from partwise.recognisers.hough_forest import training

    return training.train(photos, classes, options, progress)
