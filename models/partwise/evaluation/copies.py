"""Finds the photos that repeat another: re-encoded, resized, shifted or relit, or still frames.

Both the pixels and the labels must agree. The pixels alone would join all frames of a fixed camera
that watches a small animal, and the labels alone all photos of a fixture.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, Points, to_points, to_xy
from partwise.data.dataset import Label, Photo
from partwise.data.images import open_photo

_SIDE = 64  # of a thumbnail
_MOST_REMEMBERED = 2000  # distinct photos with the same classes; this keeps the time linear
_TRIED = 2  # of those, the likeliest are aligned with a new photo
_MOST_SHIFT = 0.06  # of the photo's sides
_INTERIOR = np.s_[6:-6, 6:-6]  # of a thumbnail: what such a shift and a blur leave alone
_LABEL_ERROR = 0.06  # of an object's size, the RMS over its points, as when it is labelled again
_SHIFT_ERROR = 0.002  # of the photo's sides, in a shift that is measured on thumbnails
# Correlations: of coarse thumbnails as they are, and of the detail in aligned ones.
_ALIKE, _SAME = 0.8, 0.97
_ALIGNING = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3


@dataclass(frozen=True, eq=False)
class _Summary:
    """A photo in small. Places and sizes are shares of its sides."""

    index: int
    grey: Floats  # (side, side)
    coarse: Floats  # (64,) with mean 0 and length 1, or all 0 for a blank photo
    centre: complex  # of its labels
    labels: list[tuple[str, Points]]  # each one's class and `label_points`


def label_points(label: Label) -> Points:
    """Two opposite corners of the box, then the parts; NaN for a part that is not labelled."""
    corners = np.reshape(label.box_xywh, (2, 2)).cumsum(axis=0)
    parts = np.where(label.visibility[:, None] > 0, label.parts_xy, np.nan)
    return to_points(np.vstack([corners, parts]))


def find_originals(photos: Sequence[Photo]) -> Ints:
    """For each photo, the index of the earlier one that it is a near-copy of, or else its own."""
    originals = np.arange(len(photos))
    distinct: dict[tuple[str, ...], deque[_Summary]] = {}
    for index, photo in enumerate(photos):
        if photo.made_up:  # so as to stand in for another photo
            continue
        own = _summarise(index, photo)
        names = tuple(sorted(name for name, _ in own.labels))
        earlier = distinct.setdefault(names, deque(maxlen=_MOST_REMEMBERED))
        near = [each for each in earlier if abs(each.centre - own.centre) < _MOST_SHIFT]
        alike = (
            np.reshape([each.coarse for each in near], (len(near), own.coarse.size)) @ own.coarse
        )
        likeliest = (near[row] for row in np.argsort(-alike)[:_TRIED] if alike[row] > _ALIKE)
        if original := next((each for each in likeliest if _repeats(each, own)), None):
            originals[index] = original.index
        else:
            earlier.append(own)
    return originals


def _summarise(index: int, photo: Photo) -> _Summary:
    pixels = open_photo(photo).pixels(_SIDE / min(photo.width, photo.height))
    grey = _resized(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), _SIDE)
    labels: list[tuple[str, Points]] = [
        (label.class_name, to_points(to_xy(points) / [photo.width, photo.height]))
        for label in photo.labels
        if not label.ignored
        for points in [label_points(label)]
    ]
    centre = np.mean([points[:2] for _, points in labels] or 0)
    return _Summary(index, grey, _unit(_resized(grey, 8)), complex(centre), labels)


def _repeats(original: _Summary, copy: _Summary) -> bool:
    # Detail is aligned, and not brightness, which a lamp would change.
    first, second = (each.grey - _blurred(each.grey, 4) for each in (original, copy))
    try:
        start = np.eye(2, 3, dtype=np.float32)
        _, warp = cv2.findTransformECC(first, second, start, cv2.MOTION_AFFINE, _ALIGNING)
    except cv2.error:  # they have nothing in common
        return False
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpAffine(copy.grey, warp, (_SIDE, _SIDE), None, flags, cv2.BORDER_REPLICATE)
    correlation = _detail(original.grey) @ _detail(np.asarray(aligned))
    if correlation < _SAME or abs(warp[:, :2] - np.eye(2)).max() > _MOST_SHIFT:
        return False
    across, down, shift = to_points(np.asarray(warp, np.float64).T)
    shift = (shift + (0.5 + 0.5j) - (across + down) / 2) / _SIDE  # OpenCV counts from centres
    corners = np.reshape([points[:2] for _, points in copy.labels], (-1, 2))
    names = np.array([name for name, _ in copy.labels], str)
    for name, points in original.labels:
        moved = points.real * across + points.imag * down + shift
        apart = np.where(names == name, abs(corners - moved[:2]).sum(axis=1), np.inf)
        _, labelled = copy.labels[apart.argmin()]
        allowed = _LABEL_ERROR * abs(points[1] - points[0]) + _SHIFT_ERROR
        if np.nanmean(abs(labelled - moved) ** 2) > allowed**2:
            return False
    return True


def _detail(grey: Floats) -> Floats:
    return _unit(np.subtract(_blurred(grey, 0.8), _blurred(grey, 2))[_INTERIOR])


def _resized(grey: Floats, side: int) -> Floats:
    return np.asarray(cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA))


def _blurred(grey: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), sigma))


def _unit(values: Floats) -> Floats:
    centred = values.ravel() - values.mean()
    return centred / (np.linalg.norm(centred) + 1e-3)
