"""The assist job: trains a dataset's scratch model, then has it look at the unlabelled photos."""

import random
from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean

import sqlalchemy as sa
from pydantic_core import to_json

from partwise.errors import BundleError, ImageError, LimitError, TooFewExamplesError
from partwise.model import Model, load_model
from partwise.training import train
from partwise_service.assist import judging, store
from partwise_service.assist.schemas import Assist
from partwise_service.blobs import Blob, read_blob, store_blobs
from partwise_service.database import Database, Row, Select
from partwise_service.datasets.labels import Stored, to_dataset
from partwise_service.datasets.store import get_dataset, select_photos
from partwise_service.datasets.tables import datasets, photos
from partwise_service.errors import NotFoundError
from partwise_service.jobs import store as jobs
from partwise_service.jobs.queue import JobQueue
from partwise_service.jobs.tables import jobs as job_rows
from partwise_service.sweep import sweep

_TURN_PHOTOS = 16  # between two looks at whether to go on
_LEAST_RANKED, _MOST_RANKED = 48, 2000  # by one job
_TRAINING_SHARE = 0.8  # of the job's progress
_NEARLY_TRAINED = 0.8  # of a training's progress; from here on it finishes, and gives no way


class _GaveWayError(Exception):
    """A training that somebody asked for is waiting, or the classes have changed."""


def request_assist(queue: JobQueue, dataset_name: str) -> Assist:
    """Queue a job, unless one is under way or there is nothing new to learn or look at."""
    with queue.database.read() as connection:
        dataset = get_dataset(connection, dataset_name)
        if not _needs_job(state := store.describe(connection, dataset)):
            return state
        rows = connection.execute(_select_training(dataset.id)).all()
    _learnable_classes(dataset.classes, rows)
    with queue.submitting() as connection:
        dataset = get_dataset(connection, dataset_name)
        if _needs_job(store.describe(connection, dataset)):  # another replica may have been first
            request = {
                "dataset_id": dataset.id,
                "revision": dataset.revision,
                "classes": dataset.classes,
                "classes_revision": dataset.classes_revision,
            }
            chosen = _select_training(dataset.id)
            job = jobs.create_job(
                connection, "assist", chosen, model="", dataset=dataset_name, request=request
            )
            store.replace_job(connection, dataset, job.id)
            queue.enqueue(connection, job)
        return store.describe(connection, dataset)


def run_assist(database: Database, job: Row) -> None:
    """Train the scratch model, unless its labels are unchanged, then rank the unlabelled photos.

    Every write checks that the job is unfinished, so one that was replaced changes nothing.
    """
    with database.read() as connection:
        rows = connection.execute(jobs.select_photos(job.id)).all()
        assistant = store.get_assistant(connection, job.request["dataset_id"])
        least_sure = connection.scalars(
            store.select_queue(job.request["dataset_id"]).limit(_TURN_PHOTOS)
        ).all()
    training_set = [job.request["classes_revision"], [(row.sha256, row.labels) for row in rows]]
    labels_sha256 = Blob.of(to_json(training_set)).sha256
    model = None
    if assistant and assistant.labels_sha256 == labels_sha256:
        with suppress(BundleError):  # another release's is simply trained again
            model = load_model(read_blob(database, assistant.sha256))
    if model is None:
        try:
            model = _train(database, job, rows)
        except _GaveWayError:
            with database.write() as connection:
                return jobs.end_job(connection, job.id, "cancelled")
        _publish(database, job, rows, model, labels_sha256)
    _rank(database, job, model, set(least_sure), fmean(bool(row.labels) for row in rows))
    with database.write() as connection:
        jobs.end_job(connection, job.id, "succeeded")
    sweep(database)  # the model before this one


def _needs_job(state: Assist) -> bool:
    return not state.up_to_date and (state.job is None or state.job.finished_at is not None)


def _select_training(dataset_id: int) -> Select:
    return select_photos(dataset_id, labelled=True).where(photos.c.split != "test")


def _learnable_classes(classes: Sequence[Stored], rows: Sequence[Row]) -> list[Stored]:
    """The classes that have a label so far. Proposals need no 3-D pose."""
    shown = {each["class"] for row in rows for each in row.labels if not each["ignored"]}
    learnable = [cls | {"parts_xyz_mm": None} for cls in classes if cls["name"] in shown]
    if not learnable:
        raise TooFewExamplesError("Proposals start once an object is labelled.")
    return learnable


def _train(database: Database, job: Row, rows: Sequence[Row]) -> Model:
    def record(stage: str, share: float) -> None:
        with database.write() as connection:
            if share < _NEARLY_TRAINED and _is_queued(connection, job_rows.c.kind == "train"):
                raise _GaveWayError
            if not _is_still_at(connection, job, "classes_revision"):
                raise _GaveWayError
            jobs.update_job(connection, job.id, stage=stage, progress=_TRAINING_SHARE * share)

    classes = _learnable_classes(job.request["classes"], rows)
    return train(to_dataset(database, classes, rows), progress=record)


def _publish(
    database: Database, job: Row, rows: Sequence[Row], model: Model, labels_sha256: str
) -> None:
    dataset_id, bundle = job.request["dataset_id"], Blob.of(model.to_bytes())
    issues = dict(judging.label_issues(model.report.held_out))
    trained_labels = {row.name: row.labels for row in rows}
    with database.write() as connection:
        if not jobs.update_job(connection, job.id, stage="ranking", progress=_TRAINING_SHARE):
            return
        query = select_photos(dataset_id).where(photos.c.name.in_(issues))
        unchanged = {
            r.name: r for r in connection.execute(query) if r.labels == trained_labels[r.name]
        }
        store_blobs(connection, bundle)
        store.forget_uncertainties(connection, dataset_id)
        store.update_assistant(
            connection,
            dataset_id,
            sha256=bundle.sha256,
            labels_sha256=labels_sha256,
            classes_revision=job.request["classes_revision"],
            trained_photos=len(rows),
            suspects=[
                {"photo_id": photo.id, "revision": photo.revision, "doubt": issue}
                for name, issue in issues.items()
                if (photo := unchanged.get(name))
            ],
        )


def _rank(
    database: Database, job: Row, model: Model, first: set[int], share_with_objects: float
) -> None:
    """Store the uncertainty of unlabelled photos: those in `first`, then others at random.

    It stops early once the dataset changes or another job waits.
    """
    dataset_id = job.request["dataset_id"]
    with database.read() as connection:
        queue = connection.execute(store.select_queue(dataset_id))
        rows = [row for row in queue if row.uncertainty is None]
    random.Random(job.request["revision"]).shuffle(rows)
    rows = sorted(rows, key=lambda row: row.id not in first)[:_MOST_RANKED]
    for start in range(0, len(rows), _TURN_PHOTOS):
        by_photo = {}
        for row in rows[start : start + _TURN_PHOTOS]:
            with suppress(ImageError, LimitError, NotFoundError):
                content = read_blob(database, row.sha256)
                found = model.detect(content, min_confidence=judging.LEAST_CONFIDENCE)
                by_photo[row.id] = judging.uncertainty(model, found, share_with_objects)
        progress = _TRAINING_SHARE + (1 - _TRAINING_SHARE) * start / len(rows)
        with database.write() as connection:
            if not jobs.update_job(connection, job.id, stage="ranking", progress=progress):
                return
            store.record_uncertainties(connection, by_photo)
            if start + _TURN_PHOTOS >= _LEAST_RANKED and _has_better_work(connection, job):
                return


def _has_better_work(connection: sa.Connection, job: Row) -> bool:
    return not _is_still_at(connection, job, "revision") or _is_queued(connection)


def _is_still_at(connection: sa.Connection, job: Row, revision: str) -> bool:
    """Whether the dataset exists, and its column `revision` is as when the job was queued."""
    same = {"id": job.request["dataset_id"], revision: job.request[revision]}
    return connection.scalar(sa.select(datasets.c.name).filter_by(**same)) is not None


def _is_queued(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> bool:
    queued = sa.exists().where(job_rows.c.status == "queued", *conditions)
    return bool(connection.scalar(sa.select(queued)))
