from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query, Request, Response

from partwise import outputs
from partwise.data.images import Picture, open_picture
from partwise.limits import MAX_IMAGE_BYTES
from partwise.model import Model
from partwise.outputs.table import check_holds_plane
from partwise.recognisers.base import Checkpoint
from partwise_service.access import Policy
from partwise_service.detection.image_body import IMAGE_BODY, read_whole, received_image
from partwise_service.detection.queries import DetectQuery, ModelQuery, parse_numbers
from partwise_service.detection.replies import converted_reply, heat_maps_reply, json_reply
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

_DETECTION = Policy(right="detect", lane="detect", max_bytes=MAX_IMAGE_BYTES)


@router.post(
    "/detect",
    response_model=DetectReply | list[CocoResult] | RoboflowReply,
    responses=file_reply("text/csv", "image/jpeg"),
    openapi_extra=IMAGE_BODY,
)
@_DETECTION
async def detect(request: Request, name: str, query: Annotated[DetectQuery, Query()]) -> Response:
    """Find objects in a photo, with their parts and pose."""
    sizes = parse_numbers("object_size", query.object_size)
    camera = parse_numbers("camera_matrix", query.camera_matrix)
    distortion = parse_numbers("distortion", query.distortion)
    region, plane = parse_numbers("region", query.region), None
    if query.calibration:
        check_holds_plane(query.format)
        plane = await request.app.state.service.detector.plane(query.calibration)

    def work(model: Model, served: Served, picture: Picture, checkpoint: Checkpoint) -> Response:
        found = model.detect(
            picture,
            min_confidence=query.min_confidence,
            object_size=sizes,
            camera_matrix=camera,
            distortion=distortion,
            region=region,
            calibration=plane,
            checkpoint=checkpoint,
        )
        if query.format == "json":
            return json_reply(served, outputs.to_json(found))
        return converted_reply(query.format, model, picture, found, query.photo_id, bool(plane))

    return await _run(request, name, query, work)


@router.post("/classify", response_model=ClassifyReply, openapi_extra=IMAGE_BODY)
@_DETECTION
async def classify(request: Request, name: str, query: Annotated[ModelQuery, Query()]) -> Response:
    """Name a whole photo, with a model of kind `categoriser`."""

    def work(model: Model, served: Served, picture: Picture, _: Checkpoint) -> Response:
        return json_reply(served, outputs.classification_to_json(model.classify(picture)))

    return await _run(request, name, query, work)


@router.post("/heat-maps", openapi_extra=IMAGE_BODY)
@_DETECTION
async def heat_maps(
    request: Request, name: str, query: Annotated[ModelQuery, Query()]
) -> HeatMapsReply:
    """Where in a photo the model sees evidence of each part."""
    return await _run(request, name, query, heat_maps_reply)


async def _run(
    request: Request,
    name: str,
    query: ModelQuery,
    work: Callable[[Model, Served, Picture, Checkpoint], T],
) -> T:
    detector = request.app.state.service.detector
    async with received_image(request) as image:
        model, served = await detector.load(name, query.version)
        return await detector.run(
            request,
            lambda checkpoint: work(model, served, open_picture(read_whole(image)), checkpoint),
        )
