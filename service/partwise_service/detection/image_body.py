"""Receives the one photo of a request: multipart `image`, or the raw body."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from partwise.limits import MAX_IMAGE_BYTES, MIB
from partwise_service.errors import BadRequestError, OverloadedError, is_full_disk
from partwise_service.schemas import BINARY

_MEMORY_BYTES = MAX_IMAGE_BYTES  # for the photos of all requests in hand
_FORM = {"type": "object", "properties": {"image": BINARY}, "required": ["image"]}
IMAGE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "A JPEG, PNG, TIFF, WebP, BMP, AVIF or HEIC file.",
        "content": {
            "multipart/form-data": {"schema": _FORM},
            "application/octet-stream": {"schema": BINARY},
        },
    }
}


@asynccontextmanager
async def received_image(request: Request, field: str = "image") -> AsyncIterator[UploadFile]:
    """The request's photo: in memory, or on disk while other requests' photos fill their budget."""
    service = request.app.state.service
    free = _MEMORY_BYTES - service.body_bytes
    size = int(request.headers.get("content-length", free // 2))
    promised = size if size <= free else 0
    service.body_bytes += promised
    try:
        with ExitStack() as files:
            yield await _receive(request, field, max(promised, MIB), files)
    except OSError as error:
        if promised == size or not is_full_disk(error):
            raise
        raise OverloadedError(
            "Other requests' photos fill the memory for them, and the temporary folder is full. "
            "Try again in a second."
        ) from None
    finally:
        service.body_bytes -= promised


def read_whole(image: UploadFile) -> bytes:
    """From its start, however often it is called."""
    image.file.seek(0)
    return image.file.read()


async def _receive(request: Request, field: str, spool_bytes: int, files: ExitStack) -> UploadFile:
    if not request.headers.get("content-type", "").lower().startswith("multipart/"):
        file = files.enter_context(SpooledTemporaryFile(spool_bytes))  # noqa: SIM115
        image = UploadFile(cast(BinaryIO, file))
        async for piece in request.stream():
            await image.write(piece)
        file.seek(0)
        return image
    parser = MultiPartParser(request.headers, request.stream(), max_files=4, max_fields=16)
    parser.spool_max_size = spool_bytes
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(400, error.message) from None
    for _, value in form.multi_items():
        if isinstance(value, UploadFile):
            files.enter_context(value.file)
    images = form.getlist(field)
    if len(images) != 1 or not isinstance(images[0], UploadFile) or len(form) > 1:
        raise BadRequestError(
            f"The form must hold one file, named '{field}', as in "
            f"`curl -F {field}=@photo.jpg`. Options go in the query."
        )
    return images[0]
