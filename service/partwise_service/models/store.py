"""Reads and writes models and their versions."""

import uuid
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from partwise.model import Model
from partwise_service.blobs import Blob, store_blobs
from partwise_service.database import Row, Select
from partwise_service.datasets.tables import datasets
from partwise_service.errors import ConflictError, NotFoundError
from partwise_service.jobs.tables import jobs
from partwise_service.models.tables import catalogue, models, versions

# A dataset that is younger than a version's training has only taken its dataset's name.
_ASKED_AT = sa.select(jobs.c.created_at).where(jobs.c.id == versions.c.job).correlate(versions)
_DATASET_EXISTS = sa.exists().where(
    datasets.c.name == versions.c.dataset,
    datasets.c.created_at <= sa.func.coalesce(_ASKED_AT.scalar_subquery(), versions.c.created_at),
)
_SUMMARY = [
    *(column for column in versions.c if column.name not in ("report", "labels")),
    _DATASET_EXISTS.label("dataset_exists"),
]


@dataclass(frozen=True)
class NewVersion:
    """A model that is ready to store. The last three fields are None for an upload."""

    model: Model
    bundle: Blob
    job: str | None = None
    dataset: str | None = None
    labels: object = None


def add_version(connection: sa.Connection, name: str, new: NewVersion) -> int:
    """Store the next version of a name, and return its number."""
    number = connection.scalar(
        models.update()
        .where(models.c.name == name)
        .values(last_version=models.c.last_version + 1)
        .returning(models.c.last_version)
    )
    if number is None:
        connection.execute(models.insert().values(name=name, last_version=(number := 1)))
    store_blobs(connection, new.bundle)
    connection.execute(
        versions.insert().values(
            model=name,
            version=number,
            sha256=new.bundle.sha256,
            size_bytes=len(new.bundle.content),
            job=new.job,
            dataset=new.dataset,
            threshold=new.model.threshold,
            options=new.model.options,
            classes=new.model.classes,
            report=new.model.report,
            labels=new.labels,
        )
    )
    announce_change(connection)
    return number


def select_models() -> Select:
    """Each model with the version that it serves, less the report."""
    other = versions.alias()
    own = other.c.model == models.c.name
    latest = sa.select(sa.func.max(other.c.version)).where(own).scalar_subquery()
    count = sa.select(sa.func.count(other.c.version)).where(own).scalar_subquery()
    served = sa.func.coalesce(models.c.pinned_version, latest)
    return (
        sa.select(
            models.c.name,
            models.c.pinned_version,
            latest.label("latest_version"),
            count.label("versions"),
            *_SUMMARY,
        )
        .where(versions.c.model == models.c.name, versions.c.version == served)
        .order_by(models.c.name)
    )


def select_versions(name: str) -> Select:
    """Newest first, less their reports."""
    return sa.select(*_SUMMARY).where(versions.c.model == name).order_by(versions.c.version.desc())


def get_model(connection: sa.Connection, name: str) -> Row:
    query = select_models().add_columns(versions.c.report).where(models.c.name == name)
    if row := connection.execute(query).first():
        return row
    raise no_such_model(name)


def get_version(connection: sa.Connection, name: str, version: int | None) -> Row:
    """With no number: the version that the name serves."""
    served = get_model(connection, name).version
    query = select_versions(name).add_columns(versions.c.report)
    if row := connection.execute(query.where(versions.c.version == (version or served))).first():
        return row
    raise no_such_version(name, version)


def get_training_labels(connection: sa.Connection, name: str, version: int) -> Any:
    get_version(connection, name, version)
    if labels := connection.scalar(sa.select(versions.c.labels).where(_is_version(name, version))):
        return labels
    raise NotFoundError(f"Version {version} of '{name}' was uploaded, and a bundle has no labels.")


def pin(connection: sa.Connection, name: str, version: int | None) -> None:
    """Make a name serve one version or, with None, its newest."""
    get_version(connection, name, version)
    connection.execute(models.update().where(models.c.name == name).values(pinned_version=version))
    announce_change(connection)


def delete_version(connection: sa.Connection, name: str, version: int) -> None:
    """A model goes with its last version."""
    get_version(connection, name, version)
    model = get_model(connection, name)
    if model.pinned_version == version:
        raise ConflictError(
            f"Model '{name}' is pinned to version {version}. Pin another version, or unpin it, "
            "before you delete this one."
        )
    connection.execute(versions.delete().where(_is_version(name, version)))
    if model.versions == 1:
        connection.execute(models.delete().where(models.c.name == name))
    announce_change(connection)


def delete_model(connection: sa.Connection, name: str) -> None:
    get_model(connection, name)
    connection.execute(versions.delete().where(versions.c.model == name))
    connection.execute(models.delete().where(models.c.name == name))
    announce_change(connection)


def announce_change(connection: sa.Connection) -> None:
    """Make every replica read the list of versions again."""
    connection.execute(catalogue.delete())
    connection.execute(catalogue.insert().values(stamp=uuid.uuid4().hex))


def no_such_model(name: str) -> NotFoundError:
    return NotFoundError(
        f"There is no model '{name}'. GET /v1/models lists the models; one that is being trained "
        "appears when its job succeeds."
    )


def no_such_version(name: str, version: int | None) -> NotFoundError:
    return NotFoundError(
        f"Model '{name}' has no version {version}. GET /v1/models/{name}/versions lists them."
    )


def _is_version(name: str, version: int) -> sa.ColumnElement[bool]:
    return (versions.c.model == name) & (versions.c.version == version)
