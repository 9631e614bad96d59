"""Counts a dataset's labels, and lines them up with a model's classes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partwise.data import Dataset, Label, ObjectClass, Photo, Visibility
from partwise.data.naming import DEFAULT_CLASS
from partwise.errors import LabelError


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
        "classes": [_describe_class(kind, by_class[kind.name]) for kind in dataset.classes],
        "warnings": dataset.warnings,
        "cannot_train": None,
    }


def _describe_class(kind: ObjectClass, found: list[tuple[str, Label]]) -> dict[str, Any]:
    sides = [max(label.box_xywh[2:]) for _, label in found]
    states = np.reshape([label.visibility for _, label in found], (len(found), len(kind.parts)))
    return {
        "name": kind.name,
        "objects": len(found),
        "images": len({name for name, _ in found}),
        "size_px": [round(side) for side in np.percentile(sides, [0, 50, 100])] if sides else None,
        "parts": [
            {"name": name}
            | {s.name.lower(): int((column == s).sum()) for s in reversed(Visibility)}
            for name, column in zip(kind.parts, states.T, strict=True)
        ],
    }


def in_model_order(
    photos: Sequence[Photo], labelled: Sequence[ObjectClass], learned: Sequence[ObjectClass]
) -> tuple[list[Photo], list[str]]:
    """The photos with only the model's classes and parts, matched by name; and any warnings."""
    own = {kind.name: kind.parts for kind in labelled}
    wanted = {kind.name: kind.parts for kind in learned}
    if len(own) == len(wanted) == 1 and DEFAULT_CLASS in own.keys() ^ wanted.keys():
        # Some formats can't name a class, so there is no name to mend.
        [name], [parts] = wanted, own.values()
        own = {name: parts}
        photos = [
            replace(photo, labels=tuple(replace(x, class_name=name) for x in photo.labels))
            for photo in photos
        ]
    if own and not own.keys() & wanted.keys():
        raise LabelError(
            f"The labels' classes are {list(own)}, and the model's are {list(wanted)}. "
            "Give them the same names."
        )
    warnings = [f"The model has no class '{name}' to score." for name in own if name not in wanted]
    columns = {}  # of each class: where each of the model's parts is in a label, or -1
    for name, parts in wanted.items():
        if name in own:
            columns[name] = [own[name].index(part) if part in own[name] else -1 for part in parts]
            if absent := [part for part in parts if part not in own[name]]:
                warnings.append(f"The labels of '{name}' have no parts {absent} to score against.")

    def reordered(label: Label) -> Label:
        order = columns[label.class_name]
        parts_xy = np.vstack([label.parts_xy, [0, 0]])[order]
        visibility = np.append(label.visibility, Visibility.UNLABELLED)[order]
        return replace(label, parts_xy=parts_xy, visibility=visibility)

    return [
        replace(photo, labels=tuple(reordered(x) for x in photo.labels if x.class_name in columns))
        for photo in photos
    ], warnings
