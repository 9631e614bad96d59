"""A video's frame as a photo, whose name says where it came from."""

import simplejpeg

from partwise.arrays import Pixels
from partwise.data.files import safe_path, stem_of


def frame_name(video_name: str, number: int) -> str:
    return f"{stem_of(safe_path(video_name)).lstrip('.') or 'video'}_frame{number:06}.jpg"


def encode_frame(pixels: Pixels) -> bytes:
    """A JPEG that is close enough to the frame for a model to learn one and be run on the other."""
    return bytes(simplejpeg.encode_jpeg(pixels, quality=95, colorsubsampling="444"))
