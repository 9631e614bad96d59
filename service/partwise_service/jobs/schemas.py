from datetime import datetime
from typing import Literal

from pydantic import AliasChoices, AliasPath, Field

from partwise.evaluation.metrics import DatasetEvaluation
from partwise_service.schemas import Reply

JobKind = Literal["train", "detect", "evaluate", "assist", "track"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobSummary(Reply):
    id: str = Field(examples=["5f0c6d1e9a7b4c3d8e2f1a0b9c8d7e6f"])
    kind: JobKind
    status: Status
    stage: str = Field(description="What it is doing now, in words.", examples=["calibrating"])
    progress: float = Field(ge=0, le=1)
    error: str | None = Field(description="Why it failed, and what to do.")
    error_code: str | None = Field(description="Stable, like a problem's `code`.")
    model: str = Field(description="Empty for `assist`, whose scratch model has no name.")
    version: int | None = Field(description="The one that it runs, or that its training made.")
    dataset: str | None
    video: str | None = Field(
        None,
        description="The name of the upload, for `track`.",
        validation_alias=AliasChoices("video", AliasPath("request", "video")),
        exclude_if=lambda name: name is None,
    )
    photos: int
    failed_photos: int = Field(description="Those that a batch couldn't read; see its results.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Job(JobSummary):
    evaluation: DatasetEvaluation | None = Field(
        description="The scores, once an evaluation succeeds."
    )
