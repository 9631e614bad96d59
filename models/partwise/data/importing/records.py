"""What a label file says, before it is matched with photos: the type that every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass, Split

Corners = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(slots=True)
class RawLabel:
    """One object as its file gives it, in the units of its record."""

    class_name: str | None = None  # None where the format or the file names no class
    box_xyxy: Corners | None = None
    part_names: tuple[str, ...] = ()
    parts: Floats = field(default_factory=lambda: np.zeros((0, 3)))  # (K, 3): x, y, Visibility
    ignored: bool = False


@dataclass(slots=True)
class ImageRecord:
    """What a file says of one photo."""

    names: tuple[str, ...]  # paths that the photo may have, the likeliest first
    labels: list[RawLabel] = field(default_factory=list)
    size: tuple[int, int] | None = None  # the width and height that the file declares
    units: Literal["pixels", "fractions", "pixels_y_up"] = "pixels"
    labelled: bool = True
    split: Split | None = None
    embedded: Callable[[], bytes] | None = None  # the photo, where the label file holds a copy


@dataclass(slots=True)
class LabelFile:
    """One label file."""

    file: str
    records: list[ImageRecord] = field(default_factory=list)
    classes: list[ObjectClass] = field(default_factory=list)  # those that it declares
    part_order: tuple[str, ...] = ()  # where it lists parts apart from any class
    named_after_photo: bool = False  # so that its name says nothing of a split


def numbered(count: int) -> tuple[str, ...]:
    """Names for parts that have only an order."""
    return tuple(str(number) for number in range(1, count + 1))


def corners_of(xy: Floats) -> Corners:
    """The tight box of (N, 2) points."""
    (left, top), (right, bottom) = xy.min(axis=0).tolist(), xy.max(axis=0).tolist()
    return left, top, right, bottom
