"""The main recogniser: filters → parts → groups → objects, then a second look at each."""

from collections.abc import Sequence

from partwise.data.dataset import ObjectClass, Photo
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress, Trained
from partwise.recognisers.parts.recogniser import PartsRecogniser

__all__ = ["PartsRecogniser", "train"]


def train(
    photos: Sequence[Photo],
    classes: Sequence[ObjectClass],
    options: TrainOptions,
    progress: Progress,
) -> Trained:
    from partwise.recognisers.parts import training  # SciPy and scikit-learn: only to train

    return training.train(photos, classes, options, progress)
