from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import StreamingResponse

from partwise import tracking
from partwise.data.files import safe_path, stem_of
from partwise_service.access import ZIP_UPLOAD, Policy
from partwise_service.context import ServiceDep
from partwise_service.datasets.store import get_dataset
from partwise_service.jobs.schemas import Job
from partwise_service.problems import documented
from partwise_service.schemas import EACH_FIELD_ONCE, Name, attachment, file_reply, json_response
from partwise_service.videos import photos, store
from partwise_service.videos.results import encode_tracks, get_video_job, stretch_at
from partwise_service.videos.schemas import (
    AddedFrames,
    PickQuery,
    ReviewRequest,
    Stretch,
    TrackQuery,
    TracksFormat,
    TrackSummary,
    VideoUpload,
)
from partwise_service.videos.submit import submit_video

router = APIRouter(prefix="/v1", tags=["videos"], responses=documented(404, 409))

VideoForm = Annotated[VideoUpload, Form(media_type="multipart/form-data")]

_MAX_FILE_NAME = 200
_MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "h5": "application/x-hdf5",
    "slp": "application/octet-stream",
    "mp4": "video/mp4",
}


@router.post(
    "/datasets/{name}/frames",
    status_code=201,
    responses=documented(507),
    dependencies=EACH_FIELD_ONCE,
)
@ZIP_UPLOAD
def add_frames(
    service: ServiceDep, name: Name, form: VideoForm, query: Annotated[PickQuery, Query()]
) -> AddedFrames:
    """Add the frames of a video that differ most, as photos to label. The video is not kept."""
    with service.database.read() as connection:
        get_dataset(connection, name)
    video = store.open_upload(form.file.file, _file_name(form))
    numbers = tracking.pick_frames(video, query.count, query.start, query.stop)
    return photos.add_frames(service.database, name, video, numbers)


@router.post(
    "/models/{name}/track", status_code=202, responses=documented(507), dependencies=EACH_FIELD_ONCE
)
@ZIP_UPLOAD
def track_in_video(
    service: ServiceDep, name: Name, form: VideoForm, query: Annotated[TrackQuery, Query()]
) -> Job:
    """Queue following objects through a video, which is kept until the job is deleted."""
    job = submit_video(service.queue, name, form.file.file, _file_name(form), query)
    return Job.model_validate(job)


@router.get("/jobs/{job_id}/tracks")
def get_tracks(service: ServiceDep, job_id: str) -> TrackSummary:
    """In how many frames each object was found, and which frames are doubtful."""
    return get_video_job(service.database, job_id)[1]


@router.get(
    "/jobs/{job_id}/tracks/{format}",
    response_class=Response,
    responses=file_reply(*_MEDIA_TYPES.values()),
)
@Policy(lane="export")
def download_tracks(service: ServiceDep, job_id: str, format: TracksFormat) -> Response:
    """A table of the tracks or, as `mp4`, the video with them drawn on it."""
    job, summary = get_video_job(service.database, job_id)
    suffix = "csv" if format == "deeplabcut" else format
    return StreamingResponse(
        encode_tracks(service.database, job, summary, format),
        headers=attachment(f"{stem_of(summary.video)}.tracks.{suffix}"),
        media_type=_MEDIA_TYPES[suffix],
    )


@router.get("/jobs/{job_id}/stretch", response_model=Stretch)
def get_stretch(
    service: ServiceDep, job_id: str, time_s: Annotated[float, Query(allow_inf_nan=False)] = 0
) -> Response:
    """The tracks of the few seconds around a time, for a player to draw over the video."""
    job, summary = get_video_job(service.database, job_id)
    return json_response(stretch_at(service.database, job, summary, time_s))


@router.get(
    "/jobs/{job_id}/video",
    response_class=Response,
    responses=file_reply("application/octet-stream"),
)
@Policy(lane="export")
def download_video(service: ServiceDep, job_id: str) -> Response:
    """The video as it was sent."""
    job, summary = get_video_job(service.database, job_id)
    return StreamingResponse(
        store.read_pieces(service.database, job.id, "source"),
        headers=attachment(summary.video) | {"Content-Length": str(job.request["bytes"])},
        media_type="application/octet-stream",
    )


@router.post("/jobs/{job_id}/review", status_code=201, responses=documented(507))
@Policy(lane="upload")
def add_doubtful_frames(service: ServiceDep, job_id: str, request: ReviewRequest) -> AddedFrames:
    """Add the frames that most need a person to a dataset, with their tracks as proposals."""
    job, summary = get_video_job(service.database, job_id)
    return photos.add_doubtful_frames(
        service.database, request.dataset, job, summary, request.count
    )


def _file_name(form: VideoUpload) -> str:
    return safe_path(form.file.filename or "").rpartition("/")[2][-_MAX_FILE_NAME:] or "video"
