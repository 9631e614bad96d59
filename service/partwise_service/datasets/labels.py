"""Converts between the library's labels and the stored JSON, which lists parts by name."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from partwise.data import NO_BOX, clean_labels
from partwise.data.dataset import Dataset, Label, ObjectClass, Photo, Visibility
from partwise.errors import LabelError
from partwise.turned_box import TurnedBox
from partwise_service.blobs import read_blob
from partwise_service.database import Database, Row
from partwise_service.datasets.schemas import LabelSchema

Stored = dict[str, Any]

_CLASSES = TypeAdapter(tuple[ObjectClass, ...])
_BOX = ("x", "y", "width", "height")
_WORDS = {Visibility.VISIBLE: "visible", Visibility.HIDDEN: "hidden"}


def to_classes(stored: Iterable[Stored]) -> tuple[ObjectClass, ...]:
    return _CLASSES.validate_python(stored)


def to_dataset(
    database: Database,
    classes: Iterable[Stored],
    rows: Iterable[Row],
    camera_matrix: Sequence[float] | None = None,
) -> Dataset:
    """A dataset whose photos read their files from the database, each when it is needed."""
    object_classes = to_classes(classes)
    photos = tuple(to_photo(database, object_classes, row) for row in rows)
    return Dataset(object_classes, photos, tuple(camera_matrix) if camera_matrix else None)


def to_photo(database: Database, classes: Sequence[ObjectClass], row: Row) -> Photo:
    """A stored photo with only the labels of `classes` and their parts, which may be a model's."""
    read, labels = partial(read_blob, database, row.sha256), _to_labels(row.labels or (), classes)
    return Photo(row.name, row.width, row.height, read, labels, row.labels is not None, row.split)


def to_stored(labels: Iterable[Label], classes: Sequence[ObjectClass]) -> list[Stored]:
    parts = {cls.name: cls.parts for cls in classes}
    return [
        {
            "class": label.class_name,
            "box": dict(zip(_BOX, map(float, label.box_xywh), strict=True)),
            "parts": [
                {"name": name, "x": x, "y": y, "visibility": _WORDS[state]}
                for name, (x, y), state in zip(
                    parts[label.class_name],
                    label.parts_xy.tolist(),
                    label.visibility.tolist(),
                    strict=True,
                )
                if state != Visibility.UNLABELLED
            ],
            "ignored": bool(label.ignored),
            **({"turned_box": asdict(label.turned_box)} if label.turned_box else {}),
            **({"individual": label.individual} if label.individual else {}),
        }
        for label in labels
    ]


def check_labels(
    given: list[LabelSchema] | None, classes: Sequence[ObjectClass], photo: Photo | Row
) -> tuple[list[Stored] | None, Sequence[str]]:
    """Check and clean a request's labels. Returns them in the stored form, with any warnings."""
    if given is None:
        return None, ()
    parts = {cls.name: cls.parts for cls in classes}
    for label in given:
        _check_names(label, parts)
    labels = _to_labels([label.model_dump(by_alias=True) for label in given], classes)
    cleaned, warnings = clean_labels(
        labels, classes, name=photo.name, width=photo.width, height=photo.height
    )
    return to_stored(cleaned, classes), warnings


def _to_labels(stored: Iterable[Stored], classes: Sequence[ObjectClass]) -> tuple[Label, ...]:
    parts = {cls.name: cls.parts for cls in classes}
    return tuple(_to_label(each, parts[each["class"]]) for each in stored if each["class"] in parts)


def _to_label(stored: Stored, names: Sequence[str]) -> Label:
    given = {part["name"]: part for part in stored["parts"]}
    parts_xy, visibility = np.zeros((len(names), 2)), np.zeros(len(names), np.int8)
    for index, name in enumerate(names):
        if part := given.get(name):
            parts_xy[index] = part["x"], part["y"]
            visibility[index] = Visibility[part["visibility"].upper()]
    x, y, width, height = (stored["box"][side] for side in _BOX) if stored["box"] else NO_BOX
    turned = TurnedBox(**stored["turned_box"]) if stored.get("turned_box") else None
    return Label(
        stored["class"],
        (x, y, width, height),
        parts_xy,
        visibility,
        stored["ignored"],
        turned_box=turned,
        individual=stored.get("individual"),
    )


def _check_names(label: LabelSchema, parts: dict[str, tuple[str, ...]]) -> None:
    if label.class_name not in parts:
        raise LabelError(
            f"The dataset has no class '{label.class_name[:200]}'. Add it to the classes first, or "
            f"use one of these: {', '.join(parts) or 'none yet'}."
        )
    left = set(parts[label.class_name])
    for part in label.parts:
        if part.name not in left:
            raise LabelError(
                f"Class '{label.class_name}' has no part '{part.name[:200]}', or it comes twice. "
                f"Give each of these at most once: {', '.join(parts[label.class_name]) or 'none'}."
            )
        left.remove(part.name)
