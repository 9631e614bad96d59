"""The routes of Roboflow's inference server that `inference-sdk` calls, in its v0 and v1 modes."""

import base64
import time
import uuid
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from partwise import outputs
from partwise.data.images import open_picture
from partwise.model import Model
from partwise.recognisers.base import Checkpoint
from partwise.results import Classification, Detections
from partwise_service.access import OPEN, Policy, header_key, require_key
from partwise_service.compat.bodies import MAX_BODY_BYTES, from_base64, read_json
from partwise_service.context import Service, ServiceDep
from partwise_service.detection.image_body import read_whole, received_image
from partwise_service.detection.scheduler import require_client
from partwise_service.errors import BadRequestError, NotFoundError
from partwise_service.schemas import Confidence, json_response

router = APIRouter(prefix="/roboflow")

MAX_BATCH = 64
# The key may be in the query or the body, so each route checks it.
_DETECTION = Policy(right=None, lane="detect", max_bytes=MAX_BODY_BYTES)
_NO_URLS = "partwise fetches no URLs. Send the image itself, as base64 text."

OwnThreshold = Literal["best", "default"]


class _Image(BaseModel):
    type: str = "base64"
    value: bytes


class _ModelRequest(BaseModel):
    model_id: str = Field(max_length=200)
    api_key: str | None = None


class _Options(BaseModel):
    confidence: Confidence | OwnThreshold | None = None
    keypoint_confidence: Confidence | None = None
    max_detections: int | None = Field(None, ge=0)
    class_filter: list[str] | None = None
    visualize_predictions: bool | None = None


class _InferRequest(_ModelRequest, _Options):
    image: _Image | Annotated[list[_Image], Field(max_length=MAX_BATCH)]


class _HostedQuery(BaseModel):
    api_key: str | None = None
    confidence: Annotated[float, Field(ge=0, le=100)] | OwnThreshold | None = None
    keypoint_confidence: Confidence | None = None
    max_detections: int | None = Field(None, ge=0)
    classes: str | None = None
    format: Literal["json", "image", "image_and_json"] = "json"
    image: str | None = None


@router.get("/info")
@OPEN
async def roboflow_info() -> dict[str, str]:
    return {"name": "partwise", "version": version("partwise"), "uuid": ""}


@router.get("/model/registry")
@OPEN
async def roboflow_registry(
    request: Request, service: ServiceDep, api_key: str | None = None
) -> dict[str, Any]:
    """The loaded models. The client asks before every photo, and adds a model that isn't listed."""
    _require_key(request, service, api_key)
    return _registry(service)


@router.post("/model/add")
@_DETECTION
async def roboflow_add(request: Request, service: ServiceDep) -> dict[str, Any]:
    body = await read_json(request, _ModelRequest)
    _require_key(request, service, body.api_key)
    model, _ = await service.detector.load(*_name_and_version(body.model_id))
    return _registry(service, {body.model_id: model})


@router.post("/infer/keypoints_detection")
@router.post("/infer/object_detection")
@router.post("/infer/classification")
@_DETECTION
async def roboflow_infer(request: Request, service: ServiceDep) -> Response:
    body = await read_json(request, _InferRequest)
    _require_key(request, service, body.api_key)
    images = body.image if isinstance(body.image, list) else [body.image]
    if any(image.type != "base64" for image in images):
        raise BadRequestError(_NO_URLS)
    model, _ = await service.detector.load(*_name_and_version(body.model_id))

    async def infer(image: _Image) -> dict[str, Any]:
        await require_client(request)
        return await service.detector.run(
            request, lambda checkpoint: _predict(model, from_base64(image.value), body, checkpoint)
        )

    replies = [await infer(image) for image in images]
    return json_response(replies if isinstance(body.image, list) else replies[0])


@router.post("/{name}/{number}")
@_DETECTION
async def roboflow_hosted(
    request: Request,
    service: ServiceDep,
    name: str,
    number: str,
    query: Annotated[_HostedQuery, Query()],
) -> Response:
    """The body is base64 text, whatever its Content-Type says, or a form with `file`."""
    _require_key(request, service, query.api_key)
    if query.image:
        raise BadRequestError(_NO_URLS)
    is_percent = isinstance(query.confidence, float) and query.confidence >= 1
    options = _Options(
        confidence=float(query.confidence or 0) / 100 if is_percent else query.confidence,
        keypoint_confidence=query.keypoint_confidence,
        max_detections=query.max_detections,
        class_filter=query.classes.split(",") if query.classes else None,
        visualize_predictions=query.format != "json",
    )
    async with received_image(request, field="file") as image:
        decode = from_base64 if image.filename is None else bytes
        model, _ = await service.detector.load(*_name_and_version(f"{name}/{number}"))
        reply = await service.detector.run(
            request,
            lambda checkpoint: _predict(model, decode(read_whole(image)), options, checkpoint),
        )
    if query.format == "image":
        return Response(base64.b64decode(reply["visualization"]), media_type="image/jpeg")
    return json_response(reply)


def _require_key(request: Request, service: Service, given: str | None) -> None:
    key = header_key(request.headers.get("authorization", "")) or given
    require_key(service.settings, key, "detect")


def _name_and_version(model_id: str) -> tuple[str, int | None]:
    """From "mugs/3", or from "mugs" and "mugs/latest" for the version that the name serves."""
    name, _, number = model_id.partition("/")
    if number in ("", "latest"):
        return name, None
    if not (number.isdecimal() and len(number) < 10):
        raise NotFoundError(f"There is no model '{model_id}'. Write NAME/VERSION or NAME/latest.")
    return name, int(number)


def _registry(service: Service, added: dict[str, Model] | None = None) -> dict[str, Any]:
    models = {
        model_id: model
        for (name, number), model in service.detector.loaded().items()
        for model_id in ([f"{name}/{number}"] if number else [name, f"{name}/latest"])
    }
    return {
        "models": [
            {"model_id": model_id, "task_type": _task_type(model)}
            for model_id, model in (models | (added or {})).items()
        ]
    }


def _task_type(model: Model) -> str:
    if model.is_categoriser:
        return "classification"
    return "keypoint-detection" if any(cls.parts for cls in model.classes) else "object-detection"


def _predict(
    model: Model, image: bytes, options: _Options, checkpoint: Checkpoint
) -> dict[str, Any]:
    started, picture = time.perf_counter(), open_picture(image)
    result: Classification | Detections
    if model.is_categoriser:
        result = model.classify(picture)
        reply = outputs.classification_to_roboflow(result, model.classes)
    else:
        least = options.confidence if isinstance(options.confidence, float) else None
        found = model.detect(picture, min_confidence=least, checkpoint=checkpoint)
        wanted = options.class_filter
        kept = tuple(each for each in found.objects if not wanted or each.class_name in wanted)
        result = replace(found, objects=kept[: options.max_detections])
        reply = outputs.to_roboflow(result, model.classes, options.keypoint_confidence or 0)
    if options.visualize_predictions:
        from partwise.drawing import draw_result, encode_jpeg  # loads a font

        jpeg = encode_jpeg(draw_result(picture, result, model))
        reply["visualization"] = base64.b64encode(jpeg).decode()
    return {"inference_id": str(uuid.uuid4()), "time": time.perf_counter() - started, **reply}
