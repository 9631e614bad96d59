"""Closes connections whose client stalls where the gate can't see it: in headers or in a reply."""

import asyncio
import time

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_CHECKS_PER_LIMIT = 4


def watched_protocol(stall_s: float) -> type[asyncio.Protocol]:
    """Uvicorn's HTTP protocol with a timer on each connection, which adds nothing to a request.

    A request's headers must be complete within `stall_s`, and so must the rest of a body that was
    refused. A reply may take any time, but not `stall_s` with none of it read.
    """

    class WatchedProtocol(HttpToolsProtocol):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._drains = 0
            self._check(None, time.monotonic())

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def resume_writing(self) -> None:
            self._drains += 1
            super().resume_writing()

        def _check(self, last_progress: object, since: float) -> None:
            unsent = self.transport.get_write_buffer_size()
            is_answering = self.cycle is not None and not self.cycle.response_complete
            is_resting = self.timeout_keep_alive_task is not None  # which has its own limit
            is_clients_turn = unsent > 0 or not (is_answering or is_resting)
            progress = (self.cycle, unsent, self._drains) if is_clients_turn else None
            if progress is None or progress != last_progress:
                since = time.monotonic()
            elif time.monotonic() - since >= stall_s:
                return self.transport.abort()  # closing would wait for the reply to be read
            interval_s = stall_s / _CHECKS_PER_LIMIT
            self._timer = self.loop.call_later(interval_s, self._check, progress, since)

    return WatchedProtocol
