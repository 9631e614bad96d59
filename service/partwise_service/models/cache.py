"""Loaded models, by their bundles' hashes, up to a number of bytes."""

import threading

from cachetools import Cache, LRUCache

from partwise.model import Model, load_model
from partwise_service.blobs import read_blob
from partwise_service.database import Database
from partwise_service.memory import release_memory
from partwise_service.metrics import Metrics

# Measured with the default recogniser: the arrays, and ONNX Runtime's copies of them and buffers.
_MEMORY_PER_ARRAY_BYTE = 6


class ModelCache:
    """Thread-safe and least recently used. A request that holds a model keeps it until it ends."""

    def __init__(self, database: Database, max_bytes: int, metrics: Metrics) -> None:
        self._database, self._metrics, self._lock = database, metrics, threading.Lock()
        # A model that is larger than the cache fills it, and so is kept alone.
        self._models: LRUCache[str, Model] = LRUCache(
            max_bytes, lambda model: min(_memory_bytes(model), max_bytes)
        )
        metrics.cached_bytes.set_function(lambda: sum(map(_memory_bytes, self.loaded().values())))

    def get(self, sha256: str) -> Model | None:
        """The model if it is loaded. Never waits for a load."""
        with self._lock:
            return self._models.get(sha256)

    def load(self, sha256: str) -> Model:
        """Get a model, reading it if need be. A load that fails leaves nothing behind."""
        if model := self.get(sha256):
            return model
        model = load_model(read_blob(self._database, sha256))
        self._metrics.model_loads.inc()
        with self._lock:
            self._models[sha256] = model
        release_memory()
        return model

    def loaded(self) -> dict[str, Model]:
        with self._lock:  # through the base class, so that listing doesn't count as use
            return {sha256: Cache.__getitem__(self._models, sha256) for sha256 in self._models}

    def keep_only(self, sha256s: set[str]) -> None:
        with self._lock:
            for sha256 in (unwanted := self._models.keys() - sha256s):
                del self._models[sha256]
        if unwanted:
            release_memory()


def _memory_bytes(model: Model) -> int:
    return model.nbytes * _MEMORY_PER_ARRAY_BYTE
