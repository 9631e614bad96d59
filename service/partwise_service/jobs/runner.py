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

_NICENESS = 10
_SESSION_NICENESS = Path("/proc/self/autogroup")


def main() -> None:
    _give_way()
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever a library prints must not be taken for a reply
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()

    # Imported only now, so that the threads that libraries start have the lowered priority.
    from partwise_service.jobs.tasks import Tasks

    tasks = Tasks()
    if lines.empty():
        tasks.import_ahead()
    while True:
        job_id, start, stop = lines.get().split()
        error = tasks.attempt(job_id, int(start), int(stop))
        print(json.dumps(error and {"code": error.code, "detail": str(error)}), file=replies)


def _give_way() -> None:
    """Detection gets the cores first, and the kernel kills this process first for memory."""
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


def _listen(lines: queue.SimpleQueue[str]) -> None:
    for line in sys.stdin:
        lines.put(line)
    os._exit(0)


if __name__ == "__main__":
    main()
