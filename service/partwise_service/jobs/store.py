"""Reads and writes jobs. A job that has ended never changes again."""

import uuid
from typing import Any

import sqlalchemy as sa

from partwise.errors import PartwiseError
from partwise_service.database import Row, Select, now
from partwise_service.datasets.tables import datasets, photo_columns
from partwise_service.errors import ConflictError, NotFoundError
from partwise_service.jobs.schemas import JobKind, Status
from partwise_service.jobs.tables import job_photos, jobs, workers
from partwise_service.videos.tables import job_files

UNFINISHED = jobs.c.status.in_(("queued", "running"))


def create_job(connection: sa.Connection, kind: JobKind, chosen: Select, **fields: Any) -> Row:
    """Add a job with its own copy of the rows of the `chosen` photos. The caller queues it."""
    job_id, source = uuid.uuid4().hex, chosen.order_by(None).subquery()
    count = connection.scalar(sa.select(sa.func.count()).select_from(source))
    connection.execute(jobs.insert().values(id=job_id, kind=kind, photos=count, **fields))
    names = [column.name for column in photo_columns()]
    position = sa.func.row_number().over(order_by=source.c.id) - 1
    copies = sa.select(sa.literal(job_id), position, *source.c[*names])
    connection.execute(job_photos.insert().from_select(["job_id", "position", *names], copies))
    return get_job(connection, job_id)


def get_job(connection: sa.Connection, job_id: str) -> Row:
    if row := connection.execute(jobs.select().where(jobs.c.id == job_id)).first():
        return row
    raise NotFoundError(f"There is no job '{job_id}'. GET /v1/jobs lists the jobs.")


def select_jobs(**wanted: str | None) -> Select:
    """Newest first, where each column that is given a value has it.

    A dataset's jobs don't include those of a deleted one whose name it has taken.
    """
    columns = [column for column in jobs.c if column.name not in ("request", "evaluation")]
    video = sa.case((jobs.c.kind == "track", jobs.c.request["video"].as_string())).label("video")
    query = sa.select(*columns, video).order_by(jobs.c.created_at.desc(), jobs.c.id)
    if wanted.get("dataset"):
        successor = (datasets.c.name == jobs.c.dataset) & (
            datasets.c.created_at > jobs.c.created_at
        )
        query = query.where(~sa.exists().where(successor))
    return query.filter_by(**{name: value for name, value in wanted.items() if value is not None})


def select_photos(job_id: str) -> Select:
    return job_photos.select().where(job_photos.c.job_id == job_id).order_by(job_photos.c.position)


def is_unfinished(connection: sa.Connection, job_id: str) -> bool:
    return bool(connection.scalar(sa.select(jobs.c.id).where(jobs.c.id == job_id, UNFINISHED)))


def update_job(connection: sa.Connection, job_id: str, **fields: Any) -> bool:
    """Change a job unless it has ended, and say whether it was changed."""
    update = jobs.update().where(jobs.c.id == job_id, UNFINISHED).values(**fields)
    return connection.execute(update).rowcount > 0


def start_job(connection: sa.Connection, job_id: str) -> Row | None:
    """Mark a job as running, and return it. None, if it has ended or was deleted."""
    stage = sa.case((jobs.c.status == "queued", "starting"), else_=jobs.c.stage)
    started_at = sa.func.coalesce(jobs.c.started_at, sa.literal(now(), jobs.c.started_at.type))
    if update_job(connection, job_id, status="running", stage=stage, started_at=started_at):
        return get_job(connection, job_id)
    return None


def end_job(connection: sa.Connection, job_id: str, status: Status, **fields: Any) -> None:
    """End a job, unless it has ended, and let go of the photos and the bundle that it held."""
    fields |= {"progress": 1} if status == "succeeded" else {}
    ending = {"status": status, "stage": status, "finished_at": now(), "bundle_sha256": None}
    if update_job(connection, job_id, **ending, **fields):
        own = job_photos.c.job_id == job_id
        connection.execute(job_photos.delete().where(own, ~job_photos.c.done))
        connection.execute(job_photos.update().where(own).values(sha256=None, labels=None))
        if status != "succeeded":  # nothing can be asked of its video any more
            connection.execute(job_files.delete().where(job_files.c.job_id == job_id))


def fail_job(connection: sa.Connection, job_id: str, error: PartwiseError) -> None:
    end_job(connection, job_id, "failed", error=str(error), error_code=error.code)


def cancel_job(connection: sa.Connection, job_id: str) -> None:
    """Its worker notices within a second, and ends the child process."""
    if (status := get_job(connection, job_id).status) in ("succeeded", "failed"):
        raise ConflictError(f"Job '{job_id}' has already {status}, so there is nothing to cancel.")
    end_job(connection, job_id, "cancelled")


def cancel_training(connection: sa.Connection, model: str) -> None:
    """So that a model that is deleted doesn't come back a moment later."""
    training = sa.select(jobs.c.id).where(UNFINISHED, jobs.c.kind == "train", jobs.c.model == model)
    for job_id in connection.scalars(training).all():
        end_job(connection, job_id, "cancelled")


def delete_job(connection: sa.Connection, job_id: str) -> None:
    get_job(connection, job_id)
    connection.execute(jobs.delete().where(jobs.c.id == job_id))


def count_jobs(connection: sa.Connection) -> dict[str, int]:
    counts = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
    return dict(connection.execute(counts).all())


def count_workers(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(workers)).scalar_one()
