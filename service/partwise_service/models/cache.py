"""Loaded models, by their bundles' hashes, up to a number of bytes."""

import threading
from collections import OrderedDict

from partwise.model import Model, load_model
from partwise_service.blobs import read_blob
from partwise_service.database import Database
from partwise_service.memory import release_memory
from partwise_service.metrics import Metrics

# Measured with the default recogniser: the arrays, and ONNX Runtime's copies of them and buffers.
_MEMORY_PER_ARRAY_BYTE = 6


class ModelCache:
    """The least recently used goes first. A request that holds a model keeps it until it ends."""

    def __init__(self, database: Database, max_bytes: int, metrics: Metrics) -> None:
        self._database, self._max_bytes, self._metrics = database, max_bytes, metrics
        self._models: OrderedDict[str, tuple[Model, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, sha256: str) -> Model | None:
        """Never waits for a load."""
        with self._lock:
            if sha256 not in self._models:
                return None
            self._models.move_to_end(sha256)
            return self._models[sha256][0]

    def load(self, sha256: str) -> Model:
        """Get a model, reading it if need be. A load that fails leaves nothing behind."""
        if model := self.get(sha256):
            return model
        model = load_model(read_blob(self._database, sha256))
        size = model.nbytes * _MEMORY_PER_ARRAY_BYTE
        self._metrics.model_loads.inc()
        with self._lock:
            self._models[sha256] = model, size
            while len(self._models) > 1 and self._bytes() > self._max_bytes:
                self._models.popitem(last=False)
            self._metrics.cached_bytes.set(self._bytes())
        release_memory()
        return model

    def loaded(self) -> dict[str, Model]:
        with self._lock:
            return {sha256: model for sha256, (model, _) in self._models.items()}

    def keep_only(self, sha256s: set[str]) -> None:
        with self._lock:
            deleted = [self._models.pop(sha256) for sha256 in self._models.keys() - sha256s]
            self._metrics.cached_bytes.set(self._bytes())
        if deleted:
            deleted.clear()
            release_memory()

    def _bytes(self) -> int:
        return sum(size for _, size in self._models.values())
