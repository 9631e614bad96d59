"""The worker's child process: reads a task from each line of its input, and answers each with one.

It ends the moment its input closes, so it never outlives its worker.
"""

import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TextIO

_NICENESS = 10
_SESSION_NICENESS = Path("/proc/self/autogroup")


def main() -> None:
    _lower_priority()
    # The pipes move off the standard streams. What a library prints must not pass for a reply, and
    # on Windows loading NumPy or SciPy hangs while a thread reads standard input (numpy#24290).
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, lines), daemon=True).start()

    # Imported only now, so that the threads that libraries start have the lowered priority.
    from partwise_service.jobs.tasks import Tasks

    tasks = Tasks()
    if lines.empty():
        tasks.import_ahead()
    while True:
        job_id, start, stop = lines.get().split()
        error = tasks.attempt(job_id, int(start), int(stop))
        print(json.dumps(error and {"code": error.code, "detail": str(error)}), file=replies)


def _lower_priority() -> None:
    """Leave the cores to detection, and be the first that the kernel kills for memory."""
    if sys.platform != "win32":
        os.nice(max(0, _NICENESS - os.nice(0)))
        # Linux may share the cores out between sessions first, where a process's own niceness
        # would count for nothing against a browser, or a server in another terminal.
        if _SESSION_NICENESS.exists():
            with suppress(OSError):
                os.setsid()
                _SESSION_NICENESS.write_text(str(_NICENESS))
    with suppress(OSError):  # Linux only
        Path("/proc/self/oom_score_adj").write_text("1000")
    for stop in (signal.SIGINT, signal.SIGTERM):  # these may reach all; the worker drains
        signal.signal(stop, signal.SIG_IGN)


def _listen(requests: TextIO, lines: queue.SimpleQueue[str]) -> None:
    for line in requests:
        lines.put(line)
    os._exit(0)


if __name__ == "__main__":
    main()
