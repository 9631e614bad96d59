"""Smooth marks and text on a photo, sized to suit it. Points are x + iy, in the photo's pixels."""

from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from partwise.arrays import Floats, Ints, Pixels, Points, to_xy

Colour = tuple[int, int, int]
WHITE, DARK = (255, 255, 255), (18, 20, 26)

_SHIFT = 4  # OpenCV's fractional bits
_MAX_TAG_LENGTH = 40
# DejaVu Sans, which comes with Matplotlib, has Latin, Greek and Cyrillic. These add East Asian
# scripts where Linux, macOS or Windows has them.
_SYSTEM_FONTS = (
    *("NotoSansCJK-Regular.ttc", "wqy-zenhei.ttc", "Arial Unicode.ttf"),
    *("msyh.ttc", "YuGothM.ttc", "malgun.ttf"),
)


class Painter:
    """A copy of `pixels`, which show a photo `photo_width` wide. Widths and radii are in units."""

    def __init__(self, pixels: Pixels, photo_width: int) -> None:
        self.pixels = np.array(pixels, order="C")
        self.zoom = pixels.shape[1] / photo_width
        self.unit = max(0.8, max(pixels.shape[:2]) / 720)
        self._taken: list[tuple[float, float, float, float]] = []  # left, top, right, bottom

    def line(self, points: Points, colour: Colour, width: float, *, closed: bool = False) -> None:
        """A line with a dark edge, so that it shows on any background."""
        path = [self._fixed(points)]
        for ink, extra in ((DARK, 1.2), (colour, 0)):
            thickness = max(1, round((width + extra) * self.unit))
            cv2.polylines(self.pixels, path, closed, ink, thickness, cv2.LINE_AA, _SHIFT)

    def dot(self, point: complex, colour: Colour, radius: float, *, hollow: bool = False) -> None:
        x, y = self._fixed(np.array(point)).tolist()
        rings = (
            (1.9, DARK),
            (1.2, colour if hollow else WHITE),
            (-0.4, DARK if hollow else colour),
        )
        for extra, ink in rings:
            size = round((radius + extra) * self.unit * 2**_SHIFT)
            cv2.circle(self.pixels, (x, y), size, ink, -1, cv2.LINE_AA, _SHIFT)
        centre, reach = point * self.zoom, (radius + 1) * self.unit
        x, y = centre.real, centre.imag
        self._taken.append((x - reach, y - reach, x + reach, y + reach))

    def heading(self, corner: complex, text: str, colour: Colour) -> None:
        """Dark text on a solid tag that stands on `corner`, kept inside the picture."""
        plate, letters = _tag(text, round(13 * self.unit))
        rows, columns = plate.shape[:2]
        left = min(corner.real * self.zoom - self.unit, self.pixels.shape[1] - columns)
        top = min(corner.imag * self.zoom - 2 * self.unit, self.pixels.shape[0]) - rows
        self._stamp(max(left, 0), max(top, 0), (plate, colour), (letters, DARK))

    def caption(self, point: complex, away: complex, text: str) -> None:
        """Small text beside `point`, towards `away` if that is free; left out if no side is."""
        plate, letters = _tag(text, round(10.5 * self.unit))
        rows, columns = plate.shape[:2]
        for turn in (1, 1j, -1j, -1):
            way = turn * (away / abs(away) if away else 1)
            way /= max(abs(way.real), abs(way.imag))  # onto the square around the point
            gap = 7 * self.unit
            left = point.real * self.zoom + way.real * (gap + columns / 2) - columns / 2
            top = point.imag * self.zoom + way.imag * (gap + rows / 2) - rows / 2
            if self._is_free(left, top, left + columns, top + rows):
                self._stamp(left, top, (0.78 * plate, DARK), (letters, WHITE))
                return

    def _is_free(self, left: float, top: float, right: float, bottom: float) -> bool:
        height, width = self.pixels.shape[:2]
        inside = min(left, top, width - right, height - bottom) >= 0
        return inside and not any(
            left < other[2] and other[0] < right and top < other[3] and other[1] < bottom
            for other in self._taken
        )

    def _stamp(self, left: float, top: float, *layers: tuple[Floats, Colour]) -> None:
        rows, columns = layers[0][0].shape[:2]
        window = self.pixels[int(top) : int(top) + rows, int(left) : int(left) + columns]
        for opacity, colour in layers:
            shown = opacity[: window.shape[0], : window.shape[1]]
            window[:] = window + shown * (np.array(colour, np.float32) - window)
        self._taken.append((left, top, left + columns, top + rows))

    def _fixed(self, points: Points) -> Ints:
        # OpenCV counts from pixel centres, and results from the image's corner.
        xy = np.clip(to_xy(points) * self.zoom - 0.5, -30_000, 30_000)
        return np.rint(xy * 2**_SHIFT).astype(np.int32)


@lru_cache(maxsize=512)
def _tag(text: str, size: int) -> tuple[Floats, Floats]:
    """The (h, w, 1) opacities of a rounded plate and of the text on it."""
    text = " ".join(text.split())
    if len(text) > _MAX_TAG_LENGTH:
        text = f"{text[: _MAX_TAG_LENGTH - 6]}…{text[-5:]}"
    font = _font_for(text).font_variant(size=2 * size)  # drawn at twice the size, to be smooth
    shape = 2 * round(font.getlength(text) / 2 + 0.8 * size), 2 * round(1.5 * size)
    plate, letters = Image.new("L", shape), Image.new("L", shape)
    ImageDraw.Draw(plate).rounded_rectangle((0, 0, shape[0] - 1, shape[1] - 1), 0.7 * size, 255)
    ImageDraw.Draw(letters).text((shape[0] / 2, shape[1] / 2), text, 255, font, anchor="mm")
    first, second = (
        np.asarray(im.reduce(2), np.float32)[..., None] / 255 for im in (plate, letters)
    )
    return first, second


def _font_for(text: str) -> ImageFont.FreeTypeFont:
    """The first font that has every letter of `text`."""
    if not text.isascii():
        for font in filter(None, map(_font, (_dejavu(), *_SYSTEM_FONTS))):
            absent = bytes(font.getmask("\U0010fffe"))
            if all(bytes(font.getmask(letter)) != absent for letter in set(text) - {" "}):
                return font
    return ImageFont.truetype(_dejavu())


@cache
def _dejavu() -> str:
    spec = find_spec("matplotlib")  # finds the package without the cost of importing it
    assert spec and spec.origin
    return str(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans-Bold.ttf")


@cache
def _font(name: str) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(name)
    except OSError:
        return None
