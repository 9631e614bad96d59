"""Counts a dataset's labels."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from partwise.data import Dataset, Label, ObjectClass, Visibility


def describe_labels(dataset: Dataset) -> dict[str, Any]:
    """What `partwise inspect` shows. `size_px` is the least, median and greatest longer side."""
    by_class = defaultdict(list)
    for photo in dataset.photos:
        for label in photo.labels:
            by_class[label.class_name].append((photo.name, label))
    return {
        "images": len(dataset.photos),
        "objects": sum(map(len, by_class.values())),
        "clutter_images": sum(photo.labelled and not photo.labels for photo in dataset.photos),
        "unlabelled_images": sum(not photo.labelled for photo in dataset.photos),
        "splits": dict(Counter(photo.split for photo in dataset.photos)),
        "classes": [_describe_class(cls, by_class[cls.name]) for cls in dataset.classes],
        "warnings": dataset.warnings,
        "cannot_train": None,
    }


def _describe_class(cls: ObjectClass, found: list[tuple[str, Label]]) -> dict[str, Any]:
    sides = [max(label.box_xywh[2:]) for _, label in found]
    states = np.reshape([label.visibility for _, label in found], (len(found), len(cls.parts)))
    return {
        "name": cls.name,
        "objects": len(found),
        "images": len({name for name, _ in found}),
        "size_px": [round(side) for side in np.percentile(sides, [0, 50, 100])] if sides else None,
        "parts": [
            {"name": name}
            | {s.name.lower(): int((column == s).sum()) for s in reversed(Visibility)}
            for name, column in zip(cls.parts, states.T, strict=True)
        ],
    }
