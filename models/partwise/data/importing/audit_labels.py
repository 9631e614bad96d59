"""Counts the labels of each part, and warns of rare parts and outlying boxes."""

import numpy as np

from partwise.arrays import Bools
from partwise.data.dataset import Dataset, Visibility
from partwise.data.warning_log import WarningLog

_FEW_PHOTOS = 3
_MIN_BOXES_FOR_OUTLIERS = 5
_OUTLIER_FACTOR = 4.0


def count_parts(dataset: Dataset) -> dict[str, dict[str, int]]:
    """By class and part, the number of training photos in which the part is visible."""
    counts = {cls.name: np.zeros(len(cls.parts), int) for cls in dataset.classes}
    for photo in dataset.training_photos:
        seen: dict[str, Bools] = {}
        for label in photo.labels:
            if not label.ignored:
                visible = label.visibility == Visibility.VISIBLE
                seen[label.class_name] = visible | seen.get(label.class_name, False)
        for name, visible in seen.items():
            counts[name] += visible
    return {
        cls.name: dict(zip(cls.parts, counts[cls.name].tolist(), strict=True))
        for cls in dataset.classes
    }


def audit_labels(dataset: Dataset, log: WarningLog) -> None:
    if not dataset.training_photos:
        for photo in dataset.photos:
            if photo.labelled:
                log.add(
                    "Every labelled photo is in a test split, which is never trained on; "
                    "to train on them, take 'test' out of the file's or folder's name",
                    photo.name,
                )
    for name, counts in count_parts(dataset).items():
        for part, count in counts.items():
            if count < _FEW_PHOTOS <= max(counts.values()):
                log.add(
                    f"Parts are visible in fewer than {_FEW_PHOTOS} training photos",
                    f"'{part}' of '{name}' ({count})",
                )
    _warn_of_odd_boxes(dataset, log)


def _warn_of_odd_boxes(dataset: Dataset, log: WarningLog) -> None:
    boxes: dict[str, list[tuple[str, float, float]]] = {cls.name: [] for cls in dataset.classes}
    for photo in dataset.photos:
        for label in photo.labels:
            if not label.ignored:
                short, long = sorted(label.box_xywh[2:])
                size = long / max(photo.width, photo.height)
                boxes[label.class_name].append((photo.name, size, long / short))
    for name, found in boxes.items():
        if len(found) >= _MIN_BOXES_FOR_OUTLIERS:
            measures = np.log([measures for _, *measures in found])
            odd = np.abs(measures - np.median(measures, axis=0)) > np.log(_OUTLIER_FACTOR)
            for index in np.flatnonzero(odd.any(axis=1)):
                log.add(
                    f"Boxes of '{name}' differ much from the rest in size or shape; they were kept",
                    found[index][0],
                )
