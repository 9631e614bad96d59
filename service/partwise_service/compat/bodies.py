"""Reads the JSON of other projects' clients, in which unknown fields are normal."""

import asyncio
import base64
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel

from partwise.errors import ImageError
from partwise.limits import MIB
from partwise_service.detection.image_body import read_whole, received_image
from partwise_service.problems import parsing

B = TypeVar("B", bound=BaseModel)
MAX_BODY_BYTES = 64 * MIB


async def read_json(request: Request, schema: type[B]) -> B:
    """Parse a body, few at a time and in bounded memory: its key may be known only afterwards."""
    async with received_image(request) as body:
        with parsing():
            return await asyncio.get_running_loop().run_in_executor(
                request.app.state.service.decoders,
                lambda: schema.model_validate_json(read_whole(body)),
            )


def from_base64(text: bytes) -> bytes:
    """The file in bare base64 text, or in a `data:` URL."""
    try:
        return base64.b64decode(text.partition(b",")[2] if text.startswith(b"data:") else text)
    except ValueError:
        raise ImageError("The image is not base64 text. Encode the whole file.") from None
