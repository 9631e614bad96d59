"""Drops the classes that no photo shows, and the parts that only pad a class's list."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from partwise.data.dataset import Dataset, Label, ObjectClass
from partwise.data.warning_log import WarningLog


def prune_classes(dataset: Dataset, log: WarningLog) -> Dataset:
    """Without any label yet, all declared classes stay, to be labelled later."""
    states = defaultdict(list)
    for photo in dataset.photos:
        for label in photo.labels:
            states[label.class_name].append(label.visibility)
    if not states:
        return dataset
    for cls in dataset.classes:
        if cls.name not in states:
            log.add("Classes that no photo shows were left out", cls.name)
    used = {cls: np.any(states[cls.name], axis=0) for cls in dataset.classes if cls.name in states}
    # A format with one list of parts for all classes leaves each class the others' parts empty.
    used_by_any: dict[tuple[str, ...], np.ndarray] = {}
    for cls, own in used.items():
        used_by_any[cls.parts] = own | used_by_any.get(cls.parts, False)
    kept = {cls.name: own | ~used_by_any[cls.parts] for cls, own in used.items()}

    def pruned_class(cls: ObjectClass) -> ObjectClass:
        parts = [part for part, keep in zip(cls.parts, kept[cls.name], strict=True) if keep]
        for part in cls.parts:
            if part not in parts:
                log.add(
                    "Parts that only other classes use were left out", f"'{part}' of '{cls.name}'"
                )
        return cls.with_parts(parts)

    def pruned_label(label: Label) -> Label:
        keep = kept[label.class_name]
        return replace(label, parts_xy=label.parts_xy[keep], visibility=label.visibility[keep])

    photos = dataset.photos
    if not all(keep.all() for keep in kept.values()):
        photos = tuple(replace(p, labels=tuple(map(pruned_label, p.labels))) for p in photos)
    return replace(dataset, classes=tuple(map(pruned_class, used)), photos=photos)
