"""The worker's handle on the process that does its work.

Running out of memory, a crash in native code or a cancellation then ends only that process.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from partwise.errors import PartwiseError
from partwise_service.errors import JobError
from partwise_service.settings import Settings

_CHECK_S = 0.25


class Child:
    """A process that runs tasks. Start it early: its imports take a good part of a training."""

    def __init__(self, settings: Settings) -> None:
        environment = os.environ | {
            "PARTWISE_DATABASE_URL": settings.url.render_as_string(hide_password=False),
            "PARTWISE_LOG_LEVEL": settings.log_level,
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "partwise_service.jobs.runner"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            bufsize=0,
            creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),  # Windows' nice
        )
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="child", daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job_id: str, start: int, stop: int, is_wanted: Callable[[], bool]) -> None:
        """Run a task and raise its error, if any. Kills the process if it is no longer wanted."""
        assert self._process.stdin is not None
        with suppress(OSError):  # a dead process shows below, as an empty reply
            self._process.stdin.write(f"{job_id} {start} {stop}\n".encode())
        wanted = True
        while (reply := self._next_reply()) is None:
            # One wait later, since a task ends its own job just before it replies.
            if not wanted:
                return self.kill()
            wanted = is_wanted()
        if not reply:
            raise JobError(_describe_exit(self._process.wait()))
        if failure := json.loads(reply):
            error = PartwiseError(failure["detail"])
            error.code = failure["code"]
            raise error

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin is not None
        self._process.stdin.close()

    def _next_reply(self) -> bytes | None:
        with suppress(queue.Empty):
            return self._replies.get(timeout=_CHECK_S)
        return None

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put(b"")


def _describe_exit(status: int) -> str:
    if status == -9:
        return (
            "The job's process was killed, most likely for want of memory. Give the worker more "
            "memory, or use fewer or smaller photos."
        )
    return f"The job's process ended with status {status}. The worker's log may have the cause."
