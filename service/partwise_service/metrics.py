"""What one process counts for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_BUCKETS_S = (0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """Labels hold routes' patterns and never users' names, so their number is bounded."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter(
            "partwise_requests", "Requests.", ["method", "route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "partwise_request_seconds",
            "Time to answer.",
            ["method", "route"],
            buckets=_BUCKETS_S,
            registry=registry,
        )
        self.model_loads = Counter(
            "partwise_model_loads", "Models read into the cache.", registry=registry
        )
        self.cached_bytes = Gauge(
            "partwise_model_cache_bytes", "Estimated memory of loaded models.", registry=registry
        )
        self.jobs = Gauge("partwise_jobs", "Jobs in the database.", ["status"], registry=registry)
        self.workers = Gauge("partwise_workers", "Workers on the database.", registry=registry)
        self.database_up = Gauge(
            "partwise_database_up", "1 if the database answers.", registry=registry
        )

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)
