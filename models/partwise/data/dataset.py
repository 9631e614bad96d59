"""The one dataset type that every label format is read into.

Coordinates are pixels of the upright image: origin at its top left corner, y down.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from partwise.arrays import Floats, Ints
from partwise.turned_box import TurnedBox

Split = Literal["train", "valid", "test"]


class Visibility(IntEnum):
    """What a label says of a part. The numbers are COCO's."""

    UNLABELLED = 0  # its position means nothing
    HIDDEN = 1  # it is there, but can't be seen
    VISIBLE = 2


@dataclass(frozen=True)
class ObjectClass:
    """A class of object, with its parts' names in their fixed order (none, for boxes only)."""

    name: str
    parts: tuple[str, ...] = ()
    category_id: int | None = None  # the id that a COCO file gave it
    parts_xyz_mm: tuple[tuple[float, float, float], ...] | None = None
    flip_idx: tuple[int, ...] | None = None  # for each part, the part that it is in a mirror
    # In a model: the indices, among the dataset's parts, of those that were never labelled.
    left_out: tuple[int, ...] = ()
    # In a model of a symmetric class: for each part, the one that it becomes in the least turn.
    turn_idx: tuple[int, ...] | None = None
    skeleton: tuple[tuple[int, int], ...] = ()  # the pairs of parts that a drawing joins

    def with_parts(self, parts: Sequence[str]) -> "ObjectClass":
        """The class with other parts. 3-D positions, mirror pairs and skeleton follow by name.

        A new part, or one whose partner is gone, mirrors onto itself. A new part has no 3-D
        position, so the class then has none.
        """
        xyz = dict(zip(self.parts, self.parts_xyz_mm or (), strict=False))
        partner = {self.parts[a]: self.parts[b] for a, b in enumerate(self.flip_idx or ())}
        index = {part: position for position, part in enumerate(parts)}
        flips = tuple(index.get(partner.get(part, part), index[part]) for part in parts)
        edges = ((self.parts[a], self.parts[b]) for a, b in self.skeleton)
        return replace(
            self,
            skeleton=tuple((index[a], index[b]) for a, b in edges if a in index and b in index),
            parts=tuple(parts),
            parts_xyz_mm=tuple(xyz[p] for p in parts) if parts and xyz.keys() >= {*parts} else None,
            flip_idx=None if flips == tuple(range(len(parts))) else flips,
            turn_idx=None,
        )


def category_ids(classes: Sequence[ObjectClass]) -> dict[str, int]:
    """The ids that a COCO file gave the classes. Unless each has its own, they count from 1."""
    own = {cls.name: cls.category_id for cls in classes if cls.category_id is not None}
    if len(set(own.values())) == len(classes):
        return own
    return {cls.name: number for number, cls in enumerate(classes, 1)}


@dataclass(frozen=True, eq=False)
class Label:
    """One object in one photo. A label of a whole image has the image as its box."""

    class_name: str
    box_xywh: tuple[float, float, float, float]
    parts_xy: Floats  # (K, 2), in the class's order
    visibility: Ints  # (K,) of Visibility
    ignored: bool = False  # neither an example nor clutter, as COCO's iscrowd
    turned_box: TurnedBox | None = None  # gives an angle to a class that has no parts
    individual: str | None = None  # which one of its class it is, such as "male"


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo and its labels. Its file is read only on demand, so a dataset is small in memory."""

    name: str
    width: int
    height: int
    read: Callable[[], bytes] = field(repr=False)
    labels: tuple[Label, ...] = ()
    labelled: bool = True  # labelled with no labels means clutter; unlabelled teaches nothing
    split: Split = "train"
    made_up: bool = False  # by training, as a variation of the photo of the same name

    def sha256(self) -> str:
        """The hash of the photo's file, which identifies it under any name."""
        return hashlib.sha256(self.read()).hexdigest()

    def count(self, class_name: str) -> int:
        """The number of a class's labels that are not ignored."""
        return sum(label.class_name == class_name and not label.ignored for label in self.labels)

    @property
    def shown_classes(self) -> tuple[str, ...]:
        """The classes that have a label here that is not ignored, each once."""
        return tuple(dict.fromkeys(label.class_name for label in self.labels if not label.ignored))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Classes and labelled photos. Video frames are in their order in time."""

    classes: tuple[ObjectClass, ...]
    photos: tuple[Photo, ...]
    camera_matrix: tuple[float, ...] | None = None  # 9 numbers, by rows
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        """A summary: a notebook would otherwise print every label."""
        return (
            f"Dataset(classes={[cls.name for cls in self.classes]}, photos={len(self.photos)}, "
            f"training_photos={len(self.training_photos)}, warnings={len(self.warnings)})"
        )

    @property
    def training_photos(self) -> tuple[Photo, ...]:
        """The photos that may be trained on: labelled, and not in a test split."""
        return tuple(photo for photo in self.photos if photo.labelled and photo.split != "test")
