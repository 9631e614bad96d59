"""Patches of parts and of clutter, cut from any set with labelled parts."""

from dataclasses import dataclass

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, Pixels
from partwise.data.dataset import Dataset, Label, Photo, Visibility
from partwise.data.images import open_photo
from partwise.errors import TooFewExamplesError

OBJECT_PX = 64  # each photo is scaled so that the object is this long, as in the search
CROP_PX = 64  # a patch at the centre, and a margin in which its contrast is measured
CLUTTER = 0  # the class of clutter; parts count from 1
LEAST_VIEWS = 8
_MOST_PHOTOS = 200
_CLUTTER_A_LABEL = 12


@dataclass(frozen=True, eq=False)
class PartPatches:
    """Every visible part of one class of object, and clutter from the same photos."""

    crops: Pixels  # (S, CROP_PX, CROP_PX, 3)
    classes: Ints  # (S,)
    parts: int


def cut_patches(dataset: Dataset, rng: np.random.Generator) -> list[PartPatches]:
    """One set for each class that has a part seen at least `LEAST_VIEWS` times."""
    found = [_cut_class(dataset, each.name, rng) for each in dataset.classes if each.parts]
    if usable := [patches for patches in found if patches is not None]:
        return usable
    raise TooFewExamplesError(
        f"The filter experiment needs a part that is labelled as visible at least {LEAST_VIEWS} "
        "times. Give it a set with more photos whose parts are labelled."
    )


def _cut_class(dataset: Dataset, name: str, rng: np.random.Generator) -> PartPatches | None:
    objects = [
        (photo, label)
        for photo in dataset.photos
        for label in photo.labels
        if label.class_name == name and not label.ignored
    ]
    objects = [objects[index] for index in rng.permutation(len(objects))[:_MOST_PHOTOS]]
    visible = np.array([label.visibility == Visibility.VISIBLE for _, label in objects])
    if not objects or not (kept := visible.sum(axis=0) >= LEAST_VIEWS).any():
        return None
    crops, classes = [], []
    for (photo, label), seen in zip(objects, visible[:, kept], strict=True):
        zoom = OBJECT_PX / max(*label.box_xywh[2:], 1)
        clutter_xy = _clutter_points(photo, label, zoom, rng)
        crops += _crops(photo, zoom, np.concatenate([label.parts_xy[kept][seen], clutter_xy]))
        classes += [*(np.flatnonzero(seen) + 1), *[CLUTTER] * len(clutter_xy)]
    return PartPatches(np.array(crops), np.array(classes), int(kept.sum()))


def _clutter_points(photo: Photo, label: Label, zoom: float, rng: np.random.Generator) -> Floats:
    """Random points off the class's objects or, if those fill the photo, far from their parts."""
    points = rng.uniform(0, [photo.width, photo.height], (20 * _CLUTTER_A_LABEL, 2))
    on_object, near_part = np.zeros((2, len(points)), bool)
    for other in photo.labels:
        if other.class_name == label.class_name:
            corner, size = np.reshape(other.box_xywh, (2, 2))
            on_object |= ((points >= corner) & (points <= corner + size)).all(axis=1)
            gaps = np.linalg.norm(points[:, None] - other.parts_xy[other.visibility > 0], axis=2)
            near_part |= (gaps * zoom < CROP_PX / 4).any(axis=1)
    return points[np.lexsort((on_object, near_part))[:_CLUTTER_A_LABEL]]


def _crops(photo: Photo, zoom: float, points_xy: Floats) -> list[Pixels]:
    """A crop around each point, which falls on the crop's pixel (CROP_PX / 2, CROP_PX / 2)."""
    pixels = open_photo(photo).pixels(zoom)
    size = np.array([photo.width, photo.height])
    if zoom < 1:
        width, height = np.ceil(size * zoom).astype(int)
        pixels = np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
    scale = np.array(pixels.shape[1::-1]) / size
    step = scale / zoom
    corners = points_xy * scale - 0.5 - step * (CROP_PX // 2)
    return [
        np.asarray(
            cv2.warpAffine(
                pixels,
                np.column_stack([np.diag(step), corner]),
                (CROP_PX, CROP_PX),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REFLECT_101,
            )
        )
        for corner in corners
    ]
