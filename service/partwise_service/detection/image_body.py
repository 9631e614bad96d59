"""Receives the one photo of a request: multipart `image`, or the raw body."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from fastapi import Request
from starlette.datastructures import UploadFile

from partwise.limits import MIB
from partwise_service.errors import BadRequestError
from partwise_service.schemas import BINARY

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
    """The request's photo. A large one is spooled to disk, to save memory while it waits."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        async with request.form(max_files=4, max_fields=16) as form:
            images = form.getlist(field)
            if len(images) != 1 or not isinstance(images[0], UploadFile) or len(form) > 1:
                raise BadRequestError(
                    f"The form must hold one file, named '{field}', as in "
                    f"`curl -F {field}=@photo.jpg`. Options go in the query."
                )
            yield images[0]
    else:
        with SpooledTemporaryFile(max_size=MIB) as file:
            image = UploadFile(cast(BinaryIO, file))
            async for piece in request.stream():
                await image.write(piece)
            file.seek(0)
            yield image
