"""Reads and writes the scratch models, the queue of photos to label, and the reviews."""

from typing import Any

import sqlalchemy as sa

from partwise_service.assist.schemas import Assist, Review, ScratchModel
from partwise_service.assist.tables import assistants, proposals, uncertainties
from partwise_service.database import Row, Select
from partwise_service.datasets.labels import Stored
from partwise_service.datasets.store import get_photo, select_photos
from partwise_service.datasets.tables import photos
from partwise_service.errors import NotFoundError
from partwise_service.jobs.schemas import JobSummary
from partwise_service.jobs.store import select_jobs
from partwise_service.jobs.tables import jobs


def get_assistant(connection: sa.Connection, dataset_id: int) -> Row | None:
    query = assistants.select().where(assistants.c.dataset_id == dataset_id)
    return connection.execute(query).first()


def update_assistant(connection: sa.Connection, dataset_id: int, **fields: Any) -> None:
    update = assistants.update().where(assistants.c.dataset_id == dataset_id)
    connection.execute(update.values(**fields))


def describe(connection: sa.Connection, dataset: Row) -> Assist:
    waiting = _select_proposals(dataset).where(photos.c.labels.is_(None))
    tracked = list(connection.scalars(waiting.with_only_columns(proposals.c.photo_id)))
    if (assistant := get_assistant(connection, dataset.id)) is None:
        return Assist(model=None, job=None, up_to_date=False, tracked_photos=tracked)
    row = connection.execute(select_jobs(id=assistant.job)).first()
    job = JobSummary.model_validate(row) if row else None
    # Parts may have traded names, so a model of other classes would propose wrong labels.
    fits = assistant.classes_revision == dataset.classes_revision
    done = job is not None and job.status == "succeeded"
    return Assist(
        model=ScratchModel.model_validate(assistant) if fits else None,
        job=job,
        up_to_date=done and assistant.job_revision == dataset.revision,
        tracked_photos=tracked,
    )


def add_proposal(
    connection: sa.Connection,
    dataset: Row,
    photo_id: int,
    labels: list[Stored],
    confidences: list[float],
) -> None:
    fields = {"classes_revision": dataset.classes_revision, "confidences": confidences}
    connection.execute(proposals.insert().values(photo_id=photo_id, labels=labels, **fields))


def get_proposal(connection: sa.Connection, dataset: Row, photo_id: int) -> Row | None:
    """What a video's tracking found in a photo, unless the classes have changed since."""
    return connection.execute(_select_proposals(dataset).where(photos.c.id == photo_id)).first()


def _select_proposals(dataset: Row) -> Select:
    current = proposals.c.classes_revision == dataset.classes_revision
    return proposals.select().join(photos).where(photos.c.dataset_id == dataset.id, current)


def get_scratch_model(connection: sa.Connection, dataset: Row) -> ScratchModel:
    if model := describe(connection, dataset).model:
        return model
    raise NotFoundError(
        f"Dataset '{dataset.name}' has no scratch model of its present classes. "
        f"POST /v1/datasets/{dataset.name}/assist trains one."
    )


def replace_job(connection: sa.Connection, dataset: Row, job_id: str) -> None:
    """Record a new assist job and delete the last, so that labelling doesn't flood the jobs."""
    fields = {"job": job_id, "job_revision": dataset.revision}
    if assistant := get_assistant(connection, dataset.id):
        connection.execute(jobs.delete().where(jobs.c.id == assistant.job))
        update_assistant(connection, dataset.id, **fields)
    else:
        connection.execute(assistants.insert().values(dataset_id=dataset.id, **fields))


def delete_assistant(connection: sa.Connection, dataset_id: int) -> None:
    if assistant := get_assistant(connection, dataset_id):
        connection.execute(jobs.delete().where(jobs.c.id == assistant.job))
        connection.execute(assistants.delete().where(assistants.c.dataset_id == dataset_id))
        forget_uncertainties(connection, dataset_id)


def select_queue(dataset_id: int) -> Select:
    """The unlabelled photos, the most uncertain first, and last those not yet looked at."""
    return (
        sa.select(photos.c.id, photos.c.name, photos.c.sha256, uncertainties.c.uncertainty)
        .outerjoin(uncertainties)
        .where(photos.c.dataset_id == dataset_id, photos.c.labels.is_(None))
        .order_by(uncertainties.c.uncertainty.desc().nulls_last(), photos.c.id)
    )


def record_uncertainties(connection: sa.Connection, by_photo: dict[int, float]) -> None:
    """Store `{photo id: uncertainty}`, except for photos that were deleted meanwhile."""
    connection.execute(uncertainties.delete().where(uncertainties.c.photo_id.in_(by_photo)))
    left = connection.scalars(sa.select(photos.c.id).where(photos.c.id.in_(by_photo))).all()
    if rows := [{"photo_id": each, "uncertainty": by_photo[each]} for each in left]:
        connection.execute(uncertainties.insert(), rows)


def forget_uncertainties(connection: sa.Connection, dataset_id: int) -> None:
    own = sa.select(photos.c.id).where(photos.c.dataset_id == dataset_id)
    connection.execute(uncertainties.delete().where(uncertainties.c.photo_id.in_(own)))


def list_reviews(connection: sa.Connection, dataset: Row) -> list[Review]:
    """The photos with suspect labels that have been neither changed nor confirmed since."""
    if (assistant := get_assistant(connection, dataset.id)) is None:
        return []
    wanted = photos.c.id.in_([suspect["photo_id"] for suspect in assistant.suspects])
    rows = {row.id: row for row in connection.execute(select_photos(dataset.id).where(wanted))}
    return [
        Review.model_validate({**suspect["doubt"], "photo": photo})
        for suspect in assistant.suspects
        if (photo := rows.get(suspect["photo_id"]))
        and photo.revision == suspect["revision"] != assistant.confirmed.get(str(photo.id))
    ]


def confirm_labels(connection: sa.Connection, dataset: Row, photo_id: int) -> None:
    photo = get_photo(connection, dataset, photo_id)
    if assistant := get_assistant(connection, dataset.id):
        confirmed = assistant.confirmed | {str(photo.id): photo.revision}
        update_assistant(connection, dataset.id, confirmed=confirmed)
