from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from partwise.limits import MAX_OBJECTS_PER_PHOTO, MAX_PICKED_FRAMES
from partwise.tracking.summary import Span, TrackCounts
from partwise_service.datasets.schemas import SavedPhoto
from partwise_service.detection.queries import MinConfidenceQuery, ModelQuery, ObjectSizeQuery
from partwise_service.schemas import Body, Name, Number

TracksFormat = Literal["json", "csv", "deeplabcut", "h5", "slp", "mp4"]
FrameCount = Annotated[int, Field(ge=1, le=MAX_PICKED_FRAMES)]


class VideoUpload(Body):
    """Its options go in the query."""

    file: UploadFile = Field(description="A video.")


class FrameRange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: int = Field(0, ge=0, lt=2**31, description="The first frame.")
    stop: Number | None = Field(None, description="The frame after the last.")


class PickQuery(FrameRange):
    count: FrameCount = 20


class TrackQuery(FrameRange, ModelQuery):
    min_confidence: MinConfidenceQuery = None
    object_size: ObjectSizeQuery = ""
    individuals: int | None = Field(
        None, ge=1, le=MAX_OBJECTS_PER_PHOTO, description="The most of each class to follow."
    )
    draw: bool = Field(True, description="Whether to make a drawn video.")


class TrackSummary(BaseModel):
    video: str = Field(description="The upload's name.")
    frames: int = Field(description="How many were analysed.")
    start_s: float = Field(description="The time of the first, at which the drawn video starts.")
    end_s: float = Field(description="The time at which the last ends.")
    drawn: bool = Field(description="Whether there is a drawn video.")
    turned: bool = Field(description="Whether any of the model's classes has turned boxes.")
    tracks: list[TrackCounts]
    doubtful: list[Span]
    skeletons: dict[str, list[tuple[int, int]]] = Field(
        description="By class, the pairs of parts that a drawing joins."
    )
    hidden_at_times: dict[str, list[str]] = Field(
        description="By class, the parts that are proposed as hidden where they were not seen."
    )
    warnings: list[str]


class Stretch(BaseModel):
    frames: list[dict[str, Any]] = Field(description="Up to 250, as in the `json` table.")
    next_s: float | None = Field(description="When the next stretch starts. Null for the last.")


class ReviewRequest(Body):
    dataset: Name
    count: FrameCount = 10


class AddedFrames(BaseModel):
    photos: list[SavedPhoto] = Field(description="Unlabelled, and named after video and frame.")
    already_there: int = Field(description="Frames that were left out, as the dataset has them.")
