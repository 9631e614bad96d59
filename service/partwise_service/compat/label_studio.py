"""Each model as a Label Studio ML backend. Bodies hold tokens, so none is logged or stored."""

import asyncio
import logging
import time
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel

from partwise import outputs
from partwise.errors import ImageError, LimitError, PartwiseError
from partwise.model import Model
from partwise.outputs.label_studio import RegionType
from partwise.recognisers.base import Checkpoint
from partwise_service.access import OPEN, Policy
from partwise_service.compat.bodies import MAX_BODY_BYTES, read_json
from partwise_service.compat.label_config import LabelConfig, read_label_config
from partwise_service.compat.label_studio_files import LabelStudioFiles
from partwise_service.context import Service, ServiceDep
from partwise_service.detection.scheduler import require_client
from partwise_service.errors import BadRequestError
from partwise_service.models.catalogue import Served

log = logging.getLogger(__name__)
router = APIRouter(prefix="/label-studio/{name}")

_WITH_KEY = Policy(right="label_studio")
_BATCH_S = 75  # Label Studio waits 100 s, then drops every prediction of the batch


class _LabellingTask(BaseModel):
    id: int | None = None
    data: dict[str, Any]


class _PredictRequest(BaseModel):
    tasks: list[_LabellingTask]
    label_config: str


@router.get("/health")
@_WITH_KEY
async def label_studio_health(service: ServiceDep, name: str) -> dict[str, str]:
    await service.detector.resolve(name, None)
    return {"status": "UP"}


@router.post("/setup")
@_WITH_KEY
async def label_studio_setup(service: ServiceDep, name: str) -> dict[str, str]:
    return {"model_version": _model_version(await service.detector.resolve(name, None))}


@router.post("/webhook")
@OPEN
async def label_studio_webhook() -> dict[str, str]:
    """Project events come with no key. They are acknowledged, and change nothing."""
    return {"status": "ok"}


@router.post("/predict")
@replace(_WITH_KEY, lane="detect", max_bytes=MAX_BODY_BYTES)
async def label_studio_predict(request: Request, service: ServiceDep, name: str) -> dict[str, Any]:
    try:
        model, served = await service.detector.load(name, None)
        body = await read_json(request, _PredictRequest)
        config = await asyncio.to_thread(read_label_config, body.label_config)
        await asyncio.to_thread(_check_names, model, config)
        return {"results": await _predict_all(request, service, model, served, config, body.tasks)}
    except PartwiseError as error:
        log.warning("No predictions for Label Studio: %s", error)  # it shows its users no reason
        raise


async def _predict_all(
    request: Request,
    service: Service,
    model: Model,
    served: Served,
    config: LabelConfig,
    tasks: list[_LabellingTask],
) -> list[object]:
    """An entry a task. One that failed, or that there was no time for, gets an empty list.

    Label Studio stores nothing for that and asks again next time, whereas an empty `result` would
    stand as a finding of no objects.
    """
    files, deadline = LabelStudioFiles(service.settings), time.monotonic() + _BATCH_S

    async def predict(task: _LabellingTask) -> dict[str, Any]:
        # Label Studio files an upload under "$undefined$" while a project has no config yet.
        address = task.data.get(config.data_key, task.data.get("$undefined$"))
        if not isinstance(address, str):
            raise ImageError(f"The task has no photo under '{config.data_key}'.")
        image = await asyncio.to_thread(files.fetch, address, task.id)

        def work(checkpoint: Checkpoint) -> dict[str, Any]:
            if model.is_categoriser:
                return outputs.to_label_studio(model.classify(image), config.find)
            return outputs.to_label_studio(model.detect(image, checkpoint=checkpoint), config.find)

        prediction = await service.detector.run(request, work)
        return {"model_version": _model_version(served), **prediction}

    results: list[object] = []
    failure = None
    for task in tasks:
        await require_client(request)
        if time.monotonic() > deadline:
            log.warning("Time ran out after %d of %d tasks; ask again.", len(results), len(tasks))
            break
        try:
            results.append(await predict(task))
        except (ImageError, LimitError) as error:
            log.warning("No prediction for Label Studio's task %s: %s", task.id, error)
            results.append([])
            failure = error
    if failure and not any(results):
        raise failure
    return results + [[]] * (len(tasks) - len(results))


def _check_names(model: Model, config: LabelConfig) -> None:
    whole: RegionType = "choices" if model.is_categoriser else "rectanglelabels"
    names: list[tuple[RegionType, str]] = [(whole, cls.name) for cls in model.classes]
    names += [("keypointlabels", part) for cls in model.classes for part in cls.parts]
    absent = [name for region_type, name in names if not config.find(region_type, name)]
    if len(absent) == len(names):
        raise BadRequestError(
            f"The labelling config has none of the model's names: {absent[:20]}. Classes go in "
            "<RectangleLabels> (<Choices>, for a categoriser), and parts in <KeyPointLabels>."
        )
    if absent:
        log.warning("The labelling config lacks %s, so they are left out.", absent[:20])


def _model_version(served: Served) -> str:
    """Tasks that have this text are skipped. The hash tells a name that was deleted and reused."""
    return f"{served.name}/{served.version}-{served.sha256[:8]}"
