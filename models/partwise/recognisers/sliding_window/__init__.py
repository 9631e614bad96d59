"""A support vector machine on every window of a pyramid (Papageorgiou, Oren and Poggio, 1998)."""

from collections.abc import Sequence

from partwise.data.dataset import ObjectClass, Photo
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.sliding_window.recogniser import SlidingWindow

__all__ = ["SlidingWindow", "train"]


def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    from partwise.recognisers.sliding_window import training  # needs scikit-learn

    return training.train(photos, classes, options, progress)
