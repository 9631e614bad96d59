"""Runs detections on a few threads: each under a deadline, and short ones ahead of long ones.

A detection that is alone uses every core, and under load each has its share. They start in the
order of arrival. Once one has run for a while, it tries those that wait from inside its checkpoint,
each for a fraction of its own time so far. One that needs longer is interrupted, and keeps its
place. So at most two photos a thread are decoded at once, and nothing has to guess what a request
will cost.
"""

import asyncio
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fastapi import Request

from partwise.recognisers.base import Checkpoint
from partwise_service.errors import BadRequestError, DetectionTimedOutError

T = TypeVar("T")

_LONG_S = 0.4  # no detection is passed before it has run for this long
_TRIAL_SHARE = 1 / 8  # of that one's time. As trials double, they waste at most twice this share.
_SLICE_S = 0.05  # between two rounds of passing, so that a stream of short ones can't stop it
_POLL_S = 0.2  # for a client that has left


class _InterruptedError(Exception):
    """The work was abandoned, or its trial is over."""


@dataclass(eq=False)
class _Task:
    work: Callable[[Checkpoint], Any]
    result: Future[Any] = field(default_factory=Future)  # cancelled if nobody wants it any more
    tried_s: float = 0  # its longest trial
    on_trial: bool = False


class Scheduler:
    """`timeout_s` limits a detection's own time, which leaves out waiting and being passed."""

    def __init__(self, name: str, timeout_s: float, threads: int = 1) -> None:
        self._timeout_s = timeout_s
        self._waiting: deque[_Task] = deque()  # only the threads below remove any
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(threads, name)

    async def run(self, request: Request, work: Callable[[Checkpoint], T]) -> T:
        """Call `work`, which must pass its checkpoint to the model and may be started again.

        It is stopped if the request's client leaves. The request's body must have been read.
        """
        with self._lock:
            self._waiting.append(task := _Task(work))
        self._threads.submit(self._run_next)
        result = asyncio.wrap_future(task.result)
        try:
            while not (await asyncio.wait([result], timeout=_POLL_S))[0]:
                await require_client(request)
            return result.result()
        finally:
            result.cancel()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _run_next(self) -> None:
        with self._lock:
            task = next((each for each in self._waiting if not each.on_trial), None)
            if not task:  # it has passed another, or is trying to
                return
            self._waiting.remove(task)
        self._attempt(task, trial_s=None)

    def _let_pass(self, trial_s: float) -> None:
        with self._lock:
            tasks = list(self._waiting)
        for task in tasks:
            with self._lock:
                if task.on_trial or trial_s <= 2 * task.tried_s or task not in self._waiting:
                    continue
                task.on_trial = True
            over = self._attempt(task, trial_s)
            with self._lock:
                task.on_trial = False
                if over:
                    self._waiting.remove(task)
            if not over:  # a thread that came free during the trial has passed it by
                with suppress(RuntimeError):  # the service is stopping
                    self._threads.submit(self._run_next)

    def _attempt(self, task: _Task, trial_s: float | None) -> bool:
        """Run a task, to its end or for a trial of about `trial_s`. Says whether it is over."""
        started, pass_at_s = time.monotonic(), _LONG_S

        def checkpoint() -> None:
            nonlocal started, pass_at_s
            used_s = time.monotonic() - started
            if task.result.cancelled() or (trial_s and used_s > trial_s):
                raise _InterruptedError
            if used_s > self._timeout_s:
                raise DetectionTimedOutError(
                    f"The detection was stopped after {self._timeout_s:g} s. Send a smaller photo "
                    "or a larger object_size, use a batch, or raise PARTWISE_DETECT_TIMEOUT_S."
                )
            if not trial_s and used_s > pass_at_s and self._waiting:
                self._let_pass(used_s * _TRIAL_SHARE)
                started, pass_at_s = time.monotonic() - used_s, used_s + _SLICE_S

        with suppress(InvalidStateError):  # cancelled at the last moment
            try:
                checkpoint()
                task.result.set_result(task.work(checkpoint))
            except Exception as error:
                traceback.clear_frames(error.__traceback__)  # they hold the decoded photo
                if isinstance(error, _InterruptedError):
                    task.tried_s = time.monotonic() - started
                else:
                    task.result.set_exception(error)
        return task.result.done()


async def require_client(request: Request) -> None:
    """Raise if a request's client has left. Its body must have been read."""
    if await request.is_disconnected():
        raise BadRequestError("The client left before it had its answer.")
