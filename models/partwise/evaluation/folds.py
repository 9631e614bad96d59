"""Splits the training photos for cross-validation."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from partwise.arrays import Ints
from partwise.data.dataset import Photo

FOLDS = 3


def fold_of(photos: Sequence[Photo], folds: int = FOLDS) -> Ints:
    """Each photo's fold. Folds are runs of consecutive photos, as video neighbours are near-copies.

    The photos of each class, and those of clutter, are cut into runs apart, so that a dataset
    that is sorted by class still has every class in every fold.
    """
    shown = [photo.shown_classes for photo in photos]
    counts = Counter(name for names in shown for name in names)
    strata = np.array([min(names, key=lambda n: (counts[n], n), default="") for names in shown])
    fold = np.zeros(len(photos), np.int64)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        fold[members] = np.arange(len(members)) * folds // len(members)
    return fold
