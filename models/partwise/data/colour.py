"""Converts every layout of channels and bits to 8-bit RGB."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

from partwise.arrays import Pixels

# Transparent pixels are shown on white, as in labelling tools.
_BACKGROUND = 255
_PNG_BIT_DEPTH_OFFSET = 24
_STRIP_PIXELS = 1 << 20  # converted at a time, so that no step copies a large image whole


def to_rgb(image: Image.Image) -> Pixels:
    """An image of up to 8 bits a sample (grey, palette, alpha, CMYK) as (H, W, 3)."""
    if image.width * image.height <= _STRIP_PIXELS:
        return _flatten(image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for rows in _strips(image.height, image.width):
        pixels[rows] = _flatten(image.crop((0, rows.start, image.width, rows.stop)))
    return pixels


def has_deep_samples(image: Image.Image, data: bytes) -> bool:
    """Whether the file has more than 8 bits a sample, which Pillow's mode doesn't always show."""
    if isinstance(image, TiffImagePlugin.TiffImageFile) and image.mode in ("RGB", "RGBA"):
        return max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (8,))) > 8
    return _is_deep_grey(image) or (image.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] > 8)


def read_deep(image: Image.Image, data: bytes) -> Pixels:
    """An image of more than 8 bits a sample as (H, W, 3), its range in use stretched to 0..255."""
    import cv2

    alpha = None
    if _is_deep_grey(image):
        samples = np.asarray(image)[..., None]
    else:
        # Pillow keeps only a colour sample's high byte, and 12-bit data lies mostly in the low one.
        bgra = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if bgra is None or bgra.ndim != 3:
            raise ValueError("its pixels can't be decoded")
        samples, alpha = bgra[..., 2::-1], bgra[..., 3] if bgra.shape[2] == 4 else None
    low, high = _range_in_use(samples)
    pixels = np.empty((*samples.shape[:2], 3), np.uint8)
    for rows in _strips(*samples.shape[:2]):
        values = _finite_floats(samples[rows])
        values -= low
        values *= 255 / (high - low or 1)
        pixels[rows] = np.rint(values.clip(0, 255, out=values), out=values)
        if alpha is not None:
            opacity = (alpha[rows] // 256).astype(np.uint8)
            pixels[rows] = _flatten(Image.fromarray(np.dstack([pixels[rows], opacity])))
    return pixels


def _strips(height: int, width: int) -> list[slice]:
    step = max(1, _STRIP_PIXELS // width)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def _flatten(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, (_BACKGROUND,) * 4)
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _finite_floats(samples: NDArray[Any]) -> NDArray[np.float32]:
    values = samples.astype(np.float32, order="C")
    is_float = samples.dtype.kind == "f"
    return np.nan_to_num(values, copy=False, posinf=0, neginf=0) if is_float else values


def _range_in_use(samples: NDArray[Any]) -> tuple[float, float]:
    """The values of (H, W, C) samples that become 0 and 255."""
    import cv2

    low, high = math.inf, -math.inf
    for rows in _strips(*samples.shape[:2]):
        top = max(rows.start - 1, 0)  # the median needs a row above and a row below
        values: NDArray[Any] = _finite_floats(samples[top : rows.stop + 1])
        if min(samples.shape[:2]) >= 16:  # it keeps a hot or dead pixel from setting the range
            values = cv2.medianBlur(values, 3)[rows.start - top : rows.stop - top]
        low, high = min(low, float(values.min())), max(high, float(values.max()))
    if samples.dtype.kind != "f" and high - low < 255:
        # One step never becomes several, or the noise of an empty scene would look like texture.
        # The narrow range keeps its place in the sensor's scale.
        full_scale = max(255, 2 ** int(max(high, 1)).bit_length() - 1)
        low -= (255 - (high - low)) * max(low, 0) / (full_scale - (high - low) or 1)
        high = low + 255
    return low, high
