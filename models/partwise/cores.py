"""Shares the cores out among a process's detections, and leaves alone those that others use.

The threads of a graph or of BLAS spin while they wait for one another. That is quick while each has
a core, and many times slower than one thread when they don't. So a graph gets several threads only
while cores stand idle, and all other work is spread over threads that sleep when they wait.
"""

import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from partwise.threads import core_count

T = TypeVar("T")
R = TypeVar("R")

_LOAD = "/proc/loadavg"
_MOST_HELPERS = 64
# OpenCV's threads spin for a moment after each call, and then look like another process's. So the
# load is taken to be the least that was seen within this time.
_LOAD_MEMORY_S = 0.05

_allowed = ContextVar("allowed", default=0)  # the cores of the detection at hand; 0 outside one


class _Usage:
    """How many of this process's threads are detecting."""

    def __init__(self) -> None:
        self.threads = 0
        self.helpers = ThreadPoolExecutor(_MOST_HELPERS, "partwise")
        self._lock, self._blas_limit = threading.Lock(), ExitStack()
        self._detections = 0
        self._least_load = 0, -math.inf  # and when it was seen

    def other_threads(self) -> int:
        """How many threads besides these have a core or wait for one."""
        load, now = max(_running_threads() - self.threads, 0), time.monotonic()
        least, seen_at = self._least_load
        if load > least and now - seen_at < _LOAD_MEMORY_S:
            return least
        self._least_load = load, now
        return load

    def add_threads(self, count: int) -> None:
        with self._lock:
            self.threads += count

    def add_detection(self, count: int) -> None:
        with self._lock:
            if not self._detections:
                self._blas_limit.enter_context(_blas("scipy.linalg" in sys.modules).limit(limits=1))
            self._detections += count
            self.threads += count
            if not self._detections:
                self._blas_limit.close()


_usage = _Usage()  # shared by all models, as the cores are
if hasattr(os, "register_at_fork"):  # a child inherits no threads
    os.register_at_fork(after_in_child=_usage.__init__)  # type: ignore[misc]


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Count the calling thread as one detection, and hold BLAS to one thread meanwhile.

    Training counts as one long detection.
    """
    if _allowed.get():  # within another's checkpoint, on a thread that is counted already
        yield
        return
    token = _allowed.set(core_count())
    _usage.add_detection(1)
    try:
        _idle_cores()  # reads the load before any thread of ours spins
        yield
    finally:
        _usage.add_detection(-1)
        _allowed.reset(token)


def thread_share() -> int:
    """How many threads a graph may run on just now. Outside a detection, that is all."""
    if not _allowed.get():
        return core_count()
    return 1 + _idle_cores() // max(_usage.threads, 1)


def even_batches(count: int, most: int) -> list[slice]:
    """Cut `count` items into like batches of up to `most`, as many for each core.

    The cuts don't depend on the load, so neither do the answers.
    """
    # Each batch has its own NumPy calls, so a few items are quicker together, on a graph's threads.
    cores = max(min(_allowed.get(), count // 2), 1)
    batches = min(count, cores * math.ceil(count / (cores * most)))
    return [slice(count * n // batches, count * (n + 1) // batches) for n in range(batches)]


def side_by_side(work: Callable[[T], R], items: Sequence[T], most: int = _MOST_HELPERS) -> list[R]:
    """`work` of each item, in order. Within a detection, idle cores take some of the items.

    No more than `most` are worked on at once, which bounds memory.
    """
    if len(items) < 2 or _allowed.get() < 2:
        return [work(item) for item in items]
    waiting, results = deque(enumerate(items)), {}

    def do_next() -> None:
        try:
            index, item = waiting.popleft()
        except IndexError:  # another thread took the last
            return
        try:
            results[index] = work(item)
        except BaseException:
            waiting.clear()
            raise

    def help_out() -> None:
        try:
            while waiting and _usage.threads <= _allowed.get():
                do_next()
        finally:
            _usage.add_threads(-1)

    helpers: list[Future[None]] = []
    try:
        while waiting:
            room = most - 1 - sum(not helper.done() for helper in helpers)
            for _ in range(min(_idle_cores(), len(waiting) - 1, room)):
                _usage.add_threads(1)
                helpers.append(_usage.helpers.submit(copy_context().run, help_out))
            do_next()
    finally:
        waiting.clear()
        # One that hasn't started has nothing left to do, and may be queued behind this very thread.
        unstarted = [helper for helper in helpers if helper.cancel()]
        helpers = [helper for helper in helpers if helper not in unstarted]
        _usage.add_threads(-len(unstarted))
        _usage.add_threads(-1)  # while it sleeps, its core is free for the helpers' graphs
        try:
            wait(helpers)
        finally:
            _usage.add_threads(1)
    for helper in helpers:
        helper.result()
    return [results[index] for index in range(len(items))]


def one_at_a_time(checkpoint: Callable[[], None]) -> Callable[[], None]:
    """For a detection's threads to share: while one is paused in it, the others wait."""
    lock, errors = threading.Lock(), list[BaseException]()

    def shared() -> None:
        with lock:
            if errors:  # it need only raise once to stop them all
                raise errors[0]
            try:
                checkpoint()
            except BaseException as error:
                errors.append(error)
                raise

    return shared


def _idle_cores() -> int:
    if (unused := _allowed.get() - _usage.threads) < 1:
        return 0
    return max(0, min(unused, _machine_cores() - _usage.threads - _usage.other_threads()))


def _running_threads() -> int:
    """How many threads of any process have a core or wait for one; 0 where that is unknown."""
    try:
        with open(_LOAD, "rb", buffering=0) as load:  # noqa: PTH123, as this is quicker
            return int(load.read(128).split()[3].partition(b"/")[0])
    except (OSError, IndexError, ValueError):  # only Linux tells
        return 0


@cache
def _machine_cores() -> int:
    return os.cpu_count() or 1


@cache
def _blas(with_scipy: bool) -> Any:
    """The BLAS libraries that are loaded. SciPy has its own, which may come only with training."""
    return ThreadpoolController().select(user_api="blas")
