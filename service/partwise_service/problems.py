"""Turns every error into an RFC 9457 problem."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from partwise import errors as library
from partwise_service import errors

MEDIA_TYPE = "application/problem+json"
_LISTED_FAULTS = 10
_STATUSES: dict[type[Exception], int] = {
    errors.UnauthorisedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    library.LimitError: 413,
    errors.InternalError: 500,
    errors.DamagedDataError: 500,
    errors.UpstreamError: 502,
    errors.OverloadedError: 503,
    errors.OutOfMemoryError: 503,
    errors.DatabaseUnavailableError: 503,
    errors.StorageFullError: 507,
    library.PartwiseError: 422,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    """An error, as RFC 9457 describes it."""

    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable, for programs to act on.", examples=["not_found"])
    detail: str = Field(
        description="Names the thing and the fix.",
        examples=["There is no model 'mugs'. GET /v1/models lists those that exist."],
    )
    folders: tuple[str, ...] = Field(
        (), description="With `folders_unconfirmed`: their names.", exclude_if=lambda x: not x
    )


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`: these statuses, and those that any route may answer with."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in sorted({400, 401, 403, 413, 422, 503, *statuses})
    }


def problem_response(error: library.PartwiseError) -> Response:
    status = next(_STATUSES[base] for base in type(error).__mro__ if base in _STATUSES)
    folders = error.folders if isinstance(error, library.FoldersUnconfirmedError) else ()
    return _respond(status, error.code, str(error), _HEADERS.get(status), folders)


def install(app: FastAPI) -> None:
    """Answer the library's and FastAPI's errors. The gate answers all others."""

    @app.exception_handler(library.PartwiseError)
    async def refuse(request: Request, error: library.PartwiseError) -> Response:
        return problem_response(error)

    @app.exception_handler(RequestValidationError)
    async def refuse_fields(request: Request, error: RequestValidationError) -> Response:
        return problem_response(errors.BadRequestError(_describe_faults(error.errors())))

    @app.exception_handler(HTTPException)
    async def refuse_request(request: Request, error: HTTPException) -> Response:
        # FastAPI wraps whatever is raised while it reads a body, a limit or a full disk included.
        if isinstance(cause := error.__cause__, library.PartwiseError | OSError):
            return problem_response(errors.explain(cause))
        detail = error.detail
        if isinstance(cause, UnicodeDecodeError | RecursionError):
            detail = "The body is not UTF-8, or is nested too deeply. Send plain JSON."
        elif allowed := (error.headers or {}).get("Allow"):
            detail = f"{request.scope['path']} takes {allowed}, not {request.method}; see /docs."
        elif detail == HTTPStatus(error.status_code).phrase:
            detail = f"There is no route {request.method} {request.scope['path']}; see /docs."
        code = HTTPStatus(error.status_code).name.lower()
        return _respond(error.status_code, code, detail, error.headers)


@contextmanager
def parsing(*field: str) -> Iterator[None]:
    """Refuse JSON that a route parses itself as FastAPI would. `field` names it in a form."""
    try:
        yield
    except ValidationError as error:
        faults = [{**fault, "loc": (*field, *fault["loc"])} for fault in error.errors()]
        raise errors.BadRequestError(_describe_faults(faults)) from None


def _describe_faults(faults: Any) -> str:
    """Pydantic's list of faults as sentences. The values stay out: they may be huge, or secret."""
    sentences = []
    for fault in faults[:_LISTED_FAULTS]:
        path = ".".join(map(str, fault["loc"]))[:200].removeprefix("body.")
        message = fault["msg"].removeprefix("Value error, ").rstrip(".")
        if fault["type"] == "extra_forbidden":
            message = "There is no such field; /docs lists those that exist"
        elif fault["type"] == "json_invalid":
            path, message = fault["loc"][0], f"It is not JSON ({fault['ctx']['error']})"
        elif fault["type"] == "model_attributes_type" and path == "body":
            message = "Send a JSON object, with the header 'Content-Type: application/json'"
        elif message.startswith("Expected UploadFile"):
            message = f"It is text. Send a file, as in `curl -F {path}=@PATH`"
        sentences.append(f"'{path}': {message}.")
    return " ".join(sentences)


def _respond(
    status: int,
    code: str,
    detail: str,
    headers: Mapping[str, str] | None,
    folders: tuple[str, ...] = (),
) -> Response:
    text = detail.encode(errors="replace").decode()  # it may quote a name that isn't Unicode
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, code=code, detail=text, folders=folders
    )
    return Response(to_json(problem), status, headers, MEDIA_TYPE)
