import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Form, Response
from fastapi.responses import StreamingResponse

from partwise import data
from partwise.data import Dataset, ExportFormat
from partwise.limits import MIB
from partwise_service.access import ZIP_UPLOAD, Policy
from partwise_service.context import FREES_SPACE, ServiceDep
from partwise_service.datasets import store
from partwise_service.datasets.classes import edit_classes
from partwise_service.datasets.joined import repack_as_zip
from partwise_service.datasets.labels import to_dataset
from partwise_service.datasets.schemas import ClassesEdit, DatasetSchema, DatasetUpload
from partwise_service.datasets.staging import store_dataset
from partwise_service.memory import release_memory
from partwise_service.problems import documented
from partwise_service.schemas import (
    EACH_FIELD_ONCE,
    Name,
    Page,
    PagingQuery,
    attachment,
    file_reply,
)

router = APIRouter(prefix="/v1/datasets", tags=["datasets"], responses=documented(404))


@router.post("", status_code=201, responses=documented(409, 507), dependencies=EACH_FIELD_ONCE)
@ZIP_UPLOAD
def create_dataset(
    service: ServiceDep,
    form: Annotated[DatasetUpload, Form(media_type="multipart/form-data")],
    afterwards: BackgroundTasks,
) -> DatasetSchema:
    """Store a dataset, whole or not at all. The labels' format is recognised from their content."""
    with service.database.read() as connection:
        store.check_name_is_free(connection, form.name)
    dataset = Dataset((), ())
    if form.file:
        if form.listing:
            repack_as_zip(form.file, form.listing)
        dataset = data.load_dataset(
            form.file.file, coordinates=form.coordinates, folders_as_classes=form.folders_as_classes
        )
    afterwards.add_task(release_memory)
    return DatasetSchema.model_validate(store_dataset(service.database, form.name, dataset))


@router.get("")
def list_datasets(service: ServiceDep, paging: PagingQuery) -> Page[DatasetSchema]:
    """By name."""
    with service.database.read() as connection:
        return paging.fetch(connection, store.select_datasets(), DatasetSchema.model_validate)


@router.get("/{name}")
def get_dataset(service: ServiceDep, name: Name) -> DatasetSchema:
    """A dataset's counts and classes."""
    with service.database.read() as connection:
        return DatasetSchema.model_validate(store.get_dataset(connection, name))


@router.delete("/{name}", status_code=204, dependencies=FREES_SPACE)
def delete_dataset(service: ServiceDep, name: Name) -> None:
    """Delete a dataset and its photos. Its models stay, and jobs that use it finish."""
    with service.database.write() as connection:
        store.discard_dataset(connection, store.get_dataset(connection, name).id)


@router.put("/{name}/classes", responses=documented(409))
def set_classes(service: ServiceDep, name: Name, change: ClassesEdit) -> DatasetSchema:
    """Add, rename, reorder or remove classes and parts. No label is lost unless you allow it."""
    with service.database.write() as connection:
        edit_classes(connection, store.get_dataset(connection, name), change)
        return DatasetSchema.model_validate(store.get_dataset(connection, name))


@router.get("/{name}/export", response_class=Response, responses=file_reply("application/zip"))
@Policy(lane="export")
def export_dataset(service: ServiceDep, name: Name, format: ExportFormat = "coco") -> Response:
    """A zip of the photos and their labels, which other tools and this service can read.

    What the format can't hold is listed, as JSON, in the header `Partwise-Warnings`.
    """
    with service.database.read() as connection:
        row = store.get_dataset(connection, name)
        rows = connection.execute(store.select_photos(row.id))
        dataset = to_dataset(service.database, row.classes, rows, row.camera_matrix)
    # Written whole before the reply starts, so that a failure is an error and not half a zip.
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        warnings = data.export_dataset(dataset, format, file)
        on_failure.pop_all()

    def pieces() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(lambda: file.read(MIB), b"")

    headers = attachment(f"{name}-{format}.zip")
    if warnings:
        headers["Partwise-Warnings"] = json.dumps(warnings)
    return StreamingResponse(pieces(), headers=headers, media_type="application/zip")
