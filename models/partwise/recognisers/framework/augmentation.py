"""Varies training images: other backgrounds, occluders and lighting."""

import cv2
import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Pixels
from partwise.data.images import Picture
from partwise.recognisers.framework.canvas import Canvas

_BRIGHTNESS, _TINT, _SATURATION = 0.15, 0.03, 0.1  # standard deviations
_MIXING, _GAMMA = 0.5, 0.35  # likewise, for `recolour`
_MIXED, _INVERTED = 0.7, 0.2  # the shares of images that it does this to
_OCCLUDER_SIDES = 0.2, 0.7  # the range of an occluder's axes, as shares of the object's size
_OCCLUDER_SCATTER = 0.15  # the standard deviation of its centre, likewise


def background_piece(picture: Picture, zoom: float, side: int, rng: Generator) -> Pixels:
    """A random piece of a photo at `zoom`, at most `side` pixels each way."""
    whole = np.array([picture.width, picture.height])
    extent = (whole * zoom).clip(1, side).astype(int)
    origin = complex(*rng.random(2) * (whole - extent / zoom))
    return Canvas(picture, zoom).cut(origin, np.eye(2) / zoom, *extent)


def paste(foreground: Pixels, background: Pixels, mask: Floats, seam_px: int) -> Pixels:
    """The foreground where the (h, w) float32 `mask` is 1, and the background where it is 0."""
    alpha = cv2.blur(mask, (seam_px, seam_px))
    return np.asarray(cv2.blendLinear(foreground, background, alpha, 1 - alpha), np.uint8)


def occluder_mask(shape: tuple[int, ...], near_xy: Floats, size: float, rng: Generator) -> Pixels:
    """A (h, w) mask of a random ellipse near a point of an object that is `size` pixels long."""
    mask = np.zeros(shape[:2], np.uint8)
    centre = near_xy + rng.normal(0, _OCCLUDER_SCATTER * size, 2)
    axes = size * rng.uniform(*_OCCLUDER_SIDES, 2)
    cv2.ellipse(mask, (centre.tolist(), axes.tolist(), rng.uniform(0, 180)), 1, -1)
    return mask


def relight(image: Pixels, rng: Generator) -> Pixels:
    """The image with random saturation, tint, gain and offset."""
    saturation = np.exp(rng.normal(0, _SATURATION))
    mixing = (np.eye(3) + rng.normal(0, _TINT, (3, 3))) @ (
        saturation * np.eye(3) + (1 - saturation) / 3
    )
    gain, lift = np.exp(rng.normal(0, _BRIGHTNESS)), rng.normal(0, 60 * _BRIGHTNESS)
    matrix = np.column_stack([gain * mixing, np.full(3, lift)])
    return np.asarray(cv2.transform(image, matrix), np.uint8)


def recolour(image: Pixels, rng: Generator) -> Pixels:
    """The image in quite other colours, perhaps as a negative, so that only its shapes stay.

    A network would otherwise know twenty objects by their colours.
    """
    mixing = np.eye(3) + rng.normal(0, _MIXING, (3, 3)) * (rng.random() < _MIXED)
    mixing -= (mixing.sum(axis=1, keepdims=True) - 1) / 3  # grey stays as it is
    response = 255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, _GAMMA))
    response = 255 - response if rng.random() < _INVERTED else response
    return np.asarray(cv2.LUT(cv2.transform(image, mixing), response.astype(np.uint8)), np.uint8)
