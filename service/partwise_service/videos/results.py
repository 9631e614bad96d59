"""Makes a video job's downloads from its stored stretches, in little memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from partwise import outputs, tracking
from partwise.limits import MIB
from partwise.results import Detections
from partwise.video import join_videos
from partwise_service.batches.results import in_pieces, json_list
from partwise_service.database import Database, Row
from partwise_service.datasets.labels import to_classes
from partwise_service.errors import ConflictError
from partwise_service.jobs.store import get_job
from partwise_service.videos import store
from partwise_service.videos.schemas import TracksFormat, TrackSummary


def get_video_job(database: Database, job_id: str) -> tuple[Row, TrackSummary]:
    """A video job that has succeeded, and its summary."""
    with database.read() as connection:
        job = get_job(connection, job_id)
    if job.kind != "track":
        raise ConflictError(f"Job '{job_id}' is of kind '{job.kind}', and has no tracks.")
    if job.status != "succeeded":
        raise ConflictError(f"Job '{job_id}' is {job.status}; it has tracks once it has succeeded.")
    content = b"".join(store.read_pieces(database, job.id, "summary"))
    return job, TrackSummary.model_validate_json(content)


def encode_tracks(
    database: Database, job: Row, summary: TrackSummary, format: TracksFormat
) -> Iterator[bytes]:
    """The download, in pieces."""
    frames = tracking.with_names(store.read_frames(database, job.id), summary.tracks)
    classes = to_classes(job.request["classes"])
    if format == "json":
        return in_pieces(json_list(_as_json(frames)))
    if format == "csv":
        texts = outputs.to_csv(frames, "frame", tracks=True, turned=summary.turned)
        return in_pieces(map(str.encode, texts))
    if format == "deeplabcut":
        individuals = tracking.column_names(summary.tracks)
        return in_pieces(map(str.encode, outputs.to_deeplabcut(frames, classes, individuals)))
    if format == "mp4" and not summary.drawn:
        raise ConflictError(f"Job '{job.id}' has no drawn video. Send the video again with `draw`.")
    # Written whole before the reply starts, so that a failure is an error and not half a file.
    with ExitStack() as on_failure:
        folder = on_failure.enter_context(tempfile.TemporaryDirectory())
        path = Path(folder, f"tracks.{format}")
        if format == "h5":
            tracking.write_deeplabcut_h5(path, frames, classes, summary.tracks)
        elif format == "slp":
            video = store.open_source(database, job)
            shape = job.request["video_frames"], video.height, video.width
            tracking.write_slp(path, frames, classes, summary.tracks, summary.video, shape)
        else:
            with database.read() as connection:
                firsts = store.list_pieces(connection, job.id, "drawn")
            starts = (found.time_s or 0 for number, found in frames if number in firsts)
            join_videos(
                zip(store.read_pieces(database, job.id, "drawn"), starts, strict=True), path
            )
        return _stream(path, on_failure.pop_all())


def stretch_at(
    database: Database, job: Row, summary: TrackSummary, time_s: float
) -> dict[str, Any]:
    """A `Stretch`, as JSON."""
    frames, next_s = store.read_stretch_at(database, job.id, time_s)
    return {"frames": list(_as_json(tracking.with_names(frames, summary.tracks))), "next_s": next_s}


def _as_json(frames: Iterable[tuple[int, Detections]]) -> Iterator[dict[str, Any]]:
    return ({"frame": number, **outputs.to_json(found)} for number, found in frames)


def _stream(path: Path, afterwards: ExitStack) -> Iterator[bytes]:
    with afterwards, path.open("rb") as file:
        yield from iter(lambda: file.read(MIB), b"")
