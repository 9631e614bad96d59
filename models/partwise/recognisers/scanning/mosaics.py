"""Copy-paste augmentation: objects are cut out of their photos, and scattered over mosaics.

A basis describes a small crop otherwise than the same pixels within a scene. In a mosaic, every
example has surroundings, and they differ each time, so they can't be what is learned. Nor may
anything else give an example away: positions, seams and sharpness are all random.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from partwise.arrays import Floats, Ints, Pixels
from partwise.data.clutter import clutter_scene
from partwise.data.images import Picture
from partwise.geometry.boxes import boxes_at, centres_of, overlap
from partwise.recognisers.framework.augmentation import occluder_mask, paste, relight
from partwise.recognisers.framework.canvas import Canvas, as_matrix
from partwise.recognisers.scanning.window import Window

# In place of a class: a labelled object that is not an example here, and a region to ignore.
OTHER, IGNORED = -1, -2
MOSAIC_PX = 448  # holds the longest window at twice its size
BACKGROUND_PX = 160  # the side of a piece of a photo without objects
_MARGIN_PX = 14  # around each example's window
_DETAIL = 1.3  # cutouts are this much larger than the window, where the photo has the pixels
_TRIES = 256  # to find a free slot
_TURN_DEG, _STRETCH = 3.0, 0.03  # standard deviations between copies
_OCCLUDED, _BLURRED = 0.3, 0.3  # shares of the copies
_OCCLUDER_SIZE = 0.6  # a larger one can hide all of a thin object that lies aslant in its box
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """A mosaic; or a cutout, which is one example with its surroundings, and its box first."""

    pixels: Pixels
    boxes_xywh: Floats  # (N, 4)
    classes: Ints  # (N,) of the examples; OTHER or IGNORED for what came along with them


@dataclass(frozen=True, eq=False)
class Copy:
    """A cutout that is to be pasted."""

    cutout: LabelledImage
    size: float  # over the size that fits the window
    quarter_turns: int


def cut_out(
    picture: Picture, boxes_xywh: Floats, classes: Ints, chosen: Ints, window: Window
) -> Iterator[LabelledImage]:
    """The cutouts of the `chosen` among a photo's (N, 4) boxes."""
    fitting = window.length / boxes_xywh[chosen, 2:].max(axis=1)
    zooms = np.minimum(_DETAIL * fitting, 1)
    canvas, centres = Canvas(picture, zooms.max()), centres_of(boxes_xywh)
    for index, fit, zoom in zip(chosen, fitting, zooms, strict=True):
        reach = np.maximum(0.6 * window.size / fit, boxes_xywh[index, 2:] / 2) + _MARGIN_PX / fit
        corners = np.rint([centres[index] - reach, centres[index] + reach])
        near, far = corners.clip(0, [canvas.width, canvas.height])
        extent, origin = np.maximum((far - near) * zoom, 1).astype(int), near + 0.5 / zoom
        boxes = (boxes_xywh - np.array([*origin, 0, 0])) * zoom
        others = overlap(boxes, np.array([0, 0, *extent]))[:, 0] > 0
        others[index] = False
        yield LabelledImage(
            canvas.cut(complex(*origin), np.eye(2) / zoom, *extent),
            np.vstack([boxes[index], boxes[others]]),
            np.append(classes[index], np.minimum(classes[others], OTHER)),
        )


def backdrop(backgrounds: Sequence[Pixels], rng: Generator) -> Pixels:
    """Drawn clutter, mostly covered with pieces of `backgrounds` if there are any."""
    image, area_left = clutter_scene(rng, MOSAIC_PX, MOSAIC_PX), 1.2 * MOSAIC_PX**2
    whole = np.array([0, 0, MOSAIC_PX, MOSAIC_PX])
    while backgrounds and area_left > 0:
        piece = relight(backgrounds[int(rng.integers(len(backgrounds)))], rng)
        extent, zoom = np.array(piece.shape[1::-1]), np.exp(rng.uniform(-0.3, 0.5))
        linear = _distortion(zoom, 0, rng)
        shift = rng.uniform(0, MOSAIC_PX, 2) - linear @ extent / 2
        _warp_onto(image, piece, linear, shift, np.array([0, 0, *extent]), whole, rng)
        area_left -= max(extent.prod() * zoom**2, (BACKGROUND_PX / 4) ** 2)
    return image


def scatter(image: Pixels, waiting: list[Copy], window: Window, rng: Generator) -> LabelledImage:
    """Paste copies on `image` until no more fit, and take them off the end of `waiting`."""
    bare, slots, boxes, classes = image.copy(), np.zeros((0, 4)), [], []
    skipped: list[Copy] = []
    while waiting and len(skipped) < 4:
        copy = waiting.pop()
        sides = np.roll(copy.cutout.boxes_xywh[0, 2:], copy.quarter_turns)
        size = copy.size * np.maximum(window.size, window.length * sides / sides.max())
        tries = boxes_at(
            rng.uniform(size / 2, MOSAIC_PX - size / 2, (_TRIES, 2)), size + 2 * _MARGIN_PX
        )
        # Margins may overlap, and may run off the mosaic.
        free = tries[~overlap(tries + _MARGIN_PX * np.array([1, 1, -2, -2]), slots).any(axis=1)]
        if not len(free):
            skipped.append(copy)
            continue
        slots = np.vstack([slots, free[0]])
        boxes.append(_paste_copy(image, copy, free[0], window, rng))
        classes.append(copy.cutout.classes)
        if rng.random() < _OCCLUDED:
            corner, sides = boxes[-1][0].reshape(2, 2)
            spot, reach = corner + sides * rng.random(2), _OCCLUDER_SIZE * np.sqrt(sides.prod())
            cv2.copyTo(bare, occluder_mask(image.shape, spot, reach, rng), image)
    waiting += skipped
    return LabelledImage(image, np.concatenate(boxes), np.concatenate(classes))


def _paste_copy(
    image: Pixels, copy: Copy, slot_xywh: Floats, window: Window, rng: Generator
) -> Floats:
    """Paste a copy in the middle of a slot. Returns the cutout's boxes as they lie in the image."""
    boxes, pixels = copy.cutout.boxes_xywh, relight(copy.cutout.pixels, rng)
    near, far, extent = boxes[0, :2], boxes[0, :2] + boxes[0, 2:], np.array(pixels.shape[1::-1])
    zoom = copy.size * window.length / boxes[0, 2:].max()
    linear = _distortion(zoom, copy.quarter_turns, rng)
    shift = slot_xywh[:2] + slot_xywh[2:] / 2 - linear @ (near + far) / 2
    if rng.random() < _BLURRED:
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.2) / zoom))
    # Half of the copies keep their own background, as far as they have any. The seam of the
    # others lies just inside the box or outside it, if need be in the photo's mirror image.
    margin = _MARGIN_PX / zoom
    before, after = rng.uniform(-0.08 * boxes[0, 2:], margin, (2, 2))
    if rng.random() < 0.5:
        before = np.where(near > margin, near, before)
        after = np.where(extent - far > margin, extent - far, after)
    shown = np.hstack([near - before, before + boxes[0, 2:] + after])
    _warp_onto(image, pixels, linear, shift, shown, slot_xywh, rng)
    # As for an ellipse: a rounded thing's box grows less in a turn than its corners would.
    return boxes_at(centres_of(boxes) @ linear.T + shift, np.sqrt(boxes[:, 2:] ** 2 @ linear.T**2))


def _distortion(zoom: float, quarter_turns: int, rng: Generator) -> Floats:
    """A 2 × 2 matrix that scales and turns, with a little random tilt and stretch."""
    angle = np.radians(90 * quarter_turns + rng.normal(0, _TURN_DEG))
    return as_matrix(zoom * np.exp(1j * angle)) * np.exp(rng.normal(0, _STRETCH, 2))


def _warp_onto(
    image: Pixels,
    pixels: Pixels,
    linear: Floats,
    shift: Floats,
    shown_xywh: Floats,
    slot_xywh: Floats,
    rng: Generator,
) -> None:
    """Draw a rectangle of `pixels` at linear·p + shift, within a slot. Its edge fades outwards."""
    seam_px = 2 * int(rng.integers(1, 4)) + 1
    corners = (shown_xywh[:2] + _CORNERS * shown_xywh[2:]) @ linear.T + shift
    slot = np.cumsum(slot_xywh.reshape(2, 2), axis=0).clip(0, MOSAIC_PX)
    bounds = np.clip([corners.min(axis=0) - seam_px, corners.max(axis=0) + seam_px], *slot)
    (left, top), (right, bottom) = near, _ = bounds.astype(int)
    under = image[top:bottom, left:right]
    if under.size:
        mask, outline = np.zeros(under.shape[:2], np.float32), np.rint(corners - near).astype("i4")
        cv2.fillConvexPoly(mask, outline, 1)
        cv2.polylines(mask, [outline], True, 1, seam_px - 2)
        warp = np.column_stack([linear, shift - near])
        over = cv2.warpAffine(pixels, warp, mask.shape[::-1], borderMode=cv2.BORDER_REFLECT)
        under[:] = paste(np.asarray(over, np.uint8), under, mask, seam_px)
