"""Small things modelled as reliefs: a height, a colour and a finish at every pixel.

A relief is lit only when it is laid in a scene, so that highlights and shadows stay with the lamp
while the thing turns, as they do in photos. Lengths are pixels of the thing at scale 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from partwise.arrays import Floats, Ints, Points, to_xy

Colour = tuple[float, float, float]  # RGB in 0..1
Outline = Sequence[complex] | Points

OVERSAMPLING = 3
LEVEL_ZOOMS = (0.4, 0.7, 1.0, 1.4, 2.0, 3.0)  # kept resolutions, so that a warp never aliases
MARGIN = 12  # room for the shadow
SHADOW_OPACITY = 0.5


class Finish(IntEnum):
    METAL = 0
    GLOSS = 1
    MATT = 2


@dataclass(frozen=True, eq=False)
class Level:
    """A relief at one resolution."""

    zoom: float
    finish: Ints  # (h, w)
    colour: Floats  # (h, w, 4) RGB times opacity, then 0
    opacity: Floats  # (h, w)
    shadow: Floats  # (h, w)
    normals: Floats  # (h, w, 3)


@dataclass(frozen=True, eq=False)
class Relief:
    corner: complex  # of the levels' top left pixel, in the thing's own frame
    hull: Points
    levels: tuple[Level, ...]


class Clay:
    """Builds a relief from solids; wherever two meet, the higher one shows."""

    def __init__(self, top_left: complex, bottom_right: complex) -> None:
        self.corner = top_left - MARGIN * (1 + 1j)
        # Whole tens of pixels, so that every level has a whole size.
        size = np.ceil(to_xy(np.array(bottom_right - top_left + 2 * MARGIN * (1 + 1j))) / 10) * 10
        rows, columns = np.indices((size[::-1] * OVERSAMPLING).astype(int), np.float32) + 0.5
        self.x = columns / OVERSAMPLING + self.corner.real
        self.y = rows / OVERSAMPLING + self.corner.imag
        self.height = np.zeros_like(self.x)
        self.colour = np.zeros((*self.x.shape, 3), np.float32)
        self.finish = np.zeros(self.x.shape, np.uint8)

    def add(self, height: Floats, colour: Colour, finish: Finish) -> None:
        """Add a solid whose `height` is 0 outside it."""
        above = height > self.height
        self.height[above], self.colour[above], self.finish[above] = height[above], colour, finish

    def paint(self, depth: Floats, colour: Colour, sink: float = 0) -> None:
        """Colour the surface inside a shape, and press it in by `sink`."""
        self.colour[(depth > 0) & (self.height > 0)] = colour
        self.height -= np.minimum(np.clip(depth, 0, 1) * sink, 0.9 * self.height)

    def disc(self, centre: complex, radius: float, squash: float = 1) -> Floats:
        """How deep each pixel lies inside a circle, or an ellipse `squash` times as high."""
        return radius - np.hypot(self.x - centre.real, (self.y - centre.imag) / squash)

    def polygon(self, corners: Outline) -> Floats:
        """How deep each pixel lies inside a polygon."""
        mask = np.zeros_like(self.finish)
        cv2.fillPoly(mask, [self._to_grid(corners)], 1)
        return _depth(mask)

    def stroke(self, path: Outline, radius: float) -> Floats:
        """How deep each pixel lies inside a thick line."""
        mask = np.ones_like(self.finish)
        cv2.polylines(mask, [self._to_grid(path)], False, 0)
        return radius - cv2.GaussianBlur(_depth(mask), (0, 0), 1)

    def _to_grid(self, points: Outline) -> Ints:
        return (to_xy(np.asarray(points, complex) - self.corner) * OVERSAMPLING).astype(np.int32)

    def fire(self, wear: float = 0.05) -> Relief:
        """Finish the relief: roughen and stain it by `wear`, and darken its creases."""
        rng = np.random.default_rng(0)
        rows, columns = self.height.shape
        stains, grain = (
            cv2.resize(
                rng.standard_normal((rows // cell + 2, columns // cell + 2), np.float32),
                (columns, rows),
                interpolation=cv2.INTER_CUBIC,
            )
            for cell in (22, 4)
        )
        opacity = (self.height > 0).astype(np.float32)
        surface = cv2.GaussianBlur(self.height + wear * grain, (0, 0), 1.2) * OVERSAMPLING
        down, across = np.gradient(surface)
        normals = np.dstack([-across, -down, np.ones_like(down)])
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        creases = np.clip(cv2.blur(self.height, (13, 13)) - self.height, 0, 3) / 6
        shade = (1 - creases) * (1 + wear * (stains + grain / 2))
        colour = np.dstack([self.colour * shade[..., None], np.zeros_like(shade)])
        spread = 2 + round(float(self.height.max()) * 0.7)
        shadow = SHADOW_OPACITY * cv2.blur(cv2.blur(opacity, (spread, spread)), (spread, spread))

        def level(zoom: float) -> Level:
            size = round(columns * zoom / OVERSAMPLING), round(rows * zoom / OVERSAMPLING)
            layers: list[Floats] = [
                np.asarray(cv2.resize(layer, size, interpolation=cv2.INTER_AREA), np.float32)
                for layer in (colour, opacity, shadow, normals)
            ]
            finish = cv2.resize(self.finish, size, interpolation=cv2.INTER_NEAREST_EXACT)
            return Level(zoom, finish.astype(np.intp), *layers)

        hull_xy = cv2.convexHull(cv2.findNonZero(opacity)).reshape(-1, 2) + 0.5
        hull = (hull_xy @ [1, 1j]) / OVERSAMPLING + self.corner
        return Relief(self.corner, hull, tuple(map(level, LEVEL_ZOOMS)))


def _depth(mask: Ints) -> Floats:
    return np.asarray(
        cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) / OVERSAMPLING
    )


def rounded(depth: Floats, radius: float, base: float = 1.0) -> Floats:
    """The height of a shape that stands `base` high and has its edges rounded by `radius`."""
    inside = np.clip(depth, 0, radius)
    return np.where(depth > 0, base + np.sqrt(inside * (2 * radius - inside)), 0)


def turned(along: Floats, across: Floats, profile: Sequence[tuple[float, float]]) -> Floats:
    """The height of a piece turned on a lathe; `profile` is its radius at places `along` it."""
    places, radii = np.transpose(profile)
    radius = np.interp(along, places, radii, left=0, right=0)
    return np.sqrt(np.maximum(radius**2 - across**2, 0))


def curve(*controls: complex) -> Points:
    """Points along a Bézier curve."""
    t = np.linspace(0, 1, 32)[:, None]
    points = np.tile(np.array(controls, complex), (len(t), 1))
    while points.shape[1] > 1:
        points = (1 - t) * points[:, :-1] + t * points[:, 1:]
    return points[:, 0]


def _ramps() -> tuple[Floats, Floats]:
    """Each finish's gain and white highlight, at 256 angles between the surface and the lamp."""
    angle = np.degrees(np.arccos(np.linspace(-1, 1, 256)))
    facing = np.maximum(np.cos(np.radians(angle)), 0)
    # Metal mirrors the room: the lamp, a dark wall, then the lit desk.
    metal = np.interp(angle, [0, 12, 26, 44, 58, 76, 110], [1.3, 1.2, 0.92, 0.5, 0.4, 0.66, 0.3])
    gain = np.concatenate([metal, 0.3 + 0.78 * facing, 0.42 + 0.62 * facing])
    glint = np.exp(-((angle / 13) ** 2))
    return gain.astype(np.float32), np.concatenate([0.3 * glint, 0.4 * glint, 0 * glint], dtype="f")


_GAIN, _HIGHLIGHT = _ramps()


def light(level: Level, lamp: complex) -> Floats:
    """(h, w, 4) RGB in 0..255 times opacity, then opacity; `lamp` is the unit way to the light."""
    towards = np.array([[0.45 * lamp.real, 0.45 * lamp.imag, 0.893]], np.float32)
    index = (cv2.transform(level.normals, towards) * 127 + 128).astype(np.intp) + 256 * level.finish
    gain, highlight = 255 * _GAIN.take(index), 255 * _HIGHLIGHT.take(index) * level.opacity
    fall = -2.5 * level.zoom * lamp
    shadow = cv2.warpAffine(
        level.shadow, np.array([[1, 0, fall.real], [0, 1, fall.imag]]), gain.shape[::-1]
    )
    opacity = level.opacity + shadow * (1 - level.opacity)
    return level.colour * cv2.merge([gain] * 4) + cv2.merge([highlight] * 3 + [opacity])
