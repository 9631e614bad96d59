"""What label files say, before they are matched with photos: the types that readers return."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from partwise.arrays import Floats
from partwise.data.dataset import ObjectClass, Split
from partwise.data.files import is_photo_name, stem_of, suffix_of, tidy_path

Corners = tuple[float, float, float, float]  # left, top, right, bottom

UNNAMED = ""  # the name of a point that has only its order
EXPORTER = "partwise"  # how this program's exports name their origin


@dataclass(slots=True)
class RawLabel:
    """One object as its file gives it, in the units of its record."""

    class_name: str | None = None  # None where the format or the file names no class
    box_xyxy: Corners | None = None
    part_names: tuple[str, ...] = ()  # until `interpret_parts`, these may be one name repeated
    parts: Floats = field(default_factory=lambda: np.zeros((0, 3)))  # (K, 3): x, y, Visibility
    ignored: bool = False
    outline_xy: Floats | None = None  # (N, 2) of a polygon, or of a box that may be turned
    individual: str | None = None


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
    numeric_flags: bool = False  # its visibilities are numbers, which tools use in several ways
    may_be_calibrated: bool = False  # its tool can write millimetres in place of pixels
    is_table: bool = False  # a table of shapes, which is often a script's copy of other labels
    own_export: bool = False  # written by `export_dataset`, so that nothing needs interpreting


@dataclass(frozen=True)
class Geometry:
    """What a geometry.json says."""

    file: str
    camera_matrix: tuple[float, ...] | None
    parts_xyz_mm: dict[str, tuple[tuple[float, float, float], ...]]


@dataclass
class ReadFiles:
    """Everything that the files beside the photos say."""

    label_files: list[LabelFile] = field(default_factory=list)
    geometries: list[Geometry] = field(default_factory=list)
    splits: dict[str, set[Split]] = field(default_factory=dict)  # by photo, from data.yaml
    photo_lists: dict[str, list[str]] = field(default_factory=dict)  # such as test.txt's photos
    unknown: list[str] = field(default_factory=list)

    @property
    def lists_photos(self) -> bool:
        return any(parsed.records for parsed in self.label_files)


def numbered(count: int) -> tuple[str, ...]:
    """Names for parts that have only an order."""
    return tuple(str(number) for number in range(1, count + 1))


def names_of_own_photo(file: str, written: str) -> tuple[str, ...]:
    """The paths that the photo of a file named after it may have.

    Tools pair the two by name, and the `written` path goes stale when both are renamed.
    """
    path, stem = tidy_path(written), stem_of(file)
    if stem.casefold() in (stem_of(path).casefold(), posixpath.basename(path).casefold()):
        return written, stem
    suffix = suffix_of(path) if is_photo_name(path) else ""
    return posixpath.join(posixpath.dirname(path), stem + suffix), stem, written


def corners_of(xy: Floats) -> Corners:
    """The tight box of (N, 2) points."""
    xs, ys = xy.T.tolist()  # for a few points, several times as quick as NumPy
    return min(xs), min(ys), max(xs), max(ys)
