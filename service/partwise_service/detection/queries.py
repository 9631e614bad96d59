"""The query parameters that say how to run a model."""

import re
from typing import Annotated

from fastapi import Query

from partwise.errors import OptionError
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


def numbers(name: str, text: str | None) -> list[float] | None:
    """From "80,200", or "80-200" and "[80, 200]", which people also write."""
    if text is None:
        return None
    try:
        return [float(number) for number in re.split(r",|(?<=\d)-", text.strip("[]"))]
    except ValueError:
        raise OptionError(f"{name} is '{text[:80]}'; give numbers with commas between.") from None
