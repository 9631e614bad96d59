"""What the worker's child process does for each kind of job."""

import logging
from importlib import import_module

from partwise.devices import on_gpu
from partwise.errors import PartwiseError
from partwise_service.assist.work import run_assist
from partwise_service.batches.work import run_chunk
from partwise_service.database import Database
from partwise_service.errors import explain
from partwise_service.jobs.store import get_job
from partwise_service.logs import configure_logging, log_context
from partwise_service.memory import release_memory
from partwise_service.metrics import Metrics
from partwise_service.models.cache import ModelCache
from partwise_service.models.training import run_training
from partwise_service.settings import load_settings
from partwise_service.videos.work import run_tracking

log = logging.getLogger(__name__)


class Tasks:
    """Runs tasks. Each is idempotent: it may be cut off anywhere, or run twice at once."""

    def __init__(self) -> None:
        settings = load_settings()
        configure_logging(settings)
        self._database = Database(settings.url)
        self._models = ModelCache(self._database, 1, Metrics())  # keeps one, from chunk to chunk

    def import_ahead(self) -> None:
        """Import what the default training needs, while nobody is waiting."""
        import_module("partwise.recognisers.parts.training")
        import_module("partwise.classifiers.defaults")
        import_module("huggingface_hub.file_download")

    def attempt(self, job_id: str, start: int, stop: int) -> PartwiseError | None:
        """Run a task, and return what to tell the user if it fails."""
        log_context.set({"job_id": job_id})
        try:
            self._run(job_id, start, stop)
        except Exception as error:
            if not isinstance(error, PartwiseError):
                log.exception("The task failed.")
            return explain(error)
        return None

    def _run(self, job_id: str, start: int, stop: int) -> None:
        with self._database.read() as connection:
            job = get_job(connection, job_id)
        if job.status != "running":
            return
        if job.kind in ("train", "assist"):
            self._models.keep_only(set())
            (run_training if job.kind == "train" else run_assist)(self._database, job)
            release_memory()
        else:
            model = self._models.load(job.bundle_sha256)
            with on_gpu():
                if job.kind == "track":
                    run_tracking(self._database, job, model)
                else:
                    run_chunk(self._database, job, model, start, stop)
