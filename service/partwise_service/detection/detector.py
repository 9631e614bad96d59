"""Finds and loads the model that a request names, and runs it off the event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from partwise.geometry.plane import PlaneCalibration
from partwise.model import Model
from partwise.threads import photos_at_once
from partwise_service.detection.scheduler import Scheduler
from partwise_service.models.cache import ModelCache
from partwise_service.models.catalogue import Catalogue, Served, no_such_calibration


class Detector(Scheduler):
    """The scheduler of the served models."""

    def __init__(self, catalogue: Catalogue, cache: ModelCache, timeout_s: float) -> None:
        super().__init__("detect", timeout_s, photos_at_once())
        self._catalogue, self._cache = catalogue, cache
        # With one loader, no model is read twice, and loads never hold up a loaded model.
        self._loader = ThreadPoolExecutor(1, "load")

    async def load(self, name: str, version: int | None) -> tuple[Model, Served]:
        """A version of a model. One that is loaded needs no database."""
        served = await self.resolve(name, version)
        if (model := self._cache.get(served.sha256)) is None:
            loading = self._loader.submit(self._cache.load, served.sha256)
            return await asyncio.wrap_future(loading), served
        return model, served

    async def resolve(self, name: str, version: int | None) -> Served:
        return self._catalogue.find(name, version) or await asyncio.to_thread(
            self._catalogue.resolve, name, version
        )

    async def plane(self, name: str) -> PlaneCalibration:
        if name not in self._catalogue.planes:
            await asyncio.to_thread(self._catalogue.refresh)
        if plane := self._catalogue.planes.get(name):
            return plane
        raise no_such_calibration(name)

    def loaded(self) -> dict[tuple[str, int | None], Model]:
        """The models in memory, by name and version; None stands for the version that is served."""
        models, entries = self._cache.loaded(), self._catalogue.entries()
        return {key: models[served.sha256] for key, served in entries if served.sha256 in models}

    def close(self) -> None:
        super().close()
        self._loader.shutdown(cancel_futures=True)
