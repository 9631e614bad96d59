"""Checks of classes and of one photo's labels, for imports and for single photos alike."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace

import numpy as np

from partwise.arrays import Floats, to_xy
from partwise.data.dataset import Label, ObjectClass, Visibility
from partwise.data.importing.records import corners_of
from partwise.data.warning_log import WarningLog, listed
from partwise.errors import LabelError, LimitError
from partwise.limits import (
    MAX_CLASSES,
    MAX_COORDINATE,
    MAX_NAME_LENGTH,
    MAX_OBJECTS_PER_PHOTO,
    MAX_PARTS,
)

BoxXywh = tuple[float, float, float, float]

NO_BOX: BoxXywh = (0.0, 0.0, 0.0, 0.0)  # asks for a box to be derived from the parts
_PADDING = 0.1  # around the parts, as a share of their box's longer side
_LONE_PART_PADDING = 0.05  # as a share of the photo's shorter side
_LEAST_BREADTH = 0.01  # of 3-D parts, as a share of their length
_ROUNDING_PX = 1.0  # a box that overshoots by no more than this is clipped without a word


class EmptyLabelError(LabelError):
    """A label that covers nothing of its photo."""

    def __init__(self, reason: str, photo: str) -> None:
        super().__init__(f"In '{photo}', a label {reason}. Move or remove it.")
        self.reason = reason


def check_classes(classes: Sequence[ObjectClass]) -> None:
    """Raise LabelError or LimitError unless the names are usable, distinct and not too many."""
    if len(classes) > MAX_CLASSES:
        raise LimitError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    _check_names([cls.name for cls in classes], "class")
    for cls in classes:
        check_part_count(len(cls.parts), f"Class '{cls.name}'")
        _check_names(cls.parts, f"part of class '{cls.name}'")
        if cls.flip_idx is not None and not swaps_pairs(cls.flip_idx, len(cls.parts)):
            raise LabelError(
                f"'flip_idx' of class '{cls.name}' must give each of its {len(cls.parts)} parts "
                "the index of its mirror image, from 0, so that parts swap in pairs or stay."
            )


def check_geometry(cls: ObjectClass) -> None:
    """Raise LabelError if the parts' 3-D positions lie on a line."""
    points = np.array(cls.parts_xyz_mm or ())
    if len(points) > 2:
        length, breadth, _ = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if breadth <= _LEAST_BREADTH * length:
            raise LabelError(
                f"'parts_xyz_mm' of class '{cls.name}' lie on one line, which fixes no pose. Add a "
                "part off that line, or leave the positions out."
            )


def swaps_pairs(flip_idx: Sequence[int], n_parts: int) -> bool:
    """Whether mirroring twice by `flip_idx` gives each part back."""
    is_permutation = sorted(flip_idx) == list(range(n_parts))
    return is_permutation and all(flip_idx[other] == part for part, other in enumerate(flip_idx))


def check_part_count(count: int, owner: str = "an object") -> None:
    if count > MAX_PARTS:
        raise LimitError(f"{owner} has {count:,} parts; the limit is {MAX_PARTS}.")


def check_object_count(count: int, photo: str) -> None:
    if count > MAX_OBJECTS_PER_PHOTO:
        raise LimitError(
            f"'{photo}' has {count:,} objects; the limit is {MAX_OBJECTS_PER_PHOTO:,} a photo. "
            "Cut the photo into tiles."
        )


def clean_labels(
    labels: Iterable[Label], classes: Sequence[ObjectClass], *, name: str, width: int, height: int
) -> tuple[tuple[Label, ...], tuple[str, ...]]:
    """Check the labels of the photo called `name`, and return them cleaned, with warnings.

    A box is clipped to the photo, and one of no area (`NO_BOX`) is derived from the turned box or
    the parts. A part outside the photo keeps its position and becomes hidden; an unlabelled one
    moves to (0, 0).
    Raises LabelError for an unknown class, a wrong count of parts, a number that is no position,
    or a label wholly outside the photo.
    """
    labels = tuple(labels)
    check_object_count(len(labels), name)
    by_name = {cls.name: cls for cls in classes}
    for label in labels:
        _check_against_class(label, by_name, name)
    log = WarningLog()
    cleaned = tuple(clean_label(label, name, width, height, log) for label in labels)
    return cleaned, log.lines()


def clean_label(label: Label, name: str, width: int, height: int, log: WarningLog) -> Label:
    """One label's share of `clean_labels`, given that its parts are those of its class."""
    visibility = np.array(label.visibility, dtype=np.int8)
    if label.individual is not None:
        _check_names([label.individual], f"label's individual in '{name}'")
    labelled = visibility != Visibility.UNLABELLED
    xy = np.where(labelled[:, None], np.reshape(label.parts_xy, (-1, 2)), 0.0).astype(np.float64)
    turned = label.turned_box
    numbers = *xy.ravel().tolist(), *label.box_xywh, *(astuple(turned) if turned else ())
    if not all(abs(value) <= MAX_COORDINATE for value in numbers):
        raise LabelError(f"In '{name}', a label has a position that is no pixel. Correct it.")
    if turned and min(turned.width, turned.height) <= 0:
        raise LabelError(f"In '{name}', a turned box has no width or no height. Correct it.")
    outside = (xy.min(axis=1) < 0) | (xy[:, 0] > width) | (xy[:, 1] > height)
    x, y, w, h = map(float, label.box_xywh)
    if turned and (w == 0 or h == 0):
        x, y, right, bottom = corners_of(to_xy(turned.corners))
        w, h = right - x, bottom - y
    derived = w == 0 or h == 0
    if derived and not labelled.any():
        raise EmptyLabelError("has neither a box with an area nor a labelled part", name)
    if derived:
        x, y, w, h = _box_around(xy[labelled], min(width, height))
    # A box drawn from its far corner has negative sides.
    (left, right), (top, bottom) = sorted((x, x + w)), sorted((y, y + h))
    overshoot = max(-left, -top, right - width, bottom - height)
    left, top, right, bottom = max(left, 0.0), max(top, 0.0), min(right, width), min(bottom, height)
    if right <= left or bottom <= top or (derived and outside[labelled].all()):
        raise EmptyLabelError("lies wholly outside the photo", name)
    if overshoot > _ROUNDING_PX and not derived:
        log.add("Boxes that reach past the photo's edge were clipped", name)
    if (visibility[outside] == Visibility.VISIBLE).any():
        log.add("Parts that lie outside the photo count as hidden", name)
        visibility[outside] = Visibility.HIDDEN
    if overshoot > 0 or min(w, h) < 0:
        x, y, w, h = left, top, right - left, bottom - top
    return replace(label, box_xywh=(x, y, w, h), parts_xy=xy, visibility=visibility)


def _box_around(parts_xy: Floats, photo_side: int) -> BoxXywh:
    left, top, right, bottom = corners_of(parts_xy)
    width, height = right - left, bottom - top
    pad = _PADDING * max(width, height) or _LONE_PART_PADDING * photo_side
    return left - pad, top - pad, width + 2 * pad, height + 2 * pad


def _check_against_class(label: Label, classes: dict[str, ObjectClass], photo: str) -> None:
    if label.class_name not in classes:
        raise LabelError(
            f"In '{photo}', '{label.class_name}' is not a class of this dataset. "
            f"Its classes are: {listed(classes) or 'none'}."
        )
    parts = classes[label.class_name].parts
    counts = math.prod(np.shape(label.parts_xy)), np.shape(label.visibility)
    if counts != (2 * len(parts), (len(parts),)):
        raise LabelError(
            f"In '{photo}', a '{label.class_name}' must have a position and a visibility for each "
            f"of its {len(parts)} parts: {listed(parts) or 'none'}."
        )
    if not np.isin(label.visibility, list(Visibility)).all():
        raise LabelError(
            f"In '{photo}', a visibility is not 0 (unlabelled), 1 (hidden) or 2 (visible)."
        )


def has_control_character(name: str) -> bool:
    return any(unicodedata.category(c) in ("Cc", "Cs") for c in name)


def _check_names(names: Sequence[str], what: str) -> None:
    for name, count in Counter(names).items():
        if len(name) > MAX_NAME_LENGTH:
            raise LimitError(
                f"The name {name[:40]!r}… of a {what} is longer than {MAX_NAME_LENGTH} characters."
            )
        if not name.strip() or has_control_character(name):
            raise LabelError(
                f"The name {name!r} of a {what} is empty or holds a control character. Rename it."
            )
        if count > 1:
            raise LabelError(f"More than one {what} is named '{name}'. Rename one.")
