"""What one process counts for Prometheus."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_BUCKETS_S = (0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """The metrics. Labels hold routes' patterns, never users' names, so they stay few."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "partwise", "registry": self.registry}
        self._requests = Counter("requests", "Requests.", ["method", "route", "status"], **ours)
        self._seconds = Histogram(
            "request_seconds", "Time to answer.", ["method", "route"], buckets=_BUCKETS_S, **ours
        )
        self.model_loads = Counter("model_loads", "Models read into the cache.", **ours)
        self.cached_bytes = Gauge("model_cache_bytes", "Estimated memory of loaded models.", **ours)
        self.jobs = Gauge("jobs", "Jobs in the database.", ["status"], **ours)
        self.workers = Gauge("workers", "Workers on the database.", **ours)
        self.database_up = Gauge("database_up", "1 if the database answers.", **ours)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
