"""Cuts objects out of their photos, and scatters copies, each a little changed, over sheets.

A basis describes a small crop otherwise than the same pixels within a scene. On a sheet, every
example has surroundings, and they differ each time, so they can't be what is learned. Nor may
anything else give an example away: places, seams and sharpness are all random.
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
from partwise.recognisers.framework.canvas import Canvas
from partwise.recognisers.scanning.window import Window

# In place of a class: a labelled object that is not an example here, and a region to ignore.
OTHER, IGNORED = -1, -2
SHEET_PX = 448  # holds the longest window at twice its size
SCRAP_PX = 160
_MARGIN_PX = 14  # around each example's window
_DETAIL = 1.3  # cuttings are this much larger than the window, where the photo has the pixels
_TRIES = 256  # to find a free place
# The spreads of what varies from one copy to the next, and the shares that are hidden or blurred.
_TURN_DEG, _STRETCH, _GAIN, _OFFSET = 3.0, 0.03, 0.15, 12.0
_COVERED, _BLURRED = 0.3, 0.3


@dataclass(frozen=True, eq=False)
class Cutting:
    """An example with its surroundings."""

    pixels: Pixels
    boxes_xywh: Floats  # (N, 4): the example first, then the photo's other labels
    marks: Ints  # (N − 1,) OTHER or IGNORED


@dataclass(frozen=True, eq=False)
class Copy:
    """An order to paste a cutting."""

    cutting: Cutting
    class_index: int
    size: float  # over the size that fits the window
    quarter_turns: int


@dataclass(frozen=True, eq=False)
class Collage:
    pixels: Pixels
    boxes_xywh: Floats  # (N, 4)
    classes: Ints  # (N,) of the examples; OTHER or IGNORED for what came along with them


def cut_examples(
    picture: Picture, boxes_xywh: Floats, classes: Ints, chosen: Ints, window: Window
) -> Iterator[Cutting]:
    """The surroundings of the `chosen` among a photo's (N, 4) boxes."""
    fitting = window.length / boxes_xywh[chosen, 2:].max(axis=1)
    zooms = np.minimum(_DETAIL * fitting, 1)
    canvas, centres = Canvas(picture, zooms.max()), centres_of(boxes_xywh)
    for index, fit, zoom in zip(chosen, fitting, zooms, strict=True):
        reach = np.maximum(0.6 * window.size / fit, boxes_xywh[index, 2:] / 2) + _MARGIN_PX / fit
        pixels, origin = _cut(canvas, centres[index] - reach, centres[index] + reach, zoom)
        boxes = (boxes_xywh - np.array([*origin, 0, 0])) * zoom
        others = overlap(boxes, np.array([0, 0, *pixels.shape[1::-1]]))[:, 0] > 0
        others[index] = False
        yield Cutting(
            pixels, np.vstack([boxes[index], boxes[others]]), np.minimum(classes[others], OTHER)
        )


def cut_scrap(canvas: Canvas, zoom: float, rng: Generator) -> Pixels:
    """Any piece of a photo that shows no object."""
    side = SCRAP_PX / zoom
    corner = rng.random(2) * np.maximum([canvas.width - side, canvas.height - side], 0)
    return _cut(canvas, corner, corner + side, zoom)[0]


def backdrop(scraps: Sequence[Pixels], rng: Generator) -> Pixels:
    """A sheet of drawn clutter, mostly covered with `scraps` if there are any."""
    sheet, left = clutter_scene(rng, SHEET_PX, SHEET_PX), 1.2 * SHEET_PX**2
    whole = np.array([0, 0, SHEET_PX, SHEET_PX])
    while scraps and left > 0:
        scrap = scraps[int(rng.integers(len(scraps)))]
        extent, zoom = np.array(scrap.shape[1::-1]), np.exp(rng.uniform(-0.3, 0.5))
        linear = _distortion(zoom, 0, rng)
        shift = rng.uniform(0, SHEET_PX, 2) - linear @ extent / 2
        _paste(sheet, _relit(scrap, rng), linear, shift, np.array([0, 0, *extent]), whole, rng)
        left -= max(extent.prod() * zoom**2, (SCRAP_PX / 4) ** 2)
    return sheet


def scatter(sheet: Pixels, waiting: list[Copy], window: Window, rng: Generator) -> Collage:
    """Paste copies on `sheet` until no more fit, and take them off the end of `waiting`."""
    bare, slots, boxes, classes = sheet.copy(), np.zeros((0, 4)), [], []
    skipped: list[Copy] = []
    while waiting and len(skipped) < 4:
        copy = waiting.pop()
        sides = np.roll(copy.cutting.boxes_xywh[0, 2:], copy.quarter_turns)
        size = copy.size * np.maximum(window.size, window.length * sides / sides.max())
        tries = boxes_at(
            rng.uniform(size / 2, SHEET_PX - size / 2, (_TRIES, 2)), size + 2 * _MARGIN_PX
        )
        # Margins may overlap, and may run off the sheet.
        free = tries[~overlap(tries + _MARGIN_PX * np.array([1, 1, -2, -2]), slots).any(axis=1)]
        if not len(free):
            skipped.append(copy)
            continue
        slots = np.vstack([slots, free[0]])
        boxes.append(_paste_copy(sheet, copy, free[0], window, rng))
        classes += [copy.class_index, *copy.cutting.marks]
        if rng.random() < _COVERED:
            _cover(sheet, bare, boxes[-1][0], free[0], rng)
    waiting += skipped
    return Collage(sheet, np.concatenate(boxes), np.array(classes))


def _cut(canvas: Canvas, near: Floats, far: Floats, zoom: float) -> tuple[Pixels, Floats]:
    """The pixels between two corners, as far as the photo goes, and the first one's place."""
    near, far = np.rint([near, far]).clip(0, [canvas.width, canvas.height])
    width, height = np.maximum((far - near) * zoom, 1).astype(int).tolist()
    origin = near + 0.5 / zoom
    return canvas.cut(complex(*origin), np.eye(2) / zoom, width, height), origin


def _paste_copy(
    sheet: Pixels, copy: Copy, slot_xywh: Floats, window: Window, rng: Generator
) -> Floats:
    """Returns the cutting's boxes as they lie on the sheet."""
    boxes, pixels = copy.cutting.boxes_xywh, _relit(copy.cutting.pixels, rng)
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
        before, after = (
            np.where(near > margin, near, before),
            np.where(extent - far > margin, extent - far, after),
        )
    shown = np.hstack([near - before, before + boxes[0, 2:] + after])
    _paste(sheet, pixels, linear, shift, shown, slot_xywh, rng)
    # As for an ellipse: a rounded thing's box grows less in a turn than its corners would.
    return boxes_at(centres_of(boxes) @ linear.T + shift, np.sqrt(boxes[:, 2:] ** 2 @ linear.T**2))


def _cover(
    sheet: Pixels, bare: Pixels, box_xywh: Floats, slot_xywh: Floats, rng: Generator
) -> None:
    """Bring back a piece of the bare sheet over a random place in a box."""
    centre = box_xywh[:2] + box_xywh[2:] * rng.random(2)
    size = box_xywh[2:] * rng.permutation([rng.uniform(0.05, 0.3), rng.uniform(0.3, 1)])
    _paste(
        sheet, bare, np.eye(2), np.zeros(2), np.hstack([centre - size / 2, size]), slot_xywh, rng
    )


def _distortion(zoom: float, quarter_turns: int, rng: Generator) -> Floats:
    angle = np.radians(90 * quarter_turns + rng.normal(0, _TURN_DEG))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return zoom * turn * np.exp(rng.normal(0, _STRETCH, 2))


def _relit(pixels: Pixels, rng: Generator) -> Pixels:
    gain = np.exp(rng.normal(0, _GAIN))
    return np.asarray(
        cv2.addWeighted(pixels, gain, pixels, 0, rng.normal(100 * (1 - gain), _OFFSET))
    )


def _paste(
    sheet: Pixels,
    pixels: Pixels,
    linear: Floats,
    shift: Floats,
    shown_xywh: Floats,
    slot_xywh: Floats,
    rng: Generator,
) -> None:
    """Draw a rectangle of `pixels` at linear·p + shift, within a slot. Its edge fades outwards."""
    back = np.linalg.inv(linear)
    fade = rng.uniform(2, 8) * np.hypot(*back[0])
    middle, half = shown_xywh[:2] + shown_xywh[2:] / 2, shown_xywh[2:] / 2 + fade
    centre, reach = linear @ middle + shift, np.abs(linear) @ half
    slot_near, slot_far = np.cumsum(slot_xywh.reshape(2, 2), axis=0).clip(0, SHEET_PX)
    left, top = near = np.maximum(centre - reach, slot_near).astype(int)
    right, bottom = np.minimum(centre + reach, slot_far).astype(int)
    if right <= left or bottom <= top:
        return
    width, height, under = right - left, bottom - top, sheet[top:bottom, left:right]
    warp = np.column_stack([linear, shift - near])
    over = cv2.warpAffine(pixels, warp, (width, height), borderMode=cv2.BORDER_REFLECT)
    x, y = np.arange(left, right) - centre[0], np.arange(top, bottom)[:, None] - centre[1]
    depths = [limit - np.abs(a * x + b * y) for limit, (a, b) in zip(half, back, strict=True)]
    cover = (np.minimum(*depths) / fade).clip(0, 1).astype(np.float32)
    under[:] = cv2.blendLinear(over, under, cover, 1 - cover)
