"""The DBOS queue that workers share. Each workflow is one task: a range of one job's photos.

A job's row, not DBOS, is the record of what happened. Tasks may therefore run twice, or be queued
again from the row alone, which is how a restored backup carries on.
"""

import math
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import sqlalchemy as sa

from partwise_service.database import Database, Row
from partwise_service.errors import OverloadedError
from partwise_service.jobs.store import UNFINISHED
from partwise_service.jobs.tables import jobs

if TYPE_CHECKING:
    from dbos import DBOSClient, WorkflowStatus

APPLICATION = "partwise"
APPLICATION_VERSION = "1"  # of the workflow's arguments; DBOS would change it with every edit
QUEUE = "tasks"
WORKFLOW = "task"
_POLL_S = 1.0  # a poll takes 2 ms from detection, so workers are woken instead
_CHUNKS, _CHUNK_PHOTOS = 16, (8, 64)  # a small batch is shared too, and a crash loses little


class JobQueue:
    def __init__(self, database: Database, max_queued: int) -> None:
        self.database, self._max_queued = database, max_queued
        self._client: DBOSClient | None = None
        self._lock = threading.Lock()
        self.wake: Callable[[], None] = lambda: None  # a worker in this process puts its own here

    def open(self) -> "DBOSClient":
        """Set DBOS's tables up, once. That writes, so don't call it first while writing.

        It is left until needed because importing DBOS would delay the first detection.
        """
        with self._lock:
            if self._client is None:
                from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer

                DBOS.migrate(self.database.url.render_as_string(hide_password=False))
                client = DBOSClient(
                    system_database_engine=self.database.engine,
                    serializer=DBOSPortableJSONSerializer(),
                    application_name=APPLICATION,
                    retry_connection_errors=False,
                )
                client.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=_POLL_S)
                self._client = client
            return self._client

    @contextmanager
    def submitting(self) -> Iterator[sa.Connection]:
        """A transaction in which to create a job and `enqueue` it, if the queue has room."""
        self.open()
        with self.database.write() as connection:
            self.check_room(connection)
            yield connection
        self.wake()

    def wake_if_needed(self) -> None:
        """Wake this process's worker if some job, perhaps queued by another, is unfinished."""
        with self.database.read() as connection:
            needed = connection.scalar(sa.select(jobs.c.id).where(UNFINISHED).limit(1))
        if needed:
            self.wake()

    def check_room(self, connection: sa.Connection) -> None:
        queued = sa.select(sa.func.count()).where(jobs.c.status == "queued")
        if connection.execute(queued).scalar_one() >= self._max_queued:
            raise OverloadedError(
                f"{self._max_queued} jobs are already queued. Try again later, cancel some, or add "
                "a worker."
            )

    def enqueue(self, connection: sa.Connection, job: Row) -> None:
        """Queue a job's tasks in the transaction that stores it: both happen, or neither."""
        least, most = _CHUNK_PHOTOS
        training = job.kind in ("train", "assist")
        count = max(job.photos, 1)  # a job with no photo still needs a task, to end it
        step = count if training else min(max(math.ceil(count / _CHUNKS), least), most)
        for start in range(0, count, step):
            self.open().enqueue_in_transaction(
                connection,
                {
                    "workflow_name": WORKFLOW,
                    "queue_name": QUEUE,
                    "workflow_id": f"{job.id}-{start}-{uuid.uuid4().hex[:8]}",
                    "app_version": APPLICATION_VERSION,
                    "priority": 1 if training else 2,  # somebody is waiting for a training
                },
                job.id,
                start,
                start + step,
            )

    def tasks(
        self, *statuses: str, job_id: str | None = None, limit: int | None = None
    ) -> list["WorkflowStatus"]:
        """The workflows that have one of DBOS's statuses."""
        return self.open().list_workflows(
            status=list(statuses),
            workflow_id_prefix=job_id,
            limit=limit,
            load_input=False,
            load_output=False,
        )
