"""The forms that every feature's routes share: names, numbers, pages and files."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

import sqlalchemy as sa
from fastapi import Depends, Query, Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import to_json

from partwise_service.database import Row, Select
from partwise_service.errors import BadRequestError

T = TypeVar("T")

_NAME = re.compile(r"(?![\s.])[^/\\\x00-\x1f\x7f]+(?<!\s)")
_MAX_INTEGER = 2**31 - 1
BINARY = {"type": "string", "format": "binary"}  # a file, in OpenAPI


def _check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            "A name can't hold slashes or control characters, start with a dot or a space, or end "
            "with a space"
        )
    return name


Name = Annotated[
    str, Field(min_length=1, max_length=100, examples=["mugs"]), AfterValidator(_check_name)
]
Number = Annotated[int, Field(ge=1, le=_MAX_INTEGER)]
Confidence = Annotated[float, Field(ge=0, le=1)]


class Body(BaseModel):
    """A request's JSON or form. A misspelt field is refused, never passed over."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


async def _refuse_repeats(request: Request) -> None:
    form = await request.form()  # already parsed, for the route
    for name, count in Counter(name for name, _ in form.multi_items()).items():
        if count > 1:
            raise BadRequestError(f"The form has '{name[:200]}' {count} times. Send one a request.")


# The `dependencies` of a route that takes a form. FastAPI would keep only the last of two photos.
EACH_FIELD_ONCE = (Depends(_refuse_repeats),)


class Reply(BaseModel):
    """A reply's JSON, which can be read from a table's row."""

    model_config = ConfigDict(from_attributes=True)


class Page(BaseModel, Generic[T]):
    items: list[T]
    total: int = Field(description="How many there are on all pages.")
    offset: int
    limit: int


@dataclass(frozen=True)
class Paging:
    offset: Annotated[int, Query(ge=0, le=_MAX_INTEGER)] = 0
    limit: Annotated[int, Query(ge=1, le=500)] = 50

    def fetch(self, connection: sa.Connection, query: Select, item: Callable[[Row], T]) -> Page[T]:
        count = query.with_only_columns(sa.func.count(), maintain_column_froms=True).order_by(None)
        rows = connection.execute(query.offset(self.offset).limit(self.limit)).all()
        return Page(
            items=[item(row) for row in rows],
            total=connection.execute(count).scalar_one(),
            offset=self.offset,
            limit=self.limit,
        )


PagingQuery = Annotated[Paging, Depends()]


def file_reply(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, where it answers with a file."""
    return {200: {"content": {media_type: {"schema": BINARY} for media_type in media_types}}}


def json_response(content: object) -> Response:
    """A reply that FastAPI neither checks nor converts, which is much quicker."""
    return Response(to_json(content), media_type="application/json")


def attachment(file_name: str) -> dict[str, str]:
    """The header that makes a reply a download."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name, safe='')}"}
