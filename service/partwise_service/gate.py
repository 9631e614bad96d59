"""Enforces each route's `Policy` before the request's body is read, and logs the request."""

import asyncio
import logging
import re
import secrets
import time
from collections import Counter
from collections.abc import Sequence

from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from partwise.errors import LimitError, PartwiseError
from partwise.limits import MIB
from partwise_service.access import Lane, Policy, header_key, require_key, require_local
from partwise_service.errors import BadRequestError, OverloadedError, explain
from partwise_service.logs import log_context
from partwise_service.metrics import Metrics
from partwise_service.problems import problem_response
from partwise_service.settings import Settings

log = logging.getLogger(__name__)

_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_REPLY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),  # no other site may embed a photo
]


def lane_sizes(settings: Settings) -> dict[Lane, int]:
    """How many requests each lane admits at once. Probes have no limit."""
    return {
        "detect": settings.max_requests,
        "upload": max(2, settings.max_requests // 8),
        "export": max(2, settings.max_requests // 8),
        "other": 2 * settings.max_requests,
    }


class Gate:
    """Plain ASGI middleware: it is on the path of every detection, and costs microseconds."""

    def __init__(
        self, app: ASGIApp, routes: Sequence[BaseRoute], settings: Settings, metrics: Metrics
    ) -> None:
        self._app, self._settings, self._metrics = app, settings, metrics
        self._routes = [
            (route.methods or (), route.path_regex, getattr(route.endpoint, "policy", Policy()))
            for route in iter_route_contexts(routes)
        ]
        self._running: Counter[Lane] = Counter()
        self._lane_sizes = lane_sizes(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, headers, status = time.perf_counter(), Headers(scope=scope), 0
        request_id = headers.get("x-request-id", "")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = secrets.token_hex(8)
        log_context.set({"request_id": request_id})
        policy = self._policy(scope["method"], scope["path"])
        max_bytes = policy.max_bytes or self._settings.max_upload_mb * MIB

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = [(b"x-request-id", request_id.encode()), *_REPLY_HEADERS]
                message["headers"] = [*message.get("headers", ()), *own]
            # In pieces, so that a slow reader shows progress, and keeps its place in the lane.
            body = message.get("body", b"")
            for start in range(MIB, len(body), MIB):
                await send({**message, "body": body[start - MIB : start], "more_body": True})
            last = (len(body) - 1) // MIB * MIB
            await send({**message, "body": body[last:]} if last > 0 else message)

        self._running[policy.lane] += 1
        try:
            self._admit(policy, headers, max_bytes)
            limited = _limited(receive, max_bytes, self._settings.stall_timeout_s)
            await self._app(scope, limited, reply)
        except Exception as error:
            if status:  # too late for a problem: a broken connection tells the client instead
                raise
            if not isinstance(error, PartwiseError):
                log.exception("The request failed.")
            await problem_response(explain(error))(scope, receive, reply)
        finally:
            self._running[policy.lane] -= 1
            self._record(scope, policy, status, time.perf_counter() - started)

    def _policy(self, method: str, path: str) -> Policy:
        """That of the first route that matches, which is the one that the router will choose."""
        method = "GET" if method == "HEAD" else method
        for methods, pattern, policy in self._routes:
            if method in methods and pattern.match(path):
                return policy
        return Policy()

    def _admit(self, policy: Policy, headers: Headers, max_bytes: int) -> None:
        if self._settings.api_key is None:
            require_local(headers.get("host", ""), headers.get("origin"))
        elif policy.right:
            key = header_key(headers.get("authorization", ""), basic=policy.right == "label_studio")
            require_key(self._settings, key, policy.right)
        if int(headers.get("content-length", 0)) > max_bytes:
            raise _too_large(max_bytes)
        if (size := self._lane_sizes.get(policy.lane)) and self._running[policy.lane] > size:
            raise OverloadedError(
                f"The service already has {size} requests like this one. Try again in a second, or "
                "add a replica."
            )

    def _record(self, scope: Scope, policy: Policy, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._metrics.count_request(
            method, getattr(scope.get("route"), "path", ""), status, seconds
        )
        # Without the query: some clients put their key there.
        fields = {"path": scope["path"], "status": status, "ms": round(1000 * seconds, 1)}
        level = logging.DEBUG if policy.lane == "probe" else logging.INFO
        log.log(level, "request", extra={"fields": {"method": method, **fields}})


def _limited(receive: Receive, max_bytes: int, stall_s: float) -> Receive:
    """Count a body as it arrives, since a chunked one declares no length."""
    size, complete = 0, False

    async def counted() -> Message:
        nonlocal size, complete
        if complete:  # a streamed reply listens for the client to leave
            return await receive()
        try:
            async with asyncio.timeout(stall_s):
                message = await receive()
        except TimeoutError:
            raise BadRequestError(f"No more of the request came for {stall_s:g} s.") from None
        if message["type"] == "http.disconnect":
            raise BadRequestError("The client left before it had sent the whole request.")
        size, complete = size + len(message.get("body", b"")), not message.get("more_body")
        if size > max_bytes:
            raise _too_large(max_bytes)
        return message

    return counted


def _too_large(max_bytes: int) -> LimitError:
    return LimitError(f"The request is larger than this route's {max_bytes // MIB} MiB. Send less.")
