"""Splits the training photos for cross-validation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partwise.arrays import Ints
from partwise.data.dataset import Photo
from partwise.evaluation.copies import find_originals

FOLDS = 3


@dataclass(frozen=True, eq=False)
class PhotoFolds:
    """N training photos, as a detector's cross-validation takes them."""

    folds: Ints  # (N,)
    distinct: Ints  # the photos that are no near-copy of an earlier one; only they are scored
    untested: tuple[str, ...]  # the classes with too few of those to hold any out


def split_photos(photos: Sequence[Photo], folds: int = FOLDS) -> PhotoFolds:
    """Folds that keep each near-copy with its original. Decodes every photo, in small.

    The copies that show an untested class are spread instead, as every fit needs that class.
    """
    originals = find_originals(photos)
    distinct, original_rows = np.unique(originals, return_inverse=True)
    counts = Counter(name for index in distinct for name in photos[index].shown_classes)
    untested = tuple(name for name, count in counts.items() if count < FOLDS)
    fold = fold_of([photos[index] for index in distinct], folds)[original_rows]
    spread = [i for i, photo in enumerate(photos) if {*photo.shown_classes} & {*untested}]
    fold[spread] = fold_of([photos[index] for index in spread], folds)
    return PhotoFolds(fold, distinct, untested)


def fold_of(photos: Sequence[Photo], folds: int = FOLDS) -> Ints:
    """Each photo's fold. Folds are runs of consecutive photos, as video neighbours are much alike.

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
