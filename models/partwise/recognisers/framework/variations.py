"""Makes up photos for a class that has too few to hold any out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import cv2
import numpy as np
import simplejpeg
from numpy.random import Generator

from partwise.data.dataset import Photo
from partwise.data.images import open_photo
from partwise.recognisers.framework.augmentation import relight

_VARIATIONS = 5  # of each photo
_ZOOM, _SHIFT_PX = 0.08, 4.0  # at most; the zoom in logarithms
_MOST_NOISE = 4.0  # grey levels
_QUALITY = 97


def with_variations(
    photos: Sequence[Photo], class_names: Collection[str], rng: Generator
) -> tuple[Photo, ...]:
    """The photos, with variations under the same name after each that shows one of the classes.

    They are not turned, since an upright box doesn't say how it would turn.
    """
    return tuple(
        _varied(photo, rng) if count else photo
        for photo in photos
        for count in range(1 + _VARIATIONS * any(n in class_names for n in photo.shown_classes))
    )


def _varied(photo: Photo, rng: Generator) -> Photo:
    """A little nearer or farther, shifted, relit and noisier."""
    size, zoom = np.array([photo.width, photo.height]), np.exp(rng.uniform(-_ZOOM, _ZOOM))
    boxes = np.array([label.box_xywh for label in photo.labels])
    centre = (boxes[:, :2].min(axis=0) + (boxes[:, :2] + boxes[:, 2:]).max(axis=0)) / 2
    shift = (1 - zoom) * centre + rng.uniform(-_SHIFT_PX, _SHIFT_PX, 2)
    matrix = np.column_stack([zoom * np.eye(2), shift + (zoom - 1) / 2])  # from pixels' centres
    pixels = cv2.warpAffine(
        open_photo(photo).pixels(),
        matrix,
        size.tolist(),
        None,
        cv2.INTER_CUBIC,
        cv2.BORDER_REPLICATE,
    )
    noise = rng.standard_normal(pixels.shape[:2], np.float32) * rng.uniform(0, _MOST_NOISE)
    noisy = relight(np.asarray(pixels, np.uint8), rng) + noise.astype(np.int16)[..., None]
    content = simplejpeg.encode_jpeg(noisy.clip(0, 255).astype(np.uint8), _QUALITY)
    labels = tuple(
        replace(
            label,
            box_xywh=tuple((zoom * box + [*shift, 0, 0]).tolist()),
            parts_xy=zoom * label.parts_xy + shift,
        )
        for label, box in zip(photo.labels, boxes, strict=True)
    )
    return replace(photo, read=lambda: content, labels=labels, made_up=True)
