"""Runs the API, a worker or both, until SIGTERM or Ctrl-C, and then drains."""

import gc
import logging
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from partwise.errors import OptionError
from partwise_service.access import is_loopback
from partwise_service.jobs.queue import JobQueue
from partwise_service.logs import configure_logging
from partwise_service.migrate import open_database
from partwise_service.repeat import Repeat
from partwise_service.settings import Settings

log = logging.getLogger(__name__)

_RESTART_S = 5


def serve(settings: Settings, host: str, port: int, *, worker: bool, demo: bool) -> None:
    if settings.api_key is None and not is_loopback(host):
        raise OptionError(
            f"With no key, anybody who can reach {host} could read and delete your photos. Set "
            "PARTWISE_API_KEY to a long random text, or leave --host out."
        )
    configure_logging(settings)
    gc.disable()  # until the app stands: collecting what imports make would only slow the start
    listener = _listen(host, port)
    open_database(settings).close()  # fails with a message, where the app would with a traceback

    import uvicorn  # a worker alone needs none of these

    from partwise_service.app import create_app
    from partwise_service.connections import watched_protocol

    app = create_app(settings)
    queue = app.state.service.queue
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # nothing uses the client's address or the scheme
        http=watched_protocol(settings.stall_timeout_s),
        ws="none",
        timeout_keep_alive=75,  # longer than proxies commonly keep a connection
        timeout_graceful_shutdown=round(settings.drain_s),
    )
    gc.freeze()  # and no later collection, which pauses every request, need look at any of it
    gc.enable()
    stopped, url = _catch_stop_signals(), _url(listener)
    print(f"partwise is at {url}", flush=True)
    if demo:
        from partwise_service.demo import show_demo

        threading.Thread(target=show_demo, args=(settings, queue, url), daemon=True).start()
    with ThreadPoolExecutor(1, "worker") as background:
        if worker:
            background.submit(_work_until, stopped, settings, queue)
        try:
            if not stopped.is_set():
                uvicorn.Server(config).run([listener])
        finally:
            stopped.set()


def work(settings: Settings) -> None:
    configure_logging(settings)
    with closing(open_database(settings)) as database:
        queue = JobQueue(database, settings.max_queued_jobs)
        # No API here to wake the worker, and none that a frequent look would slow.
        waking = Repeat("wake-up", 0.1, queue.wake_if_needed)
        _work_until(_catch_stop_signals(), settings, queue)
        waking.stop()


def _work_until(stopped: threading.Event, settings: Settings, queue: JobQueue) -> None:
    from partwise_service.jobs.worker import Worker  # imports DBOS, while the API already answers

    gc.freeze()  # so that no collection need look at what that import made
    while not stopped.is_set():
        try:
            worker = Worker(settings, queue)  # starts a process, which may fail too
            try:
                worker.start()
                while not stopped.wait(1):  # on Windows, Ctrl-C doesn't end an endless wait
                    pass
            finally:
                worker.stop()
        except Exception:
            log.exception("The worker failed. Unless the service is stopping, it starts again.")
        stopped.wait(_RESTART_S)


def _catch_stop_signals() -> threading.Event:
    """Uvicorn takes the signals while it runs, and raises them again when it has drained."""
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    return stopped


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise OptionError(
            f"partwise can't listen on {host}, port {port}: {error.strerror}. Choose another "
            "--port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
