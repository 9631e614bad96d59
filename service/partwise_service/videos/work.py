"""Follows objects through a job's video, in a worker's child process.

Each stretch of a few seconds is stored as it is done, and a job that runs again starts after them.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

from partwise import tracking
from partwise.limits import MIB
from partwise.model import Model
from partwise.results import Detections, FoundObject
from partwise.video import Frame, Video, VideoWriter
from partwise_service.blobs import Blob
from partwise_service.database import Database, Row
from partwise_service.jobs import store as jobs
from partwise_service.videos import store
from partwise_service.videos.schemas import TrackSummary

# A stretch ends at the first of these: seconds of work, frames, parts, or bytes of drawn video.
_STRETCH_S, _STRETCH_FRAMES, _STRETCH_PARTS, _STRETCH_BYTES = 10, 250, 100_000, 16 * MIB


def run_tracking(database: Database, job: Row, model: Model) -> None:
    request, video = job.request, store.open_source(database, job)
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
    results: Iterator[tuple[int | Frame, Detections]] = tracked
    if request["draw"]:
        results = tracking.draw_frames(model, video, tracked)
    for first in results:
        frames, drawn = _take_stretch(chain([first], results), video.fps)
        packed, progress = store.pack_frames(frames), summary.frames / _wanted(job)
        with database.write() as connection:
            # Where the job runs twice at once, the run that falls behind gives up.
            if len(
                store.list_pieces(connection, job.id, "tracks")
            ) != stored or not jobs.update_job(
                connection, job.id, stage="tracking", progress=min(progress, 0.99)
            ):
                return
            store.add_piece(connection, job.id, "tracks", frames[0][0], packed)
            if drawn:
                store.add_piece(connection, job.id, "drawn", frames[0][0], drawn)
        stored += 1

    described = Blob.of(_describe(job, video, summary).model_dump_json().encode())
    with database.write() as connection:
        is_whole = len(store.list_pieces(connection, job.id, "tracks")) == stored
        if is_whole and jobs.is_unfinished(connection, job.id):
            store.add_piece(connection, job.id, "summary", 0, described)
            jobs.end_job(connection, job.id, "succeeded")


def _take_stretch(
    results: Iterator[tuple[int | Frame, Detections]], fps: float
) -> tuple[store.Frames, Blob | None]:
    """The next few results and, if they come with drawn frames, a video of those."""
    frames, parts, deadline = store.Frames(), 0, time.monotonic() + _STRETCH_S
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "drawn.mp4")
        with VideoWriter(path, fps) as writer:
            for frame, found in results:
                frames.append((frame if isinstance(frame, int) else frame.number, found))
                if isinstance(frame, Frame):
                    writer.write(frame.pixels, frame.time_s - (frames[0][1].time_s or 0))
                parts += sum(len(each.parts) + 1 for each in found.objects)
                if (
                    time.monotonic() > deadline
                    or len(frames) == _STRETCH_FRAMES
                    or parts > _STRETCH_PARTS
                    or (path.exists() and path.stat().st_size > _STRETCH_BYTES)
                ):
                    break
        return frames, Blob.of(path.read_bytes()) if path.exists() else None


def _wanted(job: Row) -> int:
    return job.request["stop"] - job.request["start"]


def _describe(job: Row, video: Video, summary: tracking.Summary) -> TrackSummary:
    cut_off = (
        f"Only {summary.frames:,} of {_wanted(job):,} frames could be read. "
        "The video may be cut off or damaged."
    )
    return TrackSummary(
        video=job.request["video"],
        frames=summary.frames,
        start_s=summary.start_s,
        end_s=summary.end_s + 1 / video.fps,
        drawn=job.request["draw"] and summary.frames > 0,
        tracks=summary.tracks,
        doubtful=summary.spans,
        warnings=[cut_off] if summary.frames < 0.98 * _wanted(job) - 2 else [],
    )
