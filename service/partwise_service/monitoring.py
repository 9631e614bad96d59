"""The routes that an orchestrator and Prometheus call."""

from contextlib import suppress
from typing import Literal, get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from sqlalchemy.exc import SQLAlchemyError

from partwise_service.access import Policy
from partwise_service.context import ServiceDep
from partwise_service.errors import DatabaseUnavailableError
from partwise_service.jobs.schemas import Status
from partwise_service.jobs.store import count_jobs, count_workers
from partwise_service.problems import documented

router = APIRouter(tags=["operations"], responses=documented())


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/health", openapi_extra={"security": []})
@Policy(right=None, lane="probe")
async def health() -> Health:
    """The process is alive. Needs no key, and never waits on work."""
    return Health()


@router.get("/ready", openapi_extra={"security": []})
@Policy(right=None, lane="probe")
async def ready(service: ServiceDep) -> Health:
    """The database answered within the last few seconds. Needs no key."""
    if not service.catalogue.is_fresh:
        raise DatabaseUnavailableError("The database doesn't answer. Loaded models still detect.")
    return Health()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(service: ServiceDep) -> Response:
    """This process's counters, in Prometheus's text format."""
    gauges = service.metrics
    gauges.database_up.set(service.catalogue.is_fresh)
    if service.catalogue.is_fresh:
        with suppress(SQLAlchemyError), service.database.read() as connection:
            counts = count_jobs(connection)
            for status in get_args(Status):
                gauges.jobs.labels(status).set(counts.get(status, 0))
            gauges.workers.set(count_workers(connection))
    return Response(generate_latest(gauges.registry), media_type=CONTENT_TYPE_LATEST)
