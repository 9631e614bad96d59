import re
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, Request, Response

from partwise import outputs
from partwise.data.images import Picture, open_picture
from partwise.model import Model
from partwise_service.detection.image_body import IMAGE_BODY, received_image
from partwise_service.detection.queries import (
    MinConfidenceQuery,
    ObjectSizeQuery,
    VersionQuery,
    numbers,
)
from partwise_service.detection.replies import Format, heat_maps_reply, json_reply, other_reply
from partwise_service.detection.schemas import (
    ClassifyReply,
    CocoResult,
    DetectReply,
    HeatMapsReply,
    RoboflowReply,
)
from partwise_service.models.catalogue import Served
from partwise_service.problems import documented
from partwise_service.schemas import file_reply

T = TypeVar("T")

router = APIRouter(prefix="/v1/models/{name}", tags=["detection"], responses=documented(404))


@router.post(
    "/detect",
    response_model=DetectReply | list[CocoResult] | RoboflowReply,
    responses=file_reply("text/csv", "image/jpeg"),
    openapi_extra=IMAGE_BODY,
)
async def detect(
    request: Request,
    name: str,
    version: VersionQuery = None,
    min_confidence: MinConfidenceQuery = None,
    object_size: ObjectSizeQuery = None,
    camera_matrix: Annotated[
        str | None,
        Query(
            description="This photo's camera, for `pose_3d`: 9 numbers by rows.",
            examples=["600,0,320,0,600,240,0,0,1"],
        ),
    ] = None,
    format: Annotated[
        Format, Query(description="`image` is the photo with the result drawn on it.")
    ] = "json",
    image_id: Annotated[
        str,
        Query(description="What `coco` and `csv` call the photo. Digits alone make a number."),
    ] = "0",
) -> Response:
    """Find objects in a photo, with their parts and pose."""
    sizes, camera = numbers("object_size", object_size), numbers("camera_matrix", camera_matrix)

    def work(model: Model, served: Served, picture: Picture) -> Response:
        found = model.detect(
            picture, min_confidence=min_confidence, object_size=sizes, camera_matrix=camera
        )
        if format == "json":
            return json_reply(served, outputs.to_json(found))
        source = int(image_id) if re.fullmatch("0|[1-9][0-9]{0,17}", image_id) else image_id
        return other_reply(format, model, picture, found, source)

    return await _run(request, name, version, work)


@router.post("/classify", response_model=ClassifyReply, openapi_extra=IMAGE_BODY)
async def classify(request: Request, name: str, version: VersionQuery = None) -> Response:
    """Name a whole photo, with a model of kind `categoriser`."""

    def work(model: Model, served: Served, picture: Picture) -> Response:
        return json_reply(served, outputs.classification_to_json(model.classify(picture)))

    return await _run(request, name, version, work)


@router.post("/heat-maps", openapi_extra=IMAGE_BODY)
async def heat_maps(request: Request, name: str, version: VersionQuery = None) -> HeatMapsReply:
    """Where in a photo the model sees evidence of each part."""
    return await _run(request, name, version, heat_maps_reply)


async def _run(
    request: Request, name: str, version: int | None, work: Callable[[Model, Served, Picture], T]
) -> T:
    async with received_image(request) as image:
        return await request.app.state.service.detector.run(
            name,
            version,
            lambda model, served: work(model, served, open_picture(image.file.read())),
        )
