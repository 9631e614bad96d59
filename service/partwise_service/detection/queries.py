"""The query parameters that say how to run a model."""

import re
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from partwise.errors import OptionError
from partwise_service.detection.replies import Format
from partwise_service.schemas import Confidence, Number

VersionQuery = Annotated[
    Number | None, Query(description="By default the pinned version, or else the newest.")
]
MinConfidenceQuery = Annotated[
    Confidence | None,
    Query(description="By default the model's own threshold. 0 gives every candidate."),
]
ObjectSizeQuery = Annotated[
    str,
    Query(
        description="The least and the greatest length of an object in pixels, where they differ "
        "from the training photos'.",
        examples=["80,200"],
    ),
]
RegionQuery = Annotated[
    str,
    Query(
        description="Seek only objects whose middle lies in this x, y, width and height.",
        examples=["100,50,400,300"],
    ),
]


class ModelQuery(BaseModel):
    """A whole query. FastAPI inspects each field on every request, a union most slowly."""

    model_config = ConfigDict(extra="forbid")  # a misspelt threshold must not pass for none

    version: VersionQuery = None


class DetectQuery(ModelQuery):
    min_confidence: MinConfidenceQuery = None
    object_size: ObjectSizeQuery = ""
    camera_matrix: str = Field(
        "",
        description="This photo's camera, for `pose_3d`: 9 numbers by rows.",
        examples=["600,0,320,0,600,240,0,0,1"],
    )
    distortion: str = Field(
        "", description="That camera's, as OpenCV gives it.", examples=["-0.2,0.05,0,0,0"]
    )
    region: RegionQuery = ""
    calibration: str = Field(
        "", description="The name of a calibration, which gives objects and parts a `plane` in mm."
    )
    format: Format = Field("json", description="`image` is the photo with the result drawn on it.")
    image_id: str = Field(
        "0", description="What `coco` and `csv` call the photo. Digits alone make a number."
    )

    @property
    def photo_id(self) -> str | int:
        is_number = re.fullmatch("0|[1-9][0-9]{0,17}", self.image_id)
        return int(self.image_id) if is_number else self.image_id


def parse_numbers(name: str, text: str) -> list[float] | None:
    """Parse a parameter that lists numbers: "80,200", "80-200" or "[80, 200]"."""
    if not text:
        return None
    try:
        return [float(number) for number in re.split(r",|(?<=\d)-", text.strip("[]"))]
    except ValueError:
        raise OptionError(f"{name} is '{text[:80]}'; give numbers with commas between.") from None
