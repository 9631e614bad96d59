"""The training job: checked and queued by the API, then run by a worker's child process."""

import time
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from partwise.errors import BundleError
from partwise.model import Model, load_model
from partwise.options import TrainOptions
from partwise.recognisers.base import Progress
from partwise.training import check_trainable, train
from partwise_service.blobs import Blob, read_blob
from partwise_service.database import Database, Row
from partwise_service.datasets.labels import to_dataset
from partwise_service.datasets.store import get_dataset, select_photos
from partwise_service.datasets.tables import photos
from partwise_service.errors import DamagedDataError, NotFoundError
from partwise_service.jobs import store as jobs
from partwise_service.jobs.queue import JobQueue
from partwise_service.models.schemas import TrainingLabels
from partwise_service.models.store import NewVersion, add_version, get_model

_PROGRESS_S = 0.25


def request_training(queue: JobQueue, name: str, dataset_name: str, options: TrainOptions) -> Row:
    """Queue a job on the labels as they are now, or raise with all that they lack."""
    with queue.database.read() as connection:
        dataset = get_dataset(connection, dataset_name)
        rows = connection.execute(select_photos(dataset.id)).all()
    check_trainable(to_dataset(queue.database, dataset.classes, rows), options)
    with queue.submitting() as connection:
        dataset = get_dataset(connection, dataset_name)
        job = jobs.create_job(
            connection,
            "train",
            select_photos(dataset.id, labelled=True).where(photos.c.split != "test"),
            model=name,
            dataset=dataset_name,
            request={
                "options": options,
                "classes": dataset.classes,
                "camera_matrix": dataset.camera_matrix,
            },
        )
        queue.enqueue(connection, job)
    return job


def run_training(database: Database, job: Row) -> None:
    """Train, then publish the version and end the job in one transaction."""
    with database.read() as connection:
        rows = connection.execute(jobs.select_photos(job.id)).all()
    classes = job.request["classes"]
    dataset = to_dataset(database, classes, rows, job.request["camera_matrix"])
    options = TrainOptions(**job.request["options"]).in_effect()
    previous = _served_model(database, job.model)
    model = train(dataset, progress=_recorder(database, job.id), previous=previous, **options)
    labels = TrainingLabels.model_validate({"classes": classes, "photos": rows})
    new = NewVersion(model, Blob.of(model.to_bytes()), job.id, job.dataset, labels)
    with database.write() as connection:
        if jobs.is_unfinished(connection, job.id):
            version = add_version(connection, job.model, new)
            jobs.end_job(connection, job.id, "succeeded", version=version)


def _served_model(database: Database, name: str) -> Model | None:
    """The version whose poses a robot is using now, if the name has one that opens."""
    with suppress(NotFoundError, BundleError, DamagedDataError):
        with database.read() as connection:
            sha256 = get_model(connection, name).sha256
        return load_model(read_blob(database, sha256))
    return None


def _recorder(database: Database, job_id: str) -> Progress:
    due, last_stage = 0.0, ""

    def record(stage: str, share: float) -> None:
        nonlocal due, last_stage
        if stage != last_stage or time.monotonic() >= due:
            # Progress is not worth a training: carry on while the database is away.
            with suppress(SQLAlchemyError), database.write() as connection:
                jobs.update_job(connection, job_id, stage=stage, progress=min(float(share), 0.99))
            due, last_stage = time.monotonic() + _PROGRESS_S, stage

    return record
