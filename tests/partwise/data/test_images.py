import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from tests.partwise.data.writers import zipped

from partwise.data import colour
from partwise.data.images import decode_image, open_picture
from partwise.errors import ImageError, LimitError, PartwiseError
from partwise.video import VideoWriter

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF"]


def scene(width=96, height=64):
    """Smooth, and unlike each of its turns and mirror images."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([x * 255 // width, y * 255 // height, np.full_like(x, 60)]).astype(np.uint8)


def saved(image, format, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(format, orientation):
    stored = Image.fromarray(scene())
    stored.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored))
    picture = open_picture(saved(scene(), format, exif=stored.getexif()))
    assert (picture.height, picture.width) == upright.shape[:2]
    assert difference(picture.pixels(), upright) < 3


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_deep_tiffs_come_out_upright(orientation):
    stored = Image.fromarray(scene()[..., 0].astype(np.uint16) * 16)
    stored.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored)) // 16
    pixels = decode_image(saved(stored, "TIFF", exif=stored.getexif()))
    assert difference(pixels[..., 0], upright) < 3


def test_a_broken_exif_block_counts_as_none():
    assert decode_image(saved(scene(), "JPEG", exif=b"Exif\0\0nonsense")).shape == (64, 96, 3)


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA", "CMYK"])
def test_every_mode_becomes_rgb(mode):
    image = Image.fromarray(scene()).convert(mode)
    pixels = decode_image(saved(image, "JPEG" if mode == "CMYK" else "PNG"))
    assert pixels.dtype == np.uint8
    assert difference(pixels, np.asarray(image.convert("RGB"))) < 3


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_transparent_pixels_are_white(dtype):
    rgba = np.zeros((8, 8, 4), dtype)
    rgba[4:, :, 3] = np.iinfo(dtype).max
    pixels = decode_image(cv2.imencode(".png", rgba)[1].tobytes())
    assert (pixels[:4] == 255).all() and (pixels[4:] == 0).all()


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("grey", [True, False])
@pytest.mark.parametrize("gain", [1, 4, 16, 257])
def test_deep_images_keep_their_contrast(suffix, grey, gain):
    wanted = np.repeat(scene()[..., :1], 3, axis=2) if grey else scene()
    samples = (wanted[..., 0] if grey else wanted[..., ::-1]).astype(np.uint16) * gain
    samples[30, 30] = 65535  # a hot pixel
    assert difference(decode_image(cv2.imencode(suffix, samples)[1].tobytes()), wanted) < 3


def test_the_noise_of_an_empty_deep_image_is_not_amplified():
    noise = np.random.default_rng(0).integers(2000, 2008, (32, 32)).astype(np.uint16)
    assert np.ptp(decode_image(saved(noise, "PNG"))) <= 8


def test_float_images_are_stretched():
    pixels = decode_image(saved(scene()[..., 0].astype(np.float32) / 255, "TIFF"))
    assert difference(pixels[..., 0], scene()[..., 0]) < 3


@given(st.integers(1, 200), st.integers(1, 200), st.floats(0, 1.5))
def test_a_reduced_jpeg_is_never_smaller_than_asked(width, height, zoom):
    pixels = open_picture(saved(scene(width, height), "JPEG")).pixels(zoom)
    assert min(zoom, 1) * height <= pixels.shape[0] <= height
    assert min(zoom, 1) * width <= pixels.shape[1] <= width
    assert pixels.flags.c_contiguous


@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_a_reduced_jpeg_of_odd_size_spans_exactly_the_photo(reduction):
    y, x = np.mgrid[:201, :321] + 0.5
    spot = 255 * np.exp(-((x - 270) ** 2 + (y - 160) ** 2) / 200)
    small = open_picture(saved(spot.astype(np.uint8), "JPEG")).pixels(1 / reduction)[..., 0]
    assert small.shape[1] == 320 // reduction + 1
    rows, columns = np.indices(small.shape) + 0.5
    assert np.average(columns, weights=small) * 321 / small.shape[1] == pytest.approx(270, abs=0.5)
    assert np.average(rows, weights=small) * 201 / small.shape[0] == pytest.approx(160, abs=0.5)


@pytest.mark.parametrize(
    ("format", "options"), [*((f, {}) for f in FORMATS), ("JPEG", {"progressive": True})]
)
@pytest.mark.parametrize("share", [0.02, 0.6, 0.95])
def test_cut_off_files_are_refused(format, options, share):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8)
    data = saved(noise, format, **options)
    for use in (lambda picture: picture.check(), lambda picture: picture.pixels(0.25)):
        with pytest.raises(ImageError, match="'cut'"):
            use(open_picture(data[: int(len(data) * share)], name="cut"))


def test_a_cut_jpeg_with_an_end_marker_is_refused():
    data = saved(scene(), "JPEG")
    with pytest.raises(ImageError, match="cut off"):
        decode_image(data[:-100] + b"\xff\xd9")


def test_harmless_padding_in_a_jpeg_is_accepted():
    data = saved(scene(), "JPEG")
    for padded in (data[:-2] + bytes(20) + data[-2:], data + b"trailer"):
        assert difference(decode_image(padded), decode_image(data)) < 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", FORMATS)
def test_damaged_files_give_pixels_or_our_error(format):
    rng, data = np.random.default_rng(0), saved(scene(24, 16), format)
    for _ in range(60):
        damaged = bytearray(data)
        damaged[rng.integers(min(len(data), 300))] = rng.integers(256)
        try:
            picture = open_picture(bytes(damaged))
            assert picture.pixels().shape == (picture.height, picture.width, 3)
        except PartwiseError:
            pass


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    with pytest.raises(LimitError, match="megapixels"):
        open_picture(b"P6 %d %d 255 " % (side, side))


@pytest.mark.parametrize(
    "source", [b"", b"text", "no/such.jpg", np.zeros((4, 4)), np.zeros((0, 4, 3), np.uint8), None]
)
def test_what_is_no_image_is_refused(source):
    with pytest.raises(ImageError):
        open_picture(source)


def test_paths_bytes_and_arrays_give_the_same_pixels(tmp_path):
    (path := tmp_path / "a.png").write_bytes(saved(scene(), "PNG"))
    for source in (path, str(path), path.read_bytes(), scene()):
        np.testing.assert_array_equal(open_picture(source).pixels(0.3), scene())


@pytest.mark.parametrize("suffix", ["mp4", "mov", "avi", "zip"])
def test_a_video_or_a_zip_given_as_a_photo_is_called_what_it_is(tmp_path, suffix):
    path = tmp_path / f"clip.{suffix}"
    if suffix == "zip":
        path.write_bytes(zipped({"a.jpg": saved(scene(), "JPEG")}).getvalue())
    else:
        with VideoWriter(path, 25) as writer:
            writer.write(scene())
    with pytest.raises(ImageError, match="is a zip" if suffix == "zip" else "is a video"):
        open_picture(path.read_bytes())


@pytest.mark.parametrize("size", [(20_000_000, 1), (3, 40_000)])
def test_a_degenerate_strip_is_refused_from_the_header(size):
    with pytest.raises(LimitError, match="10,000 times"):
        open_picture(b"P6 %d %d 255 " % size)
    assert open_picture(b"P6 200000 256 255 ").width == 200_000  # as from a line-scan camera


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("before", [b"IDAT", b"IEND"])
@pytest.mark.parametrize(
    "start", [b"iTXtXML:com.adobe.xmp\0\1\0\0\0", b"zTXtComment\0\0", b"iCCPprofile\0\0"]
)
def test_metadata_that_unpacks_to_megabytes_changes_nothing(start, before, dtype):
    plain = cv2.imencode(".png", scene().astype(dtype))[1].tobytes()
    body, at = start + zlib.compress(b" " * 2**21), plain.index(before) - 4
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    picture = open_picture(plain[:at] + chunk + plain[at:])
    picture.check()
    np.testing.assert_array_equal(picture.pixels(), decode_image(plain))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_strips_give_the_pixels_of_the_whole(monkeypatch, dtype, channels):
    noise = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (41, 30, channels), dtype)
    data = cv2.imencode(".png", noise)[1].tobytes()
    whole = decode_image(data)
    for rows in (1, 7):
        monkeypatch.setattr(colour, "_STRIP_PIXELS", 30 * rows)
        np.testing.assert_array_equal(decode_image(data), whole)


DECODE_UNDER_CAPS = """
import resource, sys
import cv2
from partwise.data.images import open_picture

def decode(path, bytes_per_pixel):
    picture = open_picture(path)
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    cap = used + bytes_per_pixel * picture.width * picture.height
    resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
    try:
        picture.pixels()
        print("decoded")
    except Exception as error:
        print("memory" if isinstance(error, MemoryError) else repr(error))
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)

cv2.setNumThreads(0)
for path in sys.argv[1:]:
    decode(path, 2)
    decode(path, 18)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on a process's memory")
def test_decoding_takes_little_memory_and_says_when_there_is_too_little(tmp_path):
    layouts = {"a.png": (3, np.uint16), "b.png": (4, np.uint16), "c.png": (4, np.uint8)}
    layouts |= {"d.png": (1, np.uint16), "e.tif": (3, np.uint16)}
    for name, (channels, dtype) in layouts.items():
        cv2.imwrite(tmp_path / name, np.zeros((3000, 4000, channels), dtype))
    command = [sys.executable, "-c", DECODE_UNDER_CAPS, *layouts]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert output.stdout.splitlines() == ["memory", "decoded"] * len(layouts)
