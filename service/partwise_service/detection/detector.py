"""Runs models off the event loop, in the order of arrival."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from partwise.model import Model
from partwise_service.models.cache import ModelCache
from partwise_service.models.catalogue import Catalogue, Served

T = TypeVar("T")


class Detector:
    def __init__(self, catalogue: Catalogue, cache: ModelCache) -> None:
        self._catalogue, self._cache = catalogue, cache
        # One detection uses every core. Two at once fight over them, and are slower in all.
        self._detectors = ThreadPoolExecutor(1, "detect")
        # With one loader, no model is read twice, and loads never hold up a loaded model.
        self._loader = ThreadPoolExecutor(1, "load")

    async def run(self, name: str, version: int | None, work: Callable[[Model, Served], T]) -> T:
        """Call `work` with a version of a model. One that is loaded needs no database."""
        loop = asyncio.get_running_loop()
        served = await self.resolve(name, version)
        model = self._cache.get(served.sha256) or await loop.run_in_executor(
            self._loader, self._cache.load, served.sha256
        )
        return await loop.run_in_executor(self._detectors, work, model, served)

    async def resolve(self, name: str, version: int | None) -> Served:
        return self._catalogue.find(name, version) or await asyncio.to_thread(
            self._catalogue.resolve, name, version
        )

    def loaded(self) -> dict[tuple[str, int | None], Model]:
        """The models in memory, by name and version; None stands for the version that is served."""
        models, entries = self._cache.loaded(), self._catalogue.entries()
        return {key: models[served.sha256] for key, served in entries if served.sha256 in models}

    def close(self) -> None:
        for pool in (self._detectors, self._loader):
            pool.shutdown(cancel_futures=True)
