"""Takes tasks from the queue, one at a time, and has a child process run them."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from typing import TypeVar

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer
from sqlalchemy.exc import SQLAlchemyError

from partwise.errors import PartwiseError
from partwise_service.database import Row, connect_args
from partwise_service.errors import (
    DatabaseUnavailableError,
    InternalError,
    JobError,
    JobTimedOutError,
    explain,
)
from partwise_service.jobs import store
from partwise_service.jobs.child import Child
from partwise_service.jobs.queue import APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW, JobQueue
from partwise_service.jobs.recovery import ATTEMPTS, BEATS_TO_TIME_OUT, Recovery
from partwise_service.repeat import Repeat
from partwise_service.settings import Settings
from partwise_service.sweep import sweep

log = logging.getLogger(__name__)

T = TypeVar("T")

_ABANDON_S = 5
_SWEEP_S = 300
_RENEW_S = 60  # of rest, after which a used child is replaced, to return the memory that it grew to


class Worker:
    """Runs the queue's tasks. DBOS is a singleton, so a process can have only one at a time."""

    def __init__(self, settings: Settings, queue: JobQueue) -> None:
        self._settings, self._database, self._queue = settings, queue.database, queue
        self._id = uuid.uuid4().hex
        self._busy = threading.Lock()  # held by whoever uses or replaces the child
        self._abandoned = threading.Event()
        self._last_used: float | None = None
        self._recovery = Recovery(self._id, queue, self._busy.locked)
        self._child = Child(settings)
        self._timers: list[Repeat] = []

    def start(self) -> None:
        """Start taking tasks, in the background."""
        self._queue.open()
        self._recovery.beat()  # before taking a task, or peers would think it an orphan's

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=ATTEMPTS - 1)
        def task(job_id: str, start: int, stop: int) -> None:
            with self._busy:
                self._run_task(job_id, start, stop)
            # Once DBOS has recorded the end, so that the next chunk needn't wait for a poll.
            for delay_s in (0.01, 0.05, 0.2):
                threading.Timer(delay_s, self._wake).start()

        DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": self._id,
                "system_database_url": self._settings.url.render_as_string(hide_password=False),
                "db_engine_kwargs": {"connect_args": connect_args(self._settings.url)},
                "sys_db_pool_size": 4,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )
        DBOS.launch()
        self._queue.wake = self._wake
        beat_s = self._settings.worker_timeout_s / BEATS_TO_TIME_OUT
        self._timers = [
            Repeat("heartbeat", beat_s, self._recovery.watch),
            Repeat("renewal of the child process", 1, self._renew_child),
            Repeat("sweep", _SWEEP_S, self._sweep),
        ]
        log.info("The worker is ready.", extra={"fields": {"worker": self._id}})

    def stop(self) -> None:
        """Take no more tasks, let the running one end if it can in time, and hand back the rest."""
        self._queue.wake = lambda: None
        self._recovery.is_draining = True
        log.info("The worker is draining.")
        # An abandoned task returns with its job unfinished, and a peer then queues the job again.
        deadline = threading.Timer(self._settings.drain_s, self._abandoned.set)
        deadline.start()
        wait_s = round(self._settings.drain_s) + _ABANDON_S if self._busy.locked() else 0
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=wait_s)
        deadline.cancel()
        self._abandoned.set()
        for timer in self._timers:
            timer.stop()
        self._child.kill()
        self._recovery.leave()

    def _run_task(self, job_id: str, start: int, stop: int) -> None:
        """Try again after a death or an outage, but not after an error that would only recur."""
        for attempt in range(1, ATTEMPTS + 1):
            job = self._write_retrying(lambda connection: store.start_job(connection, job_id))
            if job is None:
                return
            try:
                return self._run_in_child(job, start, stop)
            except PartwiseError as error:
                failure = error
            log.warning(str(failure), extra={"fields": {"job_id": job_id, "attempt": attempt}})
            if failure.code not in (JobError.code, DatabaseUnavailableError.code):
                break
        self._write_retrying(lambda connection: store.fail_job(connection, job_id, failure))

    def _run_in_child(self, job: Row, start: int, stop: int) -> None:
        timeout_s = self._settings.job_timeout_s
        deadline = time.monotonic() + timeout_s

        def is_wanted() -> bool:
            if self._abandoned.is_set() or time.monotonic() > deadline:
                return False
            try:
                with self._database.read() as connection:
                    return store.is_unfinished(connection, job.id)
            except SQLAlchemyError:
                return True  # the work can go on while the database is away

        if not self._child.is_alive:
            self._replace_child()
        try:
            self._child.run(job.id, start, stop, is_wanted)
        finally:
            self._last_used = time.monotonic()
        if time.monotonic() > deadline:
            raise JobTimedOutError(
                f"The job ran for more than {timeout_s:g} s. Use fewer photos, or raise "
                "PARTWISE_JOB_TIMEOUT_S."
            )

    def _write_retrying(self, write: Callable[[sa.Connection], T]) -> T | None:
        """Write, waiting out an outage or a full disk. None, if the worker is stopped first."""
        while not self._abandoned.is_set():
            try:
                with self._database.write() as connection:
                    return write(connection)
            except SQLAlchemyError as error:
                if isinstance(explain(error), InternalError):
                    raise
                self._abandoned.wait(1)
        return None

    def _renew_child(self) -> None:
        rested = self._last_used is not None and time.monotonic() - self._last_used > _RENEW_S
        # Only a used child: one that dies while starting would be started again for ever.
        spent = rested or (self._last_used is not None and not self._child.is_alive)
        if spent and self._busy.acquire(blocking=False):
            try:
                self._replace_child()
            finally:
                self._busy.release()

    def _replace_child(self) -> None:
        self._child.kill()
        self._child, self._last_used = Child(self._settings), None

    def _wake(self) -> None:
        if not self._recovery.is_draining:
            DBOS.wake_queue(QUEUE)

    def _sweep(self) -> None:
        sweep(self._database)
        while done := self._queue.tasks("SUCCESS", "ERROR", limit=500):
            self._queue.open().delete_workflows([task.workflow_id for task in done])
