"""Every table of the schema, for the code that treats them all alike: migrations and backups."""

# ruff: noqa: F401
from partwise_service.assist.tables import assistants, proposals, uncertainties
from partwise_service.blobs import blobs
from partwise_service.calibrations.tables import calibrations
from partwise_service.database import metadata
from partwise_service.datasets.tables import datasets, photos
from partwise_service.jobs.tables import job_photos, jobs, workers
from partwise_service.models.tables import catalogue, models, versions
from partwise_service.videos.tables import job_files


def is_own(name: str | None, type_: str, parents: object) -> bool:
    """Alembic's filter. On SQLite, DBOS keeps its tables beside these, and migrates them itself."""
    return type_ != "table" or name in metadata.tables
