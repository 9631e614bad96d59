from dataclasses import Field as DataclassField
from dataclasses import fields
from datetime import datetime
from typing import Any, get_args, get_origin

from fastapi import UploadFile
from pydantic import BaseModel, Field, create_model

from partwise.options import TrainOptions
from partwise.report import QualityReport
from partwise_service.datasets.schemas import ClassSchema, LabelSchema
from partwise_service.schemas import Body, Name, Number, Reply


def _request_field(option: DataclassField[Any]) -> tuple[Any, Any]:
    """A training option as a field of JSON. One that takes a list also takes a single name."""
    annotation: Any = option.type
    default: Any = option.default
    if get_origin(annotation) is tuple:
        name = get_args(annotation)[0]
        annotation, default = name | list[name], list(default)  # type: ignore[valid-type]
    metadata = dict(option.metadata)
    extra = {"x-kinds": metadata.pop("kinds")}
    return annotation, Field(default, json_schema_extra=extra, **metadata)


_option_fields: dict[str, Any] = {
    option.name: _request_field(option) for option in fields(TrainOptions)
}
_Options: Any = create_model("Options", __base__=Body, **_option_fields)


class TrainRequest(_Options):
    """What to train, on what, and any options."""

    model_config = {"json_schema_extra": {"examples": [{"name": "mugs", "dataset": "mugs"}]}}  # noqa: RUF012

    name: Name = Field(description="Training a name again makes its next version.")
    dataset: Name

    def train_options(self) -> TrainOptions:
        return TrainOptions.from_keywords(**self.model_dump(exclude={"name", "dataset"}))


class Pin(Body):
    version: Number


class BundleUpload(Body):
    file: UploadFile = Field(description="A bundle.")


class VersionSummary(Reply):
    """One trained or uploaded model. It never changes."""

    model: str
    version: int
    created_at: datetime
    dataset: str | None = Field(description="What it was trained on; null if it was uploaded.")
    dataset_exists: bool = Field(description="False once it is deleted, whoever takes its name.")
    job: str | None
    sha256: str = Field(description="Of its bundle.")
    size_bytes: int
    threshold: float = Field(description="The default `min_confidence`.")
    options: TrainOptions
    classes: list[ClassSchema]


class Version(VersionSummary):
    report: QualityReport


class ModelSummary(VersionSummary):
    """A model's name, with the fields of the version that it serves."""

    model: str = Field(exclude=True)
    name: str
    versions: int = Field(description="How many there are.")
    latest_version: int
    pinned_version: int | None = Field(description="Null while the name serves its newest version.")


class ModelDetail(ModelSummary):
    report: QualityReport


class TrainingPhoto(Reply):
    name: str
    sha256: str
    width: int
    height: int
    labels: list[LabelSchema]


class TrainingLabels(BaseModel):
    """The labels that made a version, as they were then."""

    classes: list[ClassSchema]
    photos: list[TrainingPhoto]
