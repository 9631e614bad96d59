"""Photos and bundles, each stored once under its SHA-256.

Store a blob in the transaction that first refers to it: one that nothing refers to is swept away.
"""

import hashlib
from dataclasses import dataclass

import sqlalchemy as sa

from partwise_service.database import Database, Text, metadata
from partwise_service.disk import check_room
from partwise_service.errors import DamagedDataError, NotFoundError

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("sha256", Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class Blob:
    """A file with its hash, which is worked out before the turn to write is taken."""

    sha256: str
    content: bytes

    @classmethod
    def of(cls, content: bytes) -> "Blob":
        return cls(hashlib.sha256(content).hexdigest(), content)


def store_blobs(connection: sa.Connection, *wanted: Blob) -> None:
    new = {blob.sha256: blob.content for blob in wanted}
    for sha256 in connection.scalars(sa.select(blobs.c.sha256).where(blobs.c.sha256.in_(new))):
        del new[sha256]
    if new:
        check_room(connection, sum(map(len, new.values())))
        rows = [{"sha256": sha256, "content": content} for sha256, content in new.items()]
        connection.execute(blobs.insert(), rows)


def read_blob(database: Database, sha256: str) -> bytes:
    """A stored file, checked against its hash."""
    query = sa.select(blobs.c.content).where(blobs.c.sha256 == sha256)
    with database.read() as connection:
        content = connection.scalar(query.execution_options(binary=True))
        if content is None:
            raise NotFoundError("The photo or model was deleted while this request was using it.")
        check_blob(connection, sha256, content)
    return content


def check_blob(connection: sa.Connection, sha256: str, content: object) -> None:
    """Raise DamagedDataError, with the photo's or model's name, unless `content` has that hash."""
    if isinstance(content, bytes) and hashlib.sha256(content).hexdigest() == sha256:
        return
    # By name, since these tables' modules import this one.
    photos, datasets, versions = (metadata.tables[n] for n in ("photos", "datasets", "versions"))
    as_photo = sa.select(photos.c.name, datasets.c.name).join(datasets)
    as_bundle = sa.select(versions.c.version, versions.c.model)
    what = f"The file with the hash {sha256}"
    for photo, dataset in connection.execute(as_photo.where(photos.c.sha256 == sha256)):
        what = f"The photo '{photo}' of dataset '{dataset}'" if dataset else what
    for version, model in connection.execute(as_bundle.where(versions.c.sha256 == sha256)):
        what = f"Version {version} of model '{model}'"
    raise DamagedDataError(what)
