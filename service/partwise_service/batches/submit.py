"""Checks and queues the jobs that run a model over a dataset or a zip."""

from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, Literal

import sqlalchemy as sa

from partwise.data.dataset import Photo, category_ids
from partwise.data.files import File, list_zip
from partwise.errors import ArchiveError, LabelError, LimitError, OptionError, PartwiseError
from partwise.evaluation.pairing import pair_classes
from partwise.limits import MAX_IMAGE_BYTES, MAX_PHOTOS
from partwise.model import size_range
from partwise.recognisers.framework.regions import check_region
from partwise_service.batches.schemas import BatchRequest, RunOptions
from partwise_service.calibrations.store import get_calibration
from partwise_service.database import Row, Select
from partwise_service.datasets.labels import Stored, to_classes
from partwise_service.datasets.staging import keep_staged, staged
from partwise_service.datasets.store import discard_dataset, get_dataset, select_photos
from partwise_service.errors import BadRequestError
from partwise_service.jobs import store as jobs
from partwise_service.jobs.queue import JobQueue
from partwise_service.jobs.tables import job_photos
from partwise_service.models.store import get_version

BatchKind = Literal["detect", "evaluate"]


def submit_dataset(queue: JobQueue, kind: BatchKind, name: str, request: BatchRequest) -> Row:
    if kind == "evaluate" and request.region is not None:
        raise OptionError("An evaluation scores whole photos, and takes no region.")
    with queue.submitting() as connection:
        version = _checked_version(connection, name, request)
        dataset = get_dataset(connection, request.dataset)
        labelled, split = None, request.split
        if kind == "evaluate":
            tests = select_photos(dataset.id, labelled=True, split="test")
            has_tests = connection.scalar(sa.select(tests.exists()))
            labelled, split = True, split or ("test" if has_tests else None)
        chosen = select_photos(dataset.id, labelled=labelled, split=split)
        job = _create(connection, kind, chosen, version, request, dataset)
        if not job.photos:
            what = "labelled photos" if labelled else "photos"
            where = f" in its '{split}' split" if split else ""
            raise BadRequestError(f"Dataset '{dataset.name}' has no {what}{where}. Add some.")
        queue.enqueue(connection, job)
    return job


def submit_zip(queue: JobQueue, name: str, archive: BinaryIO, options: RunOptions) -> Row:
    """Queue a batch on a zip's photos. None is decoded yet: the results report a broken one."""
    with queue.database.read() as connection:
        _checked_version(connection, name, options)
        queue.check_room(connection)
    files = [file for file in list_zip(archive).values() if file.is_photo]
    if not files:
        raise ArchiveError("The zip holds no photos. Zip JPEG, PNG or other image files.")
    if len(files) > MAX_PHOTOS:
        raise LimitError(f"The zip holds {len(files):,} photos; the limit is {MAX_PHOTOS:,}.")
    unreadable: dict[int, str] = {}
    unpacked = _unpack(files, unreadable)
    with staged(queue.database, unpacked) as dataset_id, queue.submitting() as connection:
        keep_staged(connection, dataset_id)
        version = _checked_version(connection, name, options)
        job = _create(connection, "detect", select_photos(dataset_id), version, options, None)
        for position, error in unreadable.items():
            photo = (job_photos.c.job_id == job.id) & (job_photos.c.position == position)
            connection.execute(job_photos.update().where(photo).values(done=True, error=error))
        discard_dataset(connection, dataset_id)
        queue.enqueue(connection, job)
    return job


def _unpack(files: list[File], unreadable: dict[int, str]) -> Iterator[Photo]:
    for position, file in enumerate(files):
        try:
            file.check_size(MAX_IMAGE_BYTES)
            content = file.read()
        except PartwiseError as error:
            content, unreadable[position] = b"", str(error)
        yield Photo(file.name, 0, 0, partial(bytes, content), labelled=False)


def _checked_version(connection: sa.Connection, name: str, options: RunOptions) -> Row:
    if options.object_size is not None:
        size_range(options.object_size)
    version = get_version(connection, name, options.version)
    if options.calibration:
        get_calibration(connection, options.calibration)
    if options.region is not None:
        check_region(options.region)
        if version.options["kind"] == "categoriser":
            raise OptionError("A categoriser names whole photos, and takes no region.")
    return version


def _scored_classes(version: Row, dataset: Row) -> list[Stored]:
    """The model's classes that the dataset can score, each with the name that it has there."""
    model_classes = to_classes(version.classes)
    ids = category_ids(model_classes)  # or those that remain would be numbered anew
    stored, scored = {cls["name"]: cls for cls in version.classes}, []
    for labelled, cls in pair_classes(to_classes(dataset.classes), model_classes).values():
        if labelled.parts and cls.parts and set(labelled.parts).isdisjoint(cls.parts):
            raise LabelError(
                f"The model's '{cls.name}' has the parts {', '.join(cls.parts)}, and the "
                f"dataset's has {', '.join(labelled.parts)}. Give them the same names."
            )
        scored.append(
            stored[cls.name] | {"category_id": ids[cls.name], "labelled_as": labelled.name}
        )
    return scored


def _create(
    connection: sa.Connection,
    kind: BatchKind,
    chosen: Select,
    version: Row,
    options: RunOptions,
    dataset: Row | None,
) -> Row:
    classes = (
        _scored_classes(version, dataset) if dataset and kind == "evaluate" else version.classes
    )
    threshold = version.threshold if options.min_confidence is None else options.min_confidence
    return jobs.create_job(
        connection,
        kind,
        chosen,
        model=version.model,
        version=version.version,
        dataset=dataset and dataset.name,
        bundle_sha256=version.sha256,
        request={
            "classes": classes,
            "threshold": threshold,
            "object_size": options.object_size,
            "camera_matrix": dataset and dataset.camera_matrix,
            "region": options.region,
            "plane": options.calibration and get_calibration(connection, options.calibration).plane,
        },
    )
