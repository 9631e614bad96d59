from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import StreamingResponse

from partwise import tracking
from partwise.data.files import safe_path, stem_of
from partwise.video import Video
from partwise_service.access import ZIP_UPLOAD, Policy
from partwise_service.blobs import Blob
from partwise_service.context import ServiceDep
from partwise_service.database import Database
from partwise_service.datasets.store import add_photo, get_dataset
from partwise_service.errors import NameTakenError
from partwise_service.jobs.schemas import Job
from partwise_service.problems import documented
from partwise_service.schemas import EACH_FIELD_ONCE, Name, attachment, file_reply
from partwise_service.videos import store
from partwise_service.videos.results import encode_tracks, get_video_job
from partwise_service.videos.schemas import (
    AddedFrames,
    FrameCount,
    ReviewRequest,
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
    service: ServiceDep, name: Name, form: VideoForm, count: Annotated[FrameCount, Query()] = 20
) -> AddedFrames:
    """Add the frames of a video that differ most, as photos to label. The video is not kept."""
    with service.database.read() as connection:
        get_dataset(connection, name)
    video = store.open_upload(form.file.file, _file_name(form))
    return _add(service.database, name, video, tracking.pick_frames(video, count))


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


@router.post("/jobs/{job_id}/review", status_code=201, responses=documented(507))
@Policy(lane="upload")
def add_doubtful_frames(service: ServiceDep, job_id: str, request: ReviewRequest) -> AddedFrames:
    """Add the frames that most need a person to a dataset, as photos to label."""
    job, summary = get_video_job(service.database, job_id)
    with service.database.read() as connection:
        get_dataset(connection, request.dataset)
    numbers = tracking.worst_frames(summary.doubtful, request.count)
    return _add(
        service.database, request.dataset, store.open_source(service.database, job), numbers
    )


def _file_name(form: VideoUpload) -> str:
    return safe_path(form.file.filename or "").rpartition("/")[2][-_MAX_FILE_NAME:] or "video"


def _add(database: Database, name: str, video: Video, numbers: Iterable[int]) -> AddedFrames:
    """A frame at a time. If that is cut off, the same request adds the rest."""
    added = AddedFrames(photos=[], already_there=0)
    for photo in tracking.frames_as_photos(video, numbers):
        blob = Blob.of(photo.read())
        try:
            with database.write() as connection:
                dataset = get_dataset(connection, name)
                added.photos.append(add_photo(connection, dataset, photo, blob, None))
        except NameTakenError:
            added.already_there += 1
    return added
