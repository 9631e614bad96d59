"""Reads and writes videos a frame at a time, so that memory doesn't grow with their length."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self, TypeVar

import cv2
import numpy as np

from partwise.arrays import Pixels
from partwise.errors import ImageError, OptionError

T = TypeVar("T")
R = TypeVar("R")

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".mts", ".h264"}
)
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}  # OpenCV's wheels have no H.264 encoder
_USUAL_FPS = 30.0
_MAX_TIME_BASE = (
    65_535  # MPEG-4 states a frame rate as a fraction, with at most this above the line
)


class Video:
    """A video file. Iterating gives its frames upright, as (H, W, 3) RGB.

    `stated_frames` is the header's count, which some containers only estimate; None if it has none.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        capture = self._open()
        fps, frames = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        self.fps = fps if 0 < fps < math.inf else _USUAL_FPS
        self.stated_frames = int(frames) if 0 < frames < 2**40 else None
        readable = capture.grab()
        capture.release()
        if not readable:
            raise ImageError(
                f"'{self.path}' is not a video that can be read, or it is cut off. "
                "Copy or export it again, as MP4, MOV, AVI or MKV."
            )

    def __iter__(self) -> Iterator[Pixels]:
        capture = self._open()
        try:
            while (frame := capture.read())[0]:
                yield np.asarray(cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB))
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        if not self.path.is_file():
            raise ImageError(f"There is no video file '{self.path}'. Check the path.")
        # An absolute path, or FFmpeg would read a name such as "rtp:1.mp4" as an address.
        capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        return capture


def codec_for(path: Path) -> int:
    """Raises OptionError if no video can be written under this name."""
    if path.suffix.lower() not in _CODECS:
        raise OptionError(f"A video's name must end in one of {', '.join(_CODECS)}.")
    return cv2.VideoWriter.fourcc(*_CODECS[path.suffix.lower()])


def _writable_fps(fps: float) -> float:
    """The nearest rate that MPEG-4 can state. OpenCV writes 66.667 as 66667/1000, and fails."""
    rates = (round(fps, places) for places in (3, 2, 1, 0) if fps * 10**places < _MAX_TIME_BASE)
    return max(next(rates, _MAX_TIME_BASE), 0.01)


class VideoWriter:
    """Writes RGB frames, which all take the size of the first, to an .mp4, .mov or .avi file."""

    def __init__(self, path: str | Path, fps: float) -> None:
        self._path, self._fps = Path(path), _writable_fps(fps)
        self._writer: cv2.VideoWriter | None = None
        self._codec = codec_for(self._path)

    def write(self, frame: Pixels) -> None:
        if self._writer is None:
            self._writer = cv2.VideoWriter(
                str(self._path.absolute()),
                cv2.CAP_FFMPEG,
                self._codec,
                self._fps,
                frame.shape[1::-1],
            )
        if self._writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)) is False:
            raise OptionError(f"The video can't be written in '{self._path.parent}'. Is it full?")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._writer is not None:
            self._writer.release()


def in_order(work: Callable[[T], R], items: Iterable[T], threads: int = 2) -> Iterator[R]:
    """Like `map`, on threads, reading only a few items ahead: `in_order(model.detect, video)`.

    Detections are quickest this way when `PARTWISE_THREADS` gives each its share of the cores.
    """
    running: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
