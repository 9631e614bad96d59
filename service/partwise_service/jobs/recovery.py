"""Takes over the tasks of dead workers. DBOS doesn't notice a dead peer itself."""

import logging
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa
from dbos import DBOS
from sqlalchemy.exc import SQLAlchemyError

from partwise_service.errors import JobError
from partwise_service.jobs import store
from partwise_service.jobs.queue import JobQueue
from partwise_service.jobs.tables import jobs, workers

log = logging.getLogger(__name__)

ATTEMPTS = 5  # at one task, before its job fails
BEATS_TO_TIME_OUT = 5


class Recovery:
    """A peer is dead once it has been silent through several of this worker's own beats.

    That needs no agreed clock, and an outage of the database, which silences all, condemns none.
    """

    def __init__(self, worker_id: str, queue: JobQueue, is_busy: Callable[[], bool]) -> None:
        self._id, self._is_busy = worker_id, is_busy
        self._queue, self._database = queue, queue.database
        self._beats = 0
        self._heard: dict[str, tuple[int, int]] = {}  # each peer's count, and ours when it changed
        self._unattended: set[str] = set()
        self.is_draining = False

    def watch(self) -> None:
        """Send a heartbeat, then take over dead workers' tasks and requeue jobs that have none."""
        # Read first: a worker that took a task before this has a row by the time of the beat.
        running = self._queue.tasks("PENDING")
        alive = self.beat()
        if self.is_draining:
            return
        owners = {task.executor_id for task in running if task.executor_id}
        # On a full disk DBOS can fail to record that a task of this worker's own has ended.
        own = {t.workflow_id for t in running if t.executor_id == self._id and not self._is_busy()}
        if own & self._unattended:
            alive.discard(self._id)
        self._unattended = own
        if dead := sorted(owners - alive):
            log.warning("Taking over tasks.", extra={"fields": {"workers": " ".join(dead)}})
            DBOS.recover_workflows(dead)
        if self._beats % BEATS_TO_TIME_OUT == 2:
            self._revive_jobs()

    def beat(self) -> set[str]:
        """Record this worker's heartbeat, delete the silent workers, and return the others' ids."""
        beats = self._beats + 1
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == self._id))
            connection.execute(workers.insert().values(id=self._id, beats=beats))
            heard = {}
            for peer, count in connection.execute(workers.select()).all():
                last = self._heard.get(peer)
                heard[peer] = last if last and last[0] == count else (count, beats)
            silent = {p for p, (_, since) in heard.items() if beats - since >= BEATS_TO_TIME_OUT}
            if silent:
                connection.execute(workers.delete().where(workers.c.id.in_(silent)))
        self._beats, self._heard = beats, heard
        return heard.keys() - silent

    def leave(self) -> None:
        """Let peers take over at once. If the database is away, the silence tells them later."""
        with suppress(SQLAlchemyError), self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == self._id))

    def _revive_jobs(self) -> None:
        """Settle each unfinished job with no task left: restored, handed back or given up on."""
        with self._database.read() as connection:
            unfinished = connection.scalars(sa.select(jobs.c.id).where(store.UNFINISHED)).all()
        for job_id in filter(self._has_no_task, unfinished):
            with self._database.write() as connection:
                # Asked again, now that no peer can be doing the same.
                if not store.is_unfinished(connection, job_id) or not self._has_no_task(job_id):
                    continue
                if self._queue.tasks("MAX_RECOVERY_ATTEMPTS_EXCEEDED", job_id=job_id, limit=1):
                    reason = (
                        f"The job's worker died {ATTEMPTS} times while running it. "
                        "Check the workers' logs and memory, and ask again."
                    )
                    store.fail_job(connection, job_id, JobError(reason))
                else:
                    self._queue.enqueue(connection, store.get_job(connection, job_id))

    def _has_no_task(self, job_id: str) -> bool:
        return not self._queue.tasks("ENQUEUED", "PENDING", job_id=job_id, limit=1)
