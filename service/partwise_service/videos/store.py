"""Reads and writes a video job's files."""

import io
import zlib
from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any, Literal

import sqlalchemy as sa
from pydantic import TypeAdapter

from partwise.limits import MIB
from partwise.results import Detections
from partwise.video import Video
from partwise_service.blobs import Blob, read_blob, store_blobs
from partwise_service.database import Database, Row
from partwise_service.videos.tables import job_files

PIECE_BYTES = 4 * MIB

# "source" is the upload, in pieces that count from 0. The results and the drawn video each have a
# piece for every stretch of the video, under the number of its first frame.
FileName = Literal["source", "tracks", "drawn", "summary"]
Frames = list[tuple[int, Detections]]

_FRAMES = TypeAdapter(Frames)


def add_piece(
    connection: sa.Connection, job_id: str, name: FileName, position: int, blob: Blob
) -> None:
    store_blobs(connection, blob)
    row = {"job_id": job_id, "name": name, "position": position, "sha256": blob.sha256}
    connection.execute(job_files.insert().values(row))


def list_pieces(connection: sa.Connection, job_id: str, name: FileName) -> dict[int, str]:
    """Their hashes by position, in order."""
    query = sa.select(job_files.c.position, job_files.c.sha256).filter_by(job_id=job_id, name=name)
    return {row.position: row.sha256 for row in connection.execute(query.order_by("position"))}


def count_pieces(connection: sa.Connection, job_id: str, name: FileName) -> int:
    query = sa.select(sa.func.count()).select_from(job_files).filter_by(job_id=job_id, name=name)
    return connection.scalar(query) or 0


def read_pieces(database: Database, job_id: str, name: FileName) -> Iterator[bytes]:
    with database.read() as connection:
        hashes = list_pieces(connection, job_id, name).values()
    return (read_blob(database, sha256) for sha256 in hashes)


def pack_frames(frames: Frames) -> Blob:
    return Blob.of(zlib.compress(_FRAMES.dump_json(frames), 1))


def read_stretches(database: Database, job_id: str) -> Iterator[Frames]:
    return map(_unpack, read_pieces(database, job_id, "tracks"))


def read_stretch_at(database: Database, job_id: str, time_s: float) -> tuple[Frames, float | None]:
    """The stretch that shows at a time, or the nearest; and when any next one starts."""
    with database.read() as connection:
        hashes = list(list_pieces(connection, job_id, "tracks").values())

    @lru_cache(maxsize=3)
    def stretch(sha256: str) -> Frames:
        return _unpack(read_blob(database, sha256))

    def start_s(sha256: str) -> float:
        return round(stretch(sha256)[0][1].time_s or 0, 6)  # as in JSON

    after = max(bisect_right(hashes, time_s, key=start_s), 1)
    frames = stretch(hashes[after - 1]) if hashes else []
    return frames, start_s(hashes[after]) if after < len(hashes) else None


def read_frames_numbered(
    database: Database, job_id: str, numbers: Collection[int]
) -> Iterator[tuple[int, Detections]]:
    """Reads only the stretches that hold these frames."""
    with database.read() as connection:
        pieces = list_pieces(connection, job_id, "tracks")
    firsts = list(pieces)
    for first in sorted({firsts[bisect_right(firsts, number) - 1] for number in numbers}):
        yield from (f for f in _unpack(read_blob(database, pieces[first])) if f[0] in numbers)


def _unpack(piece: bytes) -> Frames:
    return _FRAMES.validate_json(zlib.decompress(piece))


def read_frames(database: Database, job_id: str) -> Iterator[tuple[int, Detections]]:
    return (frame for stretch in read_stretches(database, job_id) for frame in stretch)


def open_source(database: Database, job: Row) -> Video:
    """The job's video, read from the database a piece at a time."""
    with database.read() as connection:
        hashes = list(list_pieces(connection, job.id, "source").values())
    size = job.request["bytes"]
    return Video(lambda: io.BufferedReader(_Pieces(database, hashes, size)), job.request["video"])


def open_upload(file: IO[bytes], name: str) -> Video:
    """A video that a request has sent. The file stays open."""
    return Video(lambda: io.BufferedReader(_Borrowed(file, file.seek(0, io.SEEK_END))), name)


class _Reader(io.RawIOBase):
    """A file of `size` bytes, of which a subclass gives the content."""

    size: int
    position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max((0, self.position, self.size)[whence] + offset, 0)
        return self.position

    def readinto(self, buffer: Any) -> int:
        content = self.read_here(len(buffer)) if self.position < self.size else b""
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)

    def read_here(self, most: int) -> bytes:
        raise NotImplementedError


@dataclass(eq=False)
class _Pieces(_Reader):
    database: Database
    hashes: list[str]
    size: int
    held: tuple[int, bytes] = -1, b""

    def read_here(self, most: int) -> bytes:
        index, start = divmod(self.position, PIECE_BYTES)
        if index != self.held[0]:
            self.held = index, read_blob(self.database, self.hashes[index])
        return self.held[1][start : start + most]


@dataclass(eq=False)
class _Borrowed(_Reader):
    file: IO[bytes]
    size: int

    def read_here(self, most: int) -> bytes:
        self.file.seek(self.position)
        return self.file.read(most)
