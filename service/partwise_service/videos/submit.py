"""Checks and stores an uploaded video, and queues the job that follows objects through it."""

from collections.abc import Iterator
from functools import partial
from typing import IO

import sqlalchemy as sa

from partwise.data.dataset import Photo
from partwise.errors import OptionError
from partwise.model import size_range
from partwise_service.database import Row
from partwise_service.datasets.staging import keep_staged, staged
from partwise_service.datasets.store import discard_dataset, select_photos
from partwise_service.datasets.tables import photos
from partwise_service.detection.queries import parse_numbers
from partwise_service.jobs import store as jobs
from partwise_service.jobs.queue import JobQueue
from partwise_service.models.store import get_version
from partwise_service.videos.schemas import TrackQuery
from partwise_service.videos.store import PIECE_BYTES, open_upload
from partwise_service.videos.tables import job_files


def submit_video(
    queue: JobQueue, name: str, file: IO[bytes], file_name: str, query: TrackQuery
) -> Row:
    sizes = parse_numbers("object_size", query.object_size)
    request = query.model_dump() | {"object_size": sizes and size_range(sizes), "video": file_name}
    with queue.database.read() as connection:
        _checked_version(connection, name, query)
        queue.check_room(connection)
    total = open_upload(file, file_name).count_frames()
    if query.start >= (stop := min(query.stop or total, total)):
        raise OptionError(f"'{file_name}' has {total:,} frames, and none from `start` to `stop`.")
    request |= {"stop": stop, "video_frames": total, "bytes": file.seek(0, 2)}
    # The pieces are staged as photos are, so that an upload that is cut off leaves nothing behind.
    with staged(queue.database, _pieces(file)) as staging, queue.submitting() as connection:
        keep_staged(connection, staging)
        version = _checked_version(connection, name, query)
        job = jobs.create_job(
            connection,
            "track",
            select_photos(staging).where(sa.false()),
            model=version.model,
            version=version.version,
            bundle_sha256=version.sha256,
            request=request | {"classes": version.classes},
        )
        position = sa.func.row_number().over(order_by=photos.c.id) - 1
        rows = sa.select(sa.literal(job.id), sa.literal("source"), position, photos.c.sha256)
        rows = rows.where(photos.c.dataset_id == staging)
        connection.execute(job_files.insert().from_select(job_files.c.keys(), rows))
        discard_dataset(connection, staging)
        queue.enqueue(connection, job)
    return job


def _checked_version(connection: sa.Connection, name: str, query: TrackQuery) -> Row:
    version = get_version(connection, name, query.version)
    if version.options["kind"] == "categoriser":
        raise OptionError(f"Model '{name}' names whole photos, so it has no objects to follow.")
    return version


def _pieces(file: IO[bytes]) -> Iterator[Photo]:
    file.seek(0)
    while piece := file.read(PIECE_BYTES):
        yield Photo("piece", 0, 0, partial(bytes, piece), labelled=False)
