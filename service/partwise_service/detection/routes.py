from collections.abc import Callable
from typing import TypeVar

from fastapi import APIRouter, Request, Response

from partwise import outputs
from partwise.data.images import Picture, open_picture
from partwise.model import Model
from partwise_service.detection.image_body import received_image
from partwise_service.detection.queries import (
    DetectQuery,
    ModelQuery,
    numbers,
)
from partwise_service.detection.replies import heat_maps_reply, json_reply, other_reply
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
    openapi_extra=DetectQuery.documented(),
)
async def detect(request: Request) -> Response:
    """Find objects in a photo, with their parts and pose."""
    query = DetectQuery.of(request)
    sizes = numbers("object_size", query.object_size)
    camera = numbers("camera_matrix", query.camera_matrix)

    def work(model: Model, served: Served, picture: Picture) -> Response:
        found = model.detect(
            picture, min_confidence=query.min_confidence, object_size=sizes, camera_matrix=camera
        )
        if query.format == "json":
            return json_reply(served, outputs.to_json(found))
        return other_reply(query.format, model, picture, found, query.source)

    return await _run(request, query, work)


@router.post("/classify", response_model=ClassifyReply, openapi_extra=ModelQuery.documented())
async def classify(request: Request) -> Response:
    """Name a whole photo, with a model of kind `categoriser`."""

    def work(model: Model, served: Served, picture: Picture) -> Response:
        return json_reply(served, outputs.classification_to_json(model.classify(picture)))

    return await _run(request, ModelQuery.of(request), work)


@router.post("/heat-maps", openapi_extra=ModelQuery.documented())
async def heat_maps(request: Request) -> HeatMapsReply:
    """Where in a photo the model sees evidence of each part."""
    return await _run(request, ModelQuery.of(request), heat_maps_reply)


async def _run(
    request: Request, query: ModelQuery, work: Callable[[Model, Served, Picture], T]
) -> T:
    async with received_image(request) as image:
        return await request.app.state.service.detector.run(
            request.path_params["name"],
            query.version,
            lambda model, served: work(model, served, open_picture(image.file.read())),
        )
