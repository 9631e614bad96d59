"""Follows objects through a job's video and then draws them, in a worker's child process.

Each stretch of a few seconds is stored as it is done, and a job that runs again starts after them.
"""

import io
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, dropwhile
from pathlib import Path

from partwise import tracking
from partwise.limits import MIB
from partwise.model import Model
from partwise.proposals import hidden_at_times
from partwise.results import Detections, FoundObject
from partwise.video import Frame, Video, VideoWriter
from partwise_service.blobs import Blob, read_blob
from partwise_service.database import Database, Row
from partwise_service.jobs import store as jobs
from partwise_service.videos import store
from partwise_service.videos.schemas import TrackSummary

# A stretch ends at the first of these: seconds of work, frames, parts, or bytes of drawn video.
_STRETCH_S, _STRETCH_FRAMES, _STRETCH_PARTS, _STRETCH_BYTES = 10, 250, 100_000, 16 * MIB
_DRAWING_SHARE = 0.25  # of a job's progress


class _OvertakenError(Exception):
    """The job has ended or, where it runs twice at once, the other run is ahead."""


def run_tracking(database: Database, job: Row, model: Model) -> None:
    video = store.open_source(database, job)
    try:
        summary = _track(database, job, model, video)
        if job.request["draw"]:
            _draw(database, job, model, video, summary)
    except _OvertakenError:
        return
    described = Blob.of(_describe(database, job, model, video, summary).model_dump_json().encode())
    with database.write() as connection:
        if jobs.is_unfinished(connection, job.id):
            store.add_piece(connection, job.id, "summary", 0, described)
            jobs.end_job(connection, job.id, "succeeded")


def _track(database: Database, job: Row, model: Model, video: Video) -> tracking.Summary:
    request = job.request
    counts = {name: request["individuals"] or n for name, n in model.expected_counts.items()}
    summary, start, stored = tracking.Summary(counts), request["start"], 0
    last_found: dict[int | None, tuple[int, FoundObject]] = {}
    for stretch in store.read_stretches(database, job.id):
        for number, detections in summary.watch(stretch):
            last_found |= {o.track: (number, o) for o in detections.objects if not o.filled}
        start, stored = stretch[-1][0] + 1, stored + 1
    options = {
        key: request[key] for key in ("stop", "individuals", "min_confidence", "object_size")
    }
    tracked = tracking.track(model, video, start=start, resume=last_found.values(), **options)
    tracked = ((n, replace(found, groups=(), parts=())) for n, found in summary.watch(tracked))
    for index, first in enumerate(tracked, stored):
        packed = store.pack_frames(_take_stretch(chain([first], tracked)))
        progress = summary.frames / _wanted(job) * (1 - _DRAWING_SHARE * request["draw"])
        _save(database, job, "tracks", index, first[0], packed, progress)
    return summary


def _draw(
    database: Database, job: Row, model: Model, video: Video, summary: tracking.Summary
) -> None:
    """After the tracking, since a track's name is known only at its end."""
    with database.read() as connection:
        pieces = store.list_pieces(connection, job.id, "drawn")
    start = job.request["start"]
    if pieces:
        last = read_blob(database, pieces[max(pieces)])
        start = max(pieces) + Video(lambda: io.BytesIO(last)).count_frames()
    frames = dropwhile(lambda frame: frame[0] < start, store.read_frames(database, job.id))
    named = tracking.with_names(frames, summary.tracks)
    drawn = (frame for frame, _ in tracking.draw_frames(model, video, named))
    for index, first in enumerate(drawn, len(pieces)):
        left = 1 - (first.number - job.request["start"]) / _wanted(job)
        piece = _encode_stretch(first, drawn, video.fps)
        _save(database, job, "drawn", index, first.number, piece, 1 - _DRAWING_SHARE * left)


def _save(
    database: Database,
    job: Row,
    name: store.FileName,
    index: int,
    first_frame: int,
    piece: Blob,
    progress: float,
) -> None:
    stage = "tracking" if name == "tracks" else "drawing"
    with database.write() as connection:
        if store.count_pieces(connection, job.id, name) != index or not jobs.update_job(
            connection, job.id, stage=stage, progress=min(progress, 0.99)
        ):
            raise _OvertakenError
        store.add_piece(connection, job.id, name, first_frame, piece)


def _take_stretch(results: Iterator[tuple[int, Detections]]) -> store.Frames:
    frames, parts, deadline = store.Frames(), 0, time.monotonic() + _STRETCH_S
    for number, found in results:
        frames.append((number, found))
        parts += sum(len(each.parts) + 1 for each in found.objects)
        if time.monotonic() > deadline or len(frames) == _STRETCH_FRAMES or parts > _STRETCH_PARTS:
            break
    return frames


def _encode_stretch(first: Frame, rest: Iterator[Frame], fps: float) -> Blob:
    deadline = time.monotonic() + _STRETCH_S
    with tempfile.TemporaryDirectory() as folder:
        with VideoWriter(path := Path(folder, "drawn.mp4"), fps) as writer:
            for count, frame in enumerate(chain([first], rest), 1):
                writer.write(frame.pixels, frame.time_s - first.time_s)
                is_large = path.exists() and path.stat().st_size > _STRETCH_BYTES
                if time.monotonic() > deadline or count == _STRETCH_FRAMES or is_large:
                    break
        return Blob.of(path.read_bytes())


def _wanted(job: Row) -> int:
    return job.request["stop"] - job.request["start"]


def _describe(
    database: Database, job: Row, model: Model, video: Video, summary: tracking.Summary
) -> TrackSummary:
    cut_off = (
        f"Only {summary.frames:,} of {_wanted(job):,} frames could be read. "
        "The video may be cut off or damaged."
    )
    warnings = [cut_off] if summary.frames < 0.98 * _wanted(job) - 2 else []
    objects = (o for _, found in store.read_frames(database, job.id) for o in found.objects)
    shown = {each.class_name for each in summary.tracks if each.track}
    first: dict[str, FoundObject] = {}
    for found in objects:
        first.setdefault(found.class_name, found)
        if len(first) == len(shown):
            break
    return TrackSummary(
        video=job.request["video"],
        frames=summary.frames,
        start_s=summary.start_s,
        end_s=summary.end_s + 1 / video.fps,
        drawn=job.request["draw"] and summary.frames > 0,
        turned=bool(model.turned_classes),
        tracks=summary.tracks,
        doubtful=summary.spans,
        skeletons={name: tracking.skeleton_of(model, found) for name, found in first.items()},
        hidden_at_times=hidden_at_times(model),
        warnings=warnings + tracking.unnamed_warnings(model, summary.tracks),
    )
