"""Photos as the models see them, in a form that every browser shows alike."""

import asyncio
from typing import Annotated

import cv2
from fastapi import APIRouter, Query, Request, Response

from partwise.data.images import open_picture
from partwise.limits import MAX_IMAGE_BYTES
from partwise_service.access import Policy
from partwise_service.context import ServiceDep
from partwise_service.detection.image_body import IMAGE_BODY, read_whole, received_image
from partwise_service.problems import documented
from partwise_service.schemas import file_reply

router = APIRouter(tags=["photos"], responses=documented())

MaxSide = Annotated[int, Query(ge=16, le=16384, description="In pixels.")]


@router.post(
    "/v1/preview",
    response_class=Response,
    responses=file_reply("image/jpeg"),
    openapi_extra=IMAGE_BODY,
)
@Policy(max_bytes=MAX_IMAGE_BYTES)
async def preview_photo(
    service: ServiceDep, request: Request, max_side: MaxSide = 2048
) -> Response:
    """A posted photo as an upright JPEG, on which to draw a detection. Nothing is stored."""
    async with received_image(request) as image:
        jpeg = service.decoders.submit(lambda: shrunk_jpeg(read_whole(image), max_side))
        return Response(await asyncio.wrap_future(jpeg), media_type="image/jpeg")


def shrunk_jpeg(content: bytes, max_side: int) -> bytes:
    """An image file of any format, upright, in 8-bit colour and at most `max_side` pixels long."""
    from partwise.drawing import encode_jpeg  # its module loads a font

    picture = open_picture(content)
    zoom = min(1, max_side / max(picture.width, picture.height))
    size = max(1, round(zoom * picture.width)), max(1, round(zoom * picture.height))
    pixels = picture.pixels(zoom)
    # Averaging areas takes five times as long, and only a strong shrink needs it.
    how = cv2.INTER_AREA if pixels.shape[1] > 1.5 * size[0] else cv2.INTER_LINEAR
    shrunk = cv2.resize(pixels, size, interpolation=how)
    return encode_jpeg(shrunk.astype("uint8", copy=False))
