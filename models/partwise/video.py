"""Reads and writes videos a frame at a time, so that memory doesn't grow with their length."""

import io
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from itertools import count, islice, tee
from pathlib import Path
from typing import IO, Any, Self, TypeVar

import cv2
import numpy as np

from partwise.arrays import Ints, Pixels
from partwise.errors import ImageError, LimitError, OptionError
from partwise.limits import MAX_FRAME_PIXELS
from partwise.threads import photos_at_once

T = TypeVar("T")
R = TypeVar("R")

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".mts", ".h264"}
)
# FFmpeg goes by a file's content, and its playlist formats would open other files and addresses.
_CONTAINERS = "mov,matroska,avi,asf,mpeg,mpegts,mpegvideo,h264,m4v"
_WRITTEN = {".mp4": "mp4", ".mov": "mov", ".avi": "avi"}
_INDEX_FIRST = {"movflags": "+faststart"}  # so that a browser plays the file while it loads
_USUAL_FPS = 30
_TIME_BASE = Fraction(1, 90_000)  # MPEG's clock
_NEAR_FRAMES = 100  # decoding this many costs no more than a seek, which starts at a key frame


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, upright. Frames count from 0, and `time_s` from the video's start."""

    number: int
    time_s: float
    pixels: Pixels  # (H, W, 3) RGB


class Video:
    """A video file. Iterating gives its frames upright, as (H, W, 3) RGB.

    `source` is a path, or a function that opens the file. `stated_frames` is the header's count,
    which some containers only estimate; None if it has none. Raises `ImageError` or `LimitError`.
    """

    def __init__(self, source: str | Path | Callable[[], IO[bytes]], name: str = "") -> None:
        self.path = Path(name if callable(source) else source)
        if not callable(source) and not self.path.is_file():
            raise ImageError(f"There is no video file '{self.path}'. Check the path.")
        self._open_file = source if callable(source) else partial(self.path.open, "rb")
        with self._open() as stream:
            self.fps = float(stream.average_rate or stream.guessed_rate or _USUAL_FPS)
            self.codec: str = stream.codec_context.name
            seconds = (stream.container.duration or 0) / 1e6
            self.stated_frames: int | None = stream.frames or round(seconds * self.fps) or None
        if (first := next(self.frames(), None)) is None:
            raise self._unreadable()
        self.height, self.width = first.pixels.shape[:2]

    def __iter__(self) -> Iterator[Pixels]:
        return (frame.pixels for frame in self.frames())

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Frame]:
        """The frames from `start` up to, and not including, `stop`."""
        return self.read(count(start) if stop is None else range(start, stop))

    def read(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """The frames that have these rising numbers, as far as the video goes."""
        from av.video.reformatter import VideoReformatter

        converter = VideoReformatter()  # each frame would otherwise set up its own
        with self._open() as stream:
            decoded, following = _decode(stream), 0
            for number in numbers:
                if number > following + _NEAR_FRAMES and number < len(self._stamps):
                    decoded, following = self._seek(stream, number), number
                if (frame := next(islice(decoded, number - following, None), None)) is None:
                    return
                following = number + 1
                if frame.pts is None or not self._is_timed(stream):
                    time_s = number / self.fps
                else:
                    time_s = float((frame.pts - (stream.start_time or 0)) * stream.time_base)
                self._check_size(frame)
                pixels = converter.reformat(frame, format="rgb24").to_ndarray()
                upright = np.rot90(pixels, round(frame.rotation / 90))
                yield Frame(number, time_s, np.ascontiguousarray(upright))

    def beside(self, numbered: Iterable[tuple[int, T]]) -> Iterator[tuple[Frame, T]]:
        """Pairs of a frame's number and its result, with the frame in place of its number."""
        first, second = tee(numbered)
        frames = self.read(number for number, _ in first)
        return zip(frames, (result for _, result in second), strict=False)

    def count_frames(self) -> int:
        """The number of frames that the file holds, without decoding them."""
        with self._open() as stream:
            return sum(1 for _ in _packets(stream))

    @cached_property
    def _stamps(self) -> Ints:
        """Each frame's timestamp, or none if the container can't be sought by them."""
        with self._open() as stream:
            if not self._is_timed(stream) or "mpeg" in stream.container.format.name:
                return np.zeros(0, int)
            return np.sort(array("q", (packet.pts or 0 for packet in _packets(stream))))

    def _seek(self, stream: Any, number: int) -> Iterator[Any]:
        stamp = int(self._stamps[number])
        stream.container.seek(stamp, stream=stream)
        return (frame for frame in _decode(stream) if (frame.pts or 0) >= stamp)

    @staticmethod
    def _is_timed(stream: Any) -> bool:
        return stream.container.format.name not in ("avi", "h264", "m4v")

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import av  # only here, since a process that sees only photos has no use for FFmpeg

        options = {"format_whitelist": _CONTAINERS}
        with self._open_file() as file:
            try:
                container = av.open(file, "r", container_options=options, metadata_errors="ignore")
            except (av.FFmpegError, OSError) as error:
                raise self._unreadable() from error
            with container:
                stream: Any = container.streams.best("video")
                if stream is None or stream.codec_context is None:
                    raise self._unreadable()
                self._check_size(stream.codec_context)
                yield stream

    def _check_size(self, frame: Any) -> None:
        if frame.width * frame.height > MAX_FRAME_PIXELS:
            raise LimitError(
                f"The frames of '{self.path}' are {frame.width:,}×{frame.height:,} pixels; the "
                f"limit is {MAX_FRAME_PIXELS // 10**6} megapixels. Export it at a smaller size."
            )

    def _unreadable(self) -> ImageError:
        return ImageError(
            f"'{self.path}' is not a video that can be read, or it is cut off. "
            "Copy or export it again, as MP4, MOV, AVI or MKV."
        )


def _packets(stream: Any) -> Iterator[Any]:
    import av

    with suppress(av.FFmpegError):
        yield from (p for p in stream.container.demux(stream) if p.size and not p.is_discard)


def _decode(stream: Any) -> Iterator[Any]:
    """Ends at the first damage: frames after it would get the wrong numbers."""
    import av

    with suppress(av.FFmpegError):
        yield from stream.container.decode(stream)


def container_for(path: Path) -> str:
    """Raises OptionError if no video can be written under this name."""
    if path.suffix.lower() not in _WRITTEN:
        raise OptionError(f"A video's name must end in one of {', '.join(_WRITTEN)}.")
    return _WRITTEN[path.suffix.lower()]


class VideoWriter:
    """Writes RGB frames, which all take the size of the first, as H.264 in .mp4, .mov or .avi."""

    def __init__(self, path: str | Path, fps: float) -> None:
        self._path, self._rate = Path(path), Fraction(fps).limit_denominator(1001)
        self._format = container_for(self._path)
        self._stream: Any = None
        self._written, self._last_stamp = 0, -1

    def write(self, frame: Pixels, time_s: float | None = None) -> None:
        """Add a frame, at `time_s` or else at the writer's steady rate. AVI has only the latter."""
        import av

        # Browsers play only halved colour planes, which need even sides.
        even = cv2.copyMakeBorder(
            frame, 0, frame.shape[0] % 2, 0, frame.shape[1] % 2, cv2.BORDER_REPLICATE
        )
        with self._writing():
            self._stream = self._stream or self._start(*even.shape[1::-1])
            if time_s is None or self._format == "avi":
                time_s = float(self._written / self._rate)
            picture = av.VideoFrame.from_ndarray(np.asarray(even, np.uint8), format="rgb24")
            picture.time_base = self._stream.codec_context.time_base
            self._last_stamp = max(round(time_s / picture.time_base), self._last_stamp + 1)
            picture.pts = self._last_stamp
            self._mux(picture)
        self._written += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._stream is not None:
            with self._writing(), self._stream.container:
                self._mux(None)

    def _start(self, width: int, height: int) -> Any:
        import av

        options = {} if self._format == "avi" else _INDEX_FIRST
        container = av.open(str(self._path.absolute()), "w", self._format, options)
        stream = container.add_stream(
            "libx264", self._rate, {"preset": "veryfast", "crf": "20", "bf": "0"}
        )
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.codec_context.time_base = 1 / self._rate if self._format == "avi" else _TIME_BASE
        return stream

    def _mux(self, picture: Any) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = max(1, round(1 / (self._rate * packet.time_base)))
            self._stream.container.mux(packet)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        import av

        try:
            yield
        except av.FFmpegError as error:
            raise OptionError(
                f"The video can't be written in '{self._path.parent}': {error.strerror}."
            ) from error


def join_videos(pieces: Iterable[tuple[bytes, float]], path: Path) -> None:
    """One MP4 of several that a `VideoWriter` wrote, each with its start in seconds. It is quick,
    since nothing is encoded again.
    """
    import av

    joined, first_s, last_stamp = None, 0.0, -1
    with av.open(str(path.absolute()), "w", "mp4", _INDEX_FIRST) as container:
        for content, start_s in pieces:
            with av.open(io.BytesIO(content), "r", "mp4") as piece:
                stream: Any = piece.streams.video[0]
                if joined is None:
                    joined, first_s = container.add_stream_from_template(stream), start_s
                offset = round((start_s - first_s) / stream.time_base)
                for packet in _packets(stream):
                    packet.pts = packet.dts = last_stamp = max(packet.pts + offset, last_stamp + 1)
                    packet.stream = joined
                    container.mux(packet)


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Iterator[R]:
    """Like `map`, on threads, reading only a few items ahead: `in_order(model.detect, video)`.

    This is the quickest way through many photos. By default there is a thread a core, up to four.
    """
    threads = threads or photos_at_once()
    running: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            running.append(pool.submit(copy_context().run, work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
