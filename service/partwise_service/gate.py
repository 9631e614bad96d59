"""What every request passes first: keys and limits before its body is read, then the log."""

import asyncio
import logging
import re
import secrets
import time
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from partwise.errors import LimitError, PartwiseError
from partwise.limits import MAX_IMAGE_BYTES, MIB
from partwise_service.access import Right, bearer_key, require_key, require_local
from partwise_service.errors import BadRequestError, OverloadedError, explain
from partwise_service.logs import log_context
from partwise_service.metrics import Metrics
from partwise_service.problems import problem_response
from partwise_service.settings import Settings

log = logging.getLogger(__name__)

MAX_JSON_BYTES = 8 * MIB
MAX_BUNDLE_BYTES = 512 * MIB
_STALL_S = 60  # between two pieces of a body
_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_REPLY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),  # no other site may embed a photo
]

Lane = Literal["probe", "detect", "upload", "other"]


@dataclass(frozen=True)
class Rule:
    """How to treat the requests whose "METHOD /path" matches `pattern`."""

    pattern: str
    right: Right | None = "manage"  # None: open, or the route checks a key of its own form
    lane: Lane = "other"  # each admits a number of requests at once, so none starves another
    max_bytes: int = MAX_JSON_BYTES


def rules(settings: Settings) -> list[Rule]:
    """The first that matches applies. A route that is not listed needs the API key."""
    upload_bytes = settings.max_upload_mb * MIB
    return [
        Rule(
            r"POST /v1/models/[^/]+/(detect|classify|heat-maps)",
            "detect",
            "detect",
            MAX_IMAGE_BYTES,
        ),
        Rule(r"POST /(roboflow/.+|label-studio/[^/]+/predict)", None, "detect", 64 * MIB),
        Rule(r"(GET|POST) /(roboflow|label-studio)/.+", None),
        Rule(r"GET /(health|ready)", None, "probe"),
        Rule(r"GET /(docs|openapi\.json|console/.+)?", None),
        Rule(r"POST /v1/(datasets|models/[^/]+/batch/zip)", lane="upload", max_bytes=upload_bytes),
        Rule(r"POST /v1/models/[^/]+/versions", lane="upload", max_bytes=MAX_BUNDLE_BYTES),
        Rule(r"POST /v1/datasets/[^/]+/photos", max_bytes=MAX_IMAGE_BYTES),
        Rule(r"GET /v1/datasets/[^/]+/export", lane="upload"),
        Rule(r"(?s).*"),
    ]


def room(settings: Settings) -> dict[Lane, int]:
    """How many requests each lane admits at once. Probes have no limit."""
    return {
        "detect": settings.max_requests,
        "upload": max(2, settings.max_requests // 8),
        "other": 2 * settings.max_requests,
    }


class Gate:
    """Plain ASGI middleware: it is on the path of every detection, and costs microseconds."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._rules = [(re.compile(rule.pattern), rule) for rule in rules(settings)]
        self._running: Counter[Lane] = Counter()
        self._room = room(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers, status = time.perf_counter(), Headers(scope=scope), 0
        request_id = headers.get("x-request-id", "")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = secrets.token_hex(8)
        log_context.set({"request_id": request_id})
        line = f"{scope['method']} {scope['path']}"
        rule = next(rule for pattern, rule in self._rules if pattern.fullmatch(line))

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = [(b"x-request-id", request_id.encode()), *_REPLY_HEADERS]
                message["headers"] = [*message.get("headers", ()), *own]
            await send(message)

        self._running[rule.lane] += 1
        try:
            self._admit(rule, headers)
            await self._app(scope, _limited(receive, rule.max_bytes), reply)
        except Exception as error:
            if status:  # too late for a problem: a broken connection tells the client instead
                raise
            if not isinstance(error, PartwiseError):
                log.exception("The request failed.")
            await problem_response(explain(error))(scope, receive, reply)
        finally:
            self._running[rule.lane] -= 1
            self._record(scope, rule, status, time.perf_counter() - started)

    def _admit(self, rule: Rule, headers: Headers) -> None:
        if self._settings.api_key is None:
            require_local(headers.get("host", ""), headers.get("origin"))
        elif rule.right:
            require_key(self._settings, bearer_key(headers.get("authorization")), rule.right)
        if int(headers.get("content-length", 0)) > rule.max_bytes:
            raise _too_large(rule.max_bytes)
        if rule.lane in self._room and self._running[rule.lane] > self._room[rule.lane]:
            raise OverloadedError(
                f"The service already has {self._room[rule.lane]} requests of this kind. Try again "
                "in a second, or add a replica."
            )

    def _record(self, scope: Scope, rule: Rule, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.count_request(
            method, getattr(scope.get("route"), "path", ""), status, seconds
        )
        # Without the query: some clients put their key there.
        fields = {"path": scope["path"], "status": status, "ms": round(1000 * seconds, 1)}
        level = logging.DEBUG if rule.lane == "probe" else logging.INFO
        log.log(level, "request", extra={"fields": {"method": method, **fields}})


def _limited(receive: Receive, max_bytes: int) -> Receive:
    """Count a body as it arrives, since a chunked one declares no length."""
    size, complete = 0, False

    async def counted() -> Message:
        nonlocal size, complete
        if complete:  # a streamed reply listens for the client to leave
            return await receive()
        try:
            async with asyncio.timeout(_STALL_S):
                message = await receive()
        except TimeoutError:
            raise BadRequestError(f"No more of the request came for {_STALL_S} s.") from None
        if message["type"] == "http.disconnect":
            raise BadRequestError("The client left before it had sent the whole request.")
        size, complete = size + len(message.get("body", b"")), not message.get("more_body")
        if size > max_bytes:
            raise _too_large(max_bytes)
        return message

    return counted


def _too_large(max_bytes: int) -> LimitError:
    return LimitError(f"The request is larger than this route's {max_bytes // MIB} MiB. Send less.")
