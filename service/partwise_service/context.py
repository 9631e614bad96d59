"""The long-lived objects of one API process, which routes receive as one dependency."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

import sqlalchemy as sa
from fastapi import BackgroundTasks, Depends, Request

from partwise.limits import MIB
from partwise.threads import photos_at_once
from partwise_service import disk
from partwise_service.database import Database
from partwise_service.detection.detector import Detector
from partwise_service.detection.scheduler import Scheduler
from partwise_service.jobs.queue import JobQueue
from partwise_service.metrics import Metrics
from partwise_service.migrate import migrate
from partwise_service.models.cache import ModelCache
from partwise_service.models.catalogue import POLL_S, Catalogue
from partwise_service.repeat import Repeat
from partwise_service.settings import Settings
from partwise_service.sweep import sweep


class Service:
    """What routes share. Nothing starts, and the database is not opened, until `running`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.database = Database(settings.url)
        self.queue = JobQueue(self.database, settings.max_queued_jobs)
        cache = ModelCache(self.database, settings.model_cache_mb * MIB, self.metrics)
        self.catalogue = Catalogue(self.database, on_refresh=cache.keep_only)
        self.detector = Detector(self.catalogue, cache, settings.detect_timeout_s)
        self.body_bytes = 0  # of memory, promised to the photos that requests have sent
        # Decoding a photo can take hundreds of megabytes, so few may be decoded at once.
        self.decoders = ThreadPoolExecutor(photos_at_once(), "decode")
        # Apart from the served models, which a stream of scratch models would push out.
        self.scratch_models = ModelCache(self.database, 128 * MIB, Metrics())
        self.proposer = Scheduler("propose", settings.detect_timeout_s)

    @contextmanager
    def running(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(self.database.close)
            stack.callback(self.detector.close)
            stack.enter_context(self.decoders)
            stack.callback(self.proposer.close)
            migrate(self.database)
            self.catalogue.refresh()
            stack.callback(Repeat("poll for new models", POLL_S, self.catalogue.refresh).stop)
            yield

    @contextmanager
    def changing_models(self) -> Iterator[sa.Connection]:
        """A write that this replica's detections see at once, and the others' after their poll."""
        with self.database.write() as connection:
            yield connection
        self.catalogue.refresh()


async def _service(request: Request) -> Service:
    return request.app.state.service


ServiceDep = Annotated[Service, Depends(_service)]


def _freeing_space(service: ServiceDep, afterwards: BackgroundTasks) -> Iterator[None]:
    disk.release_reserve(service.database)
    yield
    if disk.is_nearly_full(service.database):  # the client may be waiting for the space
        with suppress(sa.exc.SQLAlchemyError, sqlite3.Error, OSError):  # a worker tries again
            sweep(service.database)
    else:
        afterwards.add_task(sweep, service.database)


# The `dependencies` of a route that deletes: it works on a full disk, and frees what it leaves.
FREES_SPACE = (Depends(_freeing_space, scope="function"),)
