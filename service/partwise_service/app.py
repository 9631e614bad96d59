"""Builds the FastAPI app. Two apps share nothing, so several can live in one process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from partwise_service import compat, monitoring, previews, problems
from partwise_service.access import OPEN
from partwise_service.assist import routes as assist
from partwise_service.batches import routes as batches
from partwise_service.calibrations import routes as calibrations
from partwise_service.console import routes as console
from partwise_service.context import Service
from partwise_service.datasets import photo_routes
from partwise_service.datasets import routes as datasets
from partwise_service.detection import routes as detection
from partwise_service.gate import Gate, lane_sizes
from partwise_service.jobs import routes as jobs
from partwise_service.models import routes as models
from partwise_service.settings import Settings
from partwise_service.videos import routes as videos

_DESCRIPTION = """
Upload labelled photos as a dataset, train a model on it, then post photos to the model.

Coordinates are pixels of the upright image, from its top left corner, y down. Confidences are
probabilities. Errors are RFC 9457 problems with a stable `code`.
"""


def create_app(settings: Settings) -> FastAPI:
    """The HTTP API. It queues jobs; a `Worker`, here or in another process, runs them."""
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # A thread for every request that the gate admits. The lanes would otherwise share 40, and
        # a large photo, which is spooled to disk on one of them, would wait behind slow requests.
        current_default_thread_limiter().total_tokens = sum(lane_sizes(settings).values())
        with service.running():
            yield

    app = _Api(
        title="partwise",
        version=version("partwise"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # the console serves it, since FastAPI's page needs the internet
        redoc_url=None,
        redirect_slashes=False,  # curl shows nothing for a redirect, and a 404 names the path
        generate_unique_id_function=lambda route: route.name,
        form_limits={"max_files": 4, "max_fields": 16},
    )
    app.state.service = service
    for route in iter_route_contexts(app.routes):  # so far only FastAPI's own: the OpenAPI document
        OPEN(route.endpoint)  # type: ignore[type-var]
    app.add_middleware(Gate, routes=app.routes, settings=settings, metrics=service.metrics)
    problems.install(app)
    features = detection, models, batches, videos, jobs, datasets, photo_routes, previews, assist
    for feature in (*features, calibrations, monitoring, compat, console):
        app.include_router(feature.router)
    return app


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add what the gate does to every route: the key and the form of errors."""
        document = super().openapi()
        document["components"]["schemas"]["Problem"] = problems.Problem.model_json_schema()
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
        return document
