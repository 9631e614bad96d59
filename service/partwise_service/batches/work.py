"""Runs one chunk of a batch, in a worker's child process."""

from dataclasses import replace
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from partwise.data.images import open_picture
from partwise.errors import ImageError, LimitError
from partwise.evaluation.metrics import DatasetEvaluation, evaluate
from partwise.evaluation.pairing import in_model_terms
from partwise.geometry.plane import PlaneCalibration
from partwise.model import Model
from partwise.video import in_order
from partwise_service.batches.results import finished_photos
from partwise_service.blobs import read_blob
from partwise_service.database import Database, Row
from partwise_service.datasets.labels import to_classes, to_photo
from partwise_service.errors import DamagedDataError, explain
from partwise_service.jobs import store as jobs
from partwise_service.jobs.tables import job_photos

_PLANE = TypeAdapter[PlaneCalibration | None](PlaneCalibration | None)


def run_chunk(database: Database, job: Row, model: Model, start: int, stop: int) -> None:
    """Do the photos in the range that are not yet done. Whoever does the last ends the job."""
    query = jobs.select_photos(job.id).where(
        job_photos.c.position.between(start, stop - 1), ~job_photos.c.done
    )
    with database.read() as connection:
        rows = connection.execute(query).all()
    found = in_order(partial(_detect, database, job, model), rows)
    outcomes = [{"at": row.position, **each} for row, each in zip(rows, found, strict=True)]
    own = job_photos.c.job_id == job.id
    with database.write() as connection:
        if outcomes:
            update = job_photos.update().where(own, job_photos.c.position == sa.bindparam("at"))
            connection.execute(update.values(done=True), outcomes)
        counts = sa.select(sa.func.count(), sa.func.count(job_photos.c.error))
        done, failed = connection.execute(counts.where(own, job_photos.c.done)).one()
        progress = min(done / job.photos, 0.99)
        jobs.update_job(
            connection, job.id, stage="detecting", progress=progress, failed_photos=failed
        )
    if done == job.photos:
        evaluation = _evaluate(database, job, model) if job.kind == "evaluate" else None
        with database.write() as connection:
            jobs.end_job(connection, job.id, "succeeded", evaluation=evaluation)


def _detect(database: Database, job: Row, model: Model, row: Row) -> dict[str, Any]:
    evaluating = job.kind == "evaluate"
    try:
        found = model.detect(
            open_picture(read_blob(database, row.sha256), name=row.name),
            min_confidence=0 if evaluating else job.request["threshold"],  # AP needs them all
            object_size=job.request["object_size"],
            camera_matrix=job.request["camera_matrix"],
            region=job.request.get("region"),
            calibration=_PLANE.validate_python(job.request.get("plane")),
        )
    except (ImageError, LimitError, DamagedDataError, MemoryError) as error:
        return {"result": None, "error": str(explain(error))}
    if evaluating:
        scored = {cls["name"] for cls in job.request["classes"]}
        objects = tuple(each for each in found.objects if each.class_name in scored)
        found = replace(found, objects=objects, groups=(), parts=())
    return {"result": found, "error": None}


def _evaluate(database: Database, job: Row, model: Model) -> DatasetEvaluation:
    classes = to_classes(job.request["classes"])
    paired = {}
    for cls, stored in zip(classes, job.request["classes"], strict=True):
        name = stored.get("labelled_as", cls.name)
        paired[name] = replace(cls, name=name), cls
    labelled = [cls for cls, _ in paired.values()]
    pairs = (
        (model.as_judged(in_model_terms(to_photo(database, labelled, row), paired)), found)
        for row, found in finished_photos(database, job.id)
        if found is not None
    )
    scores = evaluate(pairs, classes, job.request["threshold"])
    query = jobs.select_photos(job.id).with_only_columns(job_photos.c.name, job_photos.c.sha256)
    with database.read() as connection:
        seen = model.seen_photos(connection.execute(query))
    return DatasetEvaluation(**vars(scores), seen_photos=seen)
