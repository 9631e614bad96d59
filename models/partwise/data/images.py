"""The one image decoder, for training and detection: any supported file to upright 8-bit RGB."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from partwise.arrays import Pixels
from partwise.data.colour import has_deep_samples, read_deep, to_rgb
from partwise.data.dataset import Photo
from partwise.data.orientation import swaps_sides, turn_pixels
from partwise.errors import ImageError, LimitError
from partwise.limits import MAX_ASPECT_RATIO, MAX_IMAGE_BYTES, MAX_PIXELS, MIB

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"}
    | {".avif", ".heic", ".heif", ".pgm", ".ppm"}
)
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "AVIF")
_JPEG_FORMATS = ("JPEG", "MPO")  # MPO: a phone's JPEG with further pictures appended
_PNG = b"\x89PNG\r\n\x1a\n"
_PACKED_METADATA = (b"iTXt", b"zTXt", b"iCCP")  # PNG's chunks for XMP, comments and colour profiles
_DECODER_BYTES_PER_PIXEL = 17  # the most that decoding needs: OpenCV copies 16-bit RGBA once
# Files that people send in place of a photo, by how they start.
_MISTAKEN = {
    rb"....ftyp(iso|mp4|qt  |M4V|3gp|avc1|XAVC)|RIFF....AVI |\x1aE\xdf\xa3": (
        "a video, not a photo. `partwise detect` and `partwise.video` read videos."
    ),
    rb"PK\x03\x04": "a zip, not a photo. Give one photo, or send the zip as a batch or a dataset.",
}


class Picture:
    """An image whose size is known, and whose pixels are decoded on demand.

    Made by `open_picture`. `width` and `height` are those of the upright image.
    """

    def __init__(self, source: bytes | Pixels, name: str = "The image") -> None:
        self.name = name
        self.orientation = 1  # the EXIF value: how the stored pixels are turned to stand upright
        self.format = "RGB"  # "JPEG", "PNG" and so on, for a file
        self._decoded: dict[int, Pixels] = {}  # by reduction
        if isinstance(source, np.ndarray):
            self._decoded[1] = source
            self.height, self.width = source.shape[:2]
        else:
            self._data = _without_packed_metadata(source) if source.startswith(_PNG) else source
            self._read_header()
        if self.width * self.height > MAX_PIXELS:
            raise _too_many_pixels(name)
        if max(self.width, self.height) > MAX_ASPECT_RATIO * min(self.width, self.height):
            raise LimitError(
                f"{name} is {self.width:,}×{self.height:,} pixels, and one side may be at most "
                f"{MAX_ASPECT_RATIO:,} times the other. Cut it into pieces."
            )

    def pixels(self, min_zoom: float = 1.0) -> Pixels:
        """The whole upright image, (h, w, 3) RGB, at no less than `min_zoom` × its full size.

        JPEGs are decoded at 1/2, 1/4 or 1/8 where that is enough, so read the true zoom from the
        shape. The array is shared between calls: don't write to it.
        """
        reduction = self._reduction(min_zoom)
        if reduction not in self._decoded:
            with _decoding(self.name, self.width * self.height):
                stored = self._decode_jpeg(reduction) if self.format == "JPEG" else self._decode()
            width, height = self._stored_size
            if stored.shape[1] < width and (width % reduction or height % reduction):
                stored = _trim_padding(stored, width / reduction, height / reduction)
            self._decoded[reduction] = turn_pixels(stored, self._turn_left)
        return self._decoded[reduction]

    def check(self) -> None:
        """Raise ImageError if the file is cut off or damaged, at the least cost that shows it."""
        with _decoding(self.name, self.width * self.height):
            if self.format == "JPEG":
                self._decode_jpeg(self._reduction(min_zoom=0))
            elif self.format == "PNG":
                _open(self._data).verify()  # every chunk has a checksum
            else:
                self.pixels()

    def _reduction(self, min_zoom: float) -> int:
        if self.format != "JPEG":
            return 1
        # Below 8 pixels, the size asked for no longer tells the decoder which reduction is meant.
        zoom = max(min_zoom, 8 / min(self.width, self.height))
        return next((step for step in (8, 4, 2) if zoom * step <= 1), 1)

    def _read_header(self) -> None:
        for start, what in _MISTAKEN.items():
            if re.match(start, self._data, re.DOTALL) and not _has_still_brand(self._data):
                raise ImageError(f"{self.name} is {what}")
        with _decoding(self.name):
            image = _open(self._data)
        self.format = "JPEG" if image.format in _JPEG_FORMATS else str(image.format)
        self.orientation = _orientation(image)
        # TIFF decoders turn the size and the pixels themselves.
        self._turn_left = 1 if self.format == "TIFF" else self.orientation
        self._mode, self._stored_size = image.mode, image.size
        self.width, self.height = image.size[::-1] if swaps_sides(self._turn_left) else image.size

    def _decode(self) -> Pixels:
        image = _open(self._data)
        if not has_deep_samples(image, self._data):
            return to_rgb(image)
        if self.format == "PNG":
            self.check()
        return read_deep(image, self._data)

    def _decode_jpeg(self, reduction: int) -> Pixels:
        if self._mode == "CMYK":
            return self._decode()
        width, height = (
            -(-side // reduction) if reduction > 1 else 0 for side in self._stored_size
        )
        try:
            return simplejpeg.decode_jpeg(self._data, min_width=width, min_height=height)
        except ValueError as error:
            if "Corrupt JPEG data" in str(error) and "extraneous bytes" not in str(error):
                raise
            # It also stops at flaws that lose no pixel, such as the padding that webcams leave.
            return self._decode()


def open_picture(
    source: str | Path | bytes | Pixels | Picture, *, name: str | None = None
) -> Picture:
    """Open a path, a file's bytes or an (H, W, 3) uint8 RGB array. Only the header is decoded.

    `name` is what error messages call the image. Raises ImageError or LimitError.
    """
    if isinstance(source, Picture):
        return source
    if isinstance(source, str | Path):
        name = name or str(source)
        source = _read(Path(source), name)
    name = f"'{name}'" if name else "The image"
    if isinstance(source, np.ndarray):
        return Picture(_checked_array(source), name)
    if not isinstance(source, bytes | bytearray | memoryview):
        raise ImageError(
            f"An image is a path, a file's bytes or an RGB array, not a {type(source).__name__}."
        )
    if not source:
        raise ImageError(f"{name} is empty. Send the whole file.")
    if len(source) > MAX_IMAGE_BYTES:
        raise LimitError(f"{name} is larger than {MAX_IMAGE_BYTES // MIB} MiB. Shrink it.")
    return Picture(bytes(source), name)


def open_photo(photo: Photo) -> Picture:
    """A dataset's photo, which error messages call by its name."""
    return open_picture(photo.read(), name=photo.name)


def decode_image(data: bytes) -> Pixels:
    """A file's upright pixels at full size, (H, W, 3) RGB."""
    return open_picture(data).pixels()


def _read(path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            return file.read(min(size or MAX_IMAGE_BYTES, MAX_IMAGE_BYTES) + 1)
    except OSError as error:
        raise ImageError(f"'{name}' can't be read: {error.strerror}. Check the path.") from error


def _checked_array(array: Pixels) -> Pixels:
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise ImageError(
            f"The image array is {array.dtype} with shape {array.shape}. "
            "Pass uint8 RGB with shape (height, width, 3), or the file itself."
        )
    return np.ascontiguousarray(array)


def _open(data: bytes) -> ImageFile.ImageFile:
    if data[4:8] == b"ftyp" and b"avi" not in data[8:32]:
        from pi_heif import HeifImageFile

        return HeifImageFile(io.BytesIO(data))
    return Image.open(io.BytesIO(data), formats=_PILLOW_FORMATS)


def _without_packed_metadata(png: bytes) -> bytes:
    """Drop the compressed chunks that partwise doesn't use, since Pillow refuses large ones."""
    pieces, kept_from, start = [], 0, len(_PNG)
    while (name := png[start + 4 : start + 8]).isalpha() and name != b"IEND":
        end = start + 12 + int.from_bytes(png[start : start + 4])
        if name in _PACKED_METADATA:
            pieces.append(png[kept_from:start])
            kept_from = end
        start = end
    return b"".join([*pieces, png[kept_from:]])


def _has_still_brand(data: bytes) -> bool:
    """HEIC and AVIF share their container with MP4, and list what they hold at its start."""
    return data[4:8] == b"ftyp" and bool(re.search(rb"mif1|heic|avif", data[8:64]))


def _orientation(image: Image.Image) -> int:
    """The EXIF tag alone counts, as in a browser, and a broken one counts as none."""
    try:
        if image.format == "TIFF":
            exif = image.getexif()
        else:  # getexif() would decode a whole PNG in search of the tag
            exif = Image.Exif()
            exif.load(image.info.get("exif") or b"")
        value = exif.get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def _trim_padding(pixels: Pixels, true_width: float, true_height: float) -> Pixels:
    """Stretch a reduced JPEG, whose last row and column are part padding, to span the image."""
    import cv2

    height, width = pixels.shape[:2]
    zoom_x, zoom_y = width / true_width, height / true_height
    stretched = cv2.resize(pixels, None, fx=zoom_x, fy=zoom_y, interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(stretched[:height, :width], dtype=np.uint8)


def _too_many_pixels(name: str) -> LimitError:
    return LimitError(f"{name} has more than {MAX_PIXELS // 10**6} megapixels. Shrink it.")


@contextmanager
def _decoding(name: str, pixel_count: int = 0) -> Iterator[None]:
    """Turn whatever a codec raises at a bad file into one of our errors."""
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_many_pixels(name) from error
    except UnidentifiedImageError as error:
        raise ImageError(
            f"{name} is not an image that partwise reads, or its start is damaged. "
            "Use JPEG, PNG, TIFF, WebP, BMP, AVIF or HEIC."
        ) from error
    except Exception as error:
        # Codecs report a failed allocation as they do a bad file. This raises MemoryError instead.
        np.empty((pixel_count, _DECODER_BYTES_PER_PIXEL), np.uint8)
        raise ImageError(
            f"{name} is cut off or damaged ({str(error).strip()}). Copy or export it again."
        ) from error
