"""Every layout of channels and bits to 8-bit RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

from partwise.arrays import Pixels

# Transparent pixels are shown on white, as in labelling tools.
_BACKGROUND = 255
_PNG_BIT_DEPTH_OFFSET = 24


def to_rgb(image: Image.Image) -> Pixels:
    """An image of up to 8 bits a sample (grey, palette, alpha, CMYK) as (H, W, 3)."""
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, (_BACKGROUND,) * 4)
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def has_deep_samples(image: Image.Image, data: bytes) -> bool:
    """Whether the file has more than 8 bits a sample, which Pillow's mode doesn't always show."""
    if isinstance(image, TiffImagePlugin.TiffImageFile) and image.mode in ("RGB", "RGBA"):
        return max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (8,))) > 8
    return _is_deep_grey(image) or (image.format == "PNG" and data[_PNG_BIT_DEPTH_OFFSET] > 8)


def read_deep(image: Image.Image, data: bytes) -> Pixels:
    """An image of more than 8 bits a sample as (H, W, 3), its range in use stretched to 0..255."""
    import cv2

    if _is_deep_grey(image):
        return np.repeat(_stretch(np.asarray(image))[..., None], 3, axis=2)
    # Pillow keeps only the high byte of colour samples, and 12-bit data lies mostly in the low one.
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None or samples.ndim != 3:
        raise ValueError("its pixels can't be decoded")
    rgb = _stretch(samples[..., 2::-1])
    if samples.shape[2] == 3:
        return rgb
    alpha = (samples[..., 3] // 256).astype(np.uint8)
    return to_rgb(Image.fromarray(np.dstack([rgb, alpha])))


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _stretch(samples: NDArray[Any]) -> Pixels:
    import cv2

    values = np.nan_to_num(samples.astype(np.float32, order="C"), copy=False, posinf=0, neginf=0)
    # The median keeps a hot or dead pixel from setting the range.
    smooth = cv2.medianBlur(values, 3) if min(values.shape[:2]) >= 16 else values
    low, high = float(smooth.min()), float(smooth.max())
    if samples.dtype.kind != "f" and high - low < 255:
        # One step never becomes several, or the noise of an empty scene would look like texture.
        # The narrow range keeps its place in the sensor's scale.
        full_scale = max(255, 2 ** int(max(high, 1)).bit_length() - 1)
        low -= (255 - (high - low)) * max(low, 0) / (full_scale - (high - low) or 1)
        high = low + 255
    values -= low
    values *= 255 / (high - low or 1)
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)
