from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import StreamingResponse

from partwise.model import size_range
from partwise.outputs.table import check_holds_plane
from partwise.recognisers.framework.regions import check_region
from partwise_service.access import ZIP_UPLOAD
from partwise_service.batches.results import ResultsFormat, encode_results
from partwise_service.batches.schemas import (
    BatchRequest,
    CocoFailure,
    Results,
    RunOptions,
    ZipUpload,
)
from partwise_service.batches.submit import submit_dataset, submit_zip
from partwise_service.context import ServiceDep
from partwise_service.detection.queries import (
    MinConfidenceQuery,
    ObjectSizeQuery,
    RegionQuery,
    VersionQuery,
    parse_numbers,
)
from partwise_service.detection.schemas import CocoResult
from partwise_service.errors import ConflictError
from partwise_service.jobs.schemas import Job
from partwise_service.jobs.store import get_job
from partwise_service.problems import documented
from partwise_service.schemas import EACH_FIELD_ONCE, Name, attachment, file_reply

router = APIRouter(prefix="/v1", tags=["batches"], responses=documented(404))


@router.post("/models/{name}/batch", status_code=202)
def detect_in_dataset(service: ServiceDep, name: Name, request: BatchRequest) -> Job:
    """Queue detection on a dataset's photos. Workers share it in chunks."""
    return Job.model_validate(submit_dataset(service.queue, "detect", name, request))


@router.post(
    "/models/{name}/batch/zip",
    status_code=202,
    responses=documented(409, 507),
    dependencies=EACH_FIELD_ONCE,
)
@ZIP_UPLOAD
def detect_in_zip(
    service: ServiceDep,
    name: Name,
    form: Annotated[ZipUpload, Form(media_type="multipart/form-data")],
    version: VersionQuery = None,
    min_confidence: MinConfidenceQuery = None,
    object_size: ObjectSizeQuery = "",
    region: RegionQuery = "",
    calibration: Annotated[Name | None, Query(description="Gives millimetres too.")] = None,
) -> Job:
    """Queue detection on the photos in a zip, which are kept only until the job ends."""
    sizes, box = parse_numbers("object_size", object_size), parse_numbers("region", region)
    options = RunOptions(
        version=version,
        min_confidence=min_confidence,
        object_size=sizes and list(size_range(sizes)),
        region=box and list(check_region(box)),
        calibration=calibration,
    )
    return Job.model_validate(submit_zip(service.queue, name, form.file.file, options))


@router.post("/models/{name}/evaluate", status_code=202)
def evaluate_model(service: ServiceDep, name: Name, request: BatchRequest) -> Job:
    """Queue scoring against a dataset's labels. The scores become the job's `evaluation`."""
    return Job.model_validate(submit_dataset(service.queue, "evaluate", name, request))


@router.get(
    "/jobs/{job_id}/results",
    response_model=Results | list[CocoResult | CocoFailure],
    responses=documented(409) | file_reply("text/csv"),
)
def download_results(service: ServiceDep, job_id: str, format: ResultsFormat = "json") -> Response:
    """What a batch or an evaluation found in each photo, once it has ended."""
    with service.database.read() as connection:
        job = get_job(connection, job_id)
    if job.kind == "assist":
        raise ConflictError(f"Job '{job_id}' trains a scratch model, and has no results.")
    if job.kind == "track":
        raise ConflictError(f"Job '{job_id}' is a video's; GET /v1/jobs/{job_id}/tracks has those.")
    if job.kind == "train":
        raise ConflictError(
            f"Job '{job_id}' is a training; GET /v1/models/{job.model} has its report."
        )
    if job.finished_at is None:
        raise ConflictError(f"Job '{job_id}' is still {job.status}. Ask again when it has ended.")
    if job.request.get("plane"):
        check_holds_plane(format)
    suffix = "csv" if format == "csv" else "json"
    return StreamingResponse(
        encode_results(service.database, job, format),
        headers=attachment(f"{job.model}-{job.id[:8]}.{suffix}"),
        media_type="text/csv" if format == "csv" else "application/json",
    )
