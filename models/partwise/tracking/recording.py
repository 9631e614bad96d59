"""Keeps a video's results on disk, for the files whose header depends on all of them."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

from partwise.tracking.summary import Summary, with_names
from partwise.tracking.trajectories import TrackedFrame


class Recording:
    """Frames that can be read again, in flat memory. `expected` is as for `Summary`."""

    def __init__(self, expected: Mapping[str, int]) -> None:
        self.summary, self.frames = Summary(expected), 0
        # It has no name, and holds only what this process wrote, so it is safe to unpickle.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def record(
        self, frames: Iterable[TrackedFrame], *, counted: bool = True
    ) -> Iterator[TrackedFrame]:
        """Pass the frames on, keeping each and, if `counted`, adding it to the summary."""
        for frame in self.summary.watch(frames) if counted else frames:
            pickle.dump(frame, self._file)
            self.frames += 1
            yield frame

    def __iter__(self) -> Iterator[TrackedFrame]:
        """The frames so far. Those that were counted have their individuals' names."""
        self._file.seek(0)
        frames = (pickle.load(self._file) for _ in range(self.frames))
        return with_names(frames, self.summary.tracks) if self.summary.frames else frames

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()
