from typing import Annotated

from fastapi import APIRouter, Form, Header, Response
from pydantic import TypeAdapter

from partwise.data.dataset import Photo, Split
from partwise.data.files import safe_path
from partwise.data.images import open_picture
from partwise.limits import MAX_IMAGE_BYTES
from partwise_service.access import Policy
from partwise_service.blobs import Blob, read_blob
from partwise_service.context import FREES_SPACE, Service, ServiceDep
from partwise_service.database import Row
from partwise_service.datasets import store
from partwise_service.datasets.schemas import Labels, PhotoSchema, PhotoUpload, Relabel, SavedPhoto
from partwise_service.previews import MaxSide, shrunk_jpeg
from partwise_service.problems import documented, parsing
from partwise_service.schemas import (
    EACH_FIELD_ONCE,
    Name,
    Number,
    Page,
    PagingQuery,
    attachment,
    file_reply,
)

router = APIRouter(prefix="/v1/datasets/{name}/photos", tags=["photos"], responses=documented(404))

_THUMBNAIL_SIDE = 256
_MAX_FILE_NAME = 250
_LABELS: TypeAdapter[Labels] = TypeAdapter(Labels)
_JPEG_REPLY = file_reply("image/jpeg") | {304: {"description": "Not Modified"}}

CachedTag = Annotated[str | None, Header(alias="If-None-Match", include_in_schema=False)]


@router.get("")
def list_photos(
    service: ServiceDep,
    name: Name,
    paging: PagingQuery,
    labelled: bool | None = None,
    split: Split | None = None,
) -> Page[PhotoSchema]:
    """In the dataset's own order, with their labels."""
    with service.database.read() as connection:
        dataset = store.get_dataset(connection, name)
        query = store.select_photos(dataset.id, labelled=labelled, split=split)
        return paging.fetch(connection, query, PhotoSchema.model_validate)


@router.post("", status_code=201, responses=documented(409, 507), dependencies=EACH_FIELD_ONCE)
@Policy(max_bytes=MAX_IMAGE_BYTES)
def add_photo(
    service: ServiceDep,
    name: Name,
    form: Annotated[PhotoUpload, Form(media_type="multipart/form-data")],
) -> SavedPhoto:
    """Add one photo, under its file's name. A file that the dataset already has is refused."""
    with parsing("labels"):
        given = _LABELS.validate_json(form.labels)
    file_name = safe_path(form.image.filename or "")[-_MAX_FILE_NAME:] or "photo"

    def read() -> tuple[Photo, Blob]:
        blob = Blob.of(form.image.file.read())
        picture = open_picture(blob.content, name=file_name)
        picture.check()
        size = picture.width, picture.height
        return Photo(file_name, *size, lambda: blob.content, split=form.split), blob

    photo, blob = service.decoders.submit(read).result()
    with service.database.write() as connection:
        dataset = store.get_dataset(connection, name)
        store.check_classes_revision(dataset, form.classes_revision)
        return store.add_photo(connection, dataset, photo, blob, given)


@router.get("/{photo_id}")
def get_photo(service: ServiceDep, name: Name, photo_id: Number) -> PhotoSchema:
    """A photo's size, labels and revision."""
    return PhotoSchema.model_validate(_find(service, name, photo_id))


@router.put("/{photo_id}/labels", responses=documented(409))
def relabel_photo(service: ServiceDep, name: Name, photo_id: Number, change: Relabel) -> SavedPhoto:
    """Replace a photo's labels, unless they or the classes have changed since you read them."""
    with service.database.write() as connection:
        return store.relabel_photo(
            connection, store.get_dataset(connection, name), photo_id, change
        )


@router.delete("/{photo_id}", status_code=204, dependencies=FREES_SPACE)
def delete_photo(service: ServiceDep, name: Name, photo_id: Number) -> None:
    """Remove a photo and its labels."""
    with service.database.write() as connection:
        store.delete_photo(connection, store.get_dataset(connection, name), photo_id)


@router.get(
    "/{photo_id}/file", response_class=Response, responses=file_reply("application/octet-stream")
)
def download_photo(service: ServiceDep, name: Name, photo_id: Number) -> Response:
    """The file as it was uploaded."""
    photo = _find(service, name, photo_id)
    headers = attachment(photo.name.rpartition("/")[2])
    content = read_blob(service.database, photo.sha256)
    return Response(content, headers=headers, media_type="application/octet-stream")


@router.get("/{photo_id}/image", response_class=Response, responses=_JPEG_REPLY)
def get_image(
    service: ServiceDep,
    name: Name,
    photo_id: Number,
    max_side: MaxSide = 2048,
    cached_tag: CachedTag = None,
) -> Response:
    """The photo as the models see it, as a JPEG: upright and in 8-bit colour, whatever its file."""
    photo = _find(service, name, photo_id)
    headers = {"ETag": f'"{photo.sha256}-{max_side}"', "Cache-Control": "private, no-cache"}
    if cached_tag == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    jpeg = service.decoders.submit(
        lambda: shrunk_jpeg(read_blob(service.database, photo.sha256), max_side)
    )
    return Response(jpeg.result(), headers=headers, media_type="image/jpeg")


@router.get("/{photo_id}/thumbnail", response_class=Response, responses=_JPEG_REPLY)
def get_thumbnail(
    service: ServiceDep, name: Name, photo_id: Number, cached_tag: CachedTag = None
) -> Response:
    """The image, at most 256 pixels a side."""
    return get_image(service, name, photo_id, _THUMBNAIL_SIDE, cached_tag)


def _find(service: Service, name: str, photo_id: int) -> Row:
    with service.database.read() as connection:
        return store.get_photo(connection, store.get_dataset(connection, name), photo_id)
