from fastapi import UploadFile
from pydantic import BaseModel, Field

from partwise.data.dataset import Split
from partwise_service.detection.schemas import (
    CocoResult,
    DetectedGroup,
    DetectedObject,
    DetectedPart,
    ImageSize,
    ModelRef,
    Truncated,
)
from partwise_service.schemas import Body, Confidence, Name, Number


class RunOptions(Body):
    """As for one photo."""

    version: Number | None = Field(None, description="By default the one that the name serves.")
    min_confidence: Confidence | None = Field(None, description="By default the model's own.")
    object_size: list[float] | None = Field(None, examples=[[80, 200]])
    region: list[float] | None = Field(
        None, description="Not for an evaluation.", examples=[[100, 50, 400, 300]]
    )
    calibration: Name | None = Field(None, description="As it is when the job is queued.")


class BatchRequest(RunOptions):
    dataset: Name
    split: Split | None = Field(
        None,
        description="By default a batch takes every photo, and an evaluation the labelled photos "
        "of the test split or, if there are none, all labelled photos.",
    )


class ZipUpload(Body):
    """Its options go in the query."""

    file: UploadFile = Field(description="A zip of photos.")


class PhotoDetections(BaseModel):
    photo: str
    image: ImageSize
    objects: list[DetectedObject]
    truncated: Truncated
    groups: list[DetectedGroup]
    parts: list[DetectedPart]


class PhotoFailure(BaseModel):
    photo: str
    error: str


class CocoFailure(CocoResult):
    """With `format=coco`, a photo that could not be read. Its `category_id` is -1."""

    error: str


class Results(BaseModel):
    model: ModelRef
    photos: list[PhotoDetections | PhotoFailure] = Field(description="In the dataset's order.")
