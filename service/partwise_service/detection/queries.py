"""The query parameters that say how to run a model."""

import re
from typing import Annotated, Any, Self

from fastapi import Query, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from partwise.errors import OptionError
from partwise_service.detection.image_body import IMAGE_BODY
from partwise_service.detection.replies import Format
from partwise_service.errors import BadRequestError
from partwise_service.problems import describe_faults
from partwise_service.schemas import Confidence, Number

VersionQuery = Annotated[
    Number | None, Query(description="By default the pinned version, or else the newest.")
]
MinConfidenceQuery = Annotated[
    Confidence | None,
    Query(description="By default the model's own threshold. 0 gives every candidate."),
]
ObjectSizeQuery = Annotated[
    str | None,
    Query(
        description="The least and the greatest length of an object in pixels, where they differ "
        "from the training photos'.",
        examples=["80,200"],
    ),
]


class ModelQuery(BaseModel):
    """The routes of detection read their queries through this, in a few microseconds.

    FastAPI's own handling of each parameter would be a third of all that HTTP adds to a detection.
    """

    model_config = ConfigDict(extra="forbid")  # a misspelt threshold must not pass for none

    version: VersionQuery = None

    @classmethod
    def of(cls, request: Request) -> Self:
        try:
            return cls.model_validate(dict(request.query_params))
        except ValidationError as error:
            raise BadRequestError(describe_faults(error.errors())) from None

    @classmethod
    def documented(cls) -> dict[str, Any]:
        """A route's `openapi_extra`: the model's name, these parameters, and the photo."""
        name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
        queries = [
            {"name": key, "in": "query", "description": schema["description"], "schema": schema}
            for key, schema in cls.model_json_schema()["properties"].items()
        ]
        return {"parameters": [name, *queries], **IMAGE_BODY}


class DetectQuery(ModelQuery):
    min_confidence: MinConfidenceQuery = None
    object_size: ObjectSizeQuery = None
    camera_matrix: str | None = Field(
        None,
        description="This photo's camera, for `pose_3d`: 9 numbers by rows.",
        examples=["600,0,320,0,600,240,0,0,1"],
    )
    format: Format = Field("json", description="`image` is the photo with the result drawn on it.")
    image_id: str = Field(
        "0", description="What `coco` and `csv` call the photo. Digits alone make a number."
    )

    @property
    def source(self) -> str | int:
        is_number = re.fullmatch("0|[1-9][0-9]{0,17}", self.image_id)
        return int(self.image_id) if is_number else self.image_id


def numbers(name: str, text: str | None) -> list[float] | None:
    """From "80,200", or "80-200" and "[80, 200]", which people also write."""
    if text is None:
        return None
    try:
        return [float(number) for number in re.split(r",|(?<=\d)-", text.strip("[]"))]
    except ValueError:
        raise OptionError(f"{name} is '{text[:80]}'; give numbers with commas between.") from None
