from typing import Literal

from pydantic import BaseModel, Field

from partwise_service.datasets.schemas import LabelSchema, PhotoSchema
from partwise_service.jobs.schemas import JobSummary
from partwise_service.schemas import Reply


class ScratchModel(Reply):
    sha256: str = Field(description="Changes when it is trained again.")
    trained_photos: int


class Assist(BaseModel):
    """The state of a dataset's scratch model."""

    model: ScratchModel | None = Field(
        description="Null before the first training, and after a change of the classes."
    )
    job: JobSummary | None = Field(description="The last one that was asked for.")
    up_to_date: bool = Field(description="That job succeeded, and the dataset is unchanged since.")
    tracked_photos: list[int] = Field(
        description="The unlabelled frames that have a proposal from their video's tracks."
    )


class Proposal(BaseModel):
    """Labels that train nothing. To accept them, PUT them as the photo's labels."""

    labelled_by: Literal["model"] = "model"
    model: ScratchModel | None = Field(description="Null if they are from a video's tracks.")
    labels: list[LabelSchema] = Field(description="Best first, or in the order of their tracks.")
    confidences: list[float] = Field(description="Of each label.")
    revision: int = Field(description="The photo's, to send along with the labels.")
    classes_revision: int = Field(description="The dataset's, to send along too.")


class QueuedPhoto(Reply):
    id: int
    name: str
    uncertainty: float | None = Field(
        description="From 0 to 1. Null if the scratch model has not looked at the photo."
    )


class LabelIssue(Reply):
    """How a fit that held out a photo disagrees with its labels."""

    reason: Literal["misplaced", "missed", "extra"] = Field(
        description="It puts a part elsewhere, misses an object, or finds one with no label."
    )
    part: str | None = Field(description="The misplaced part.")
    detail: str = Field(description="The reason in words.")


class Review(LabelIssue):
    photo: PhotoSchema
