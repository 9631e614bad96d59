"""Photos and bundles, each stored once under its SHA-256.

Store a blob in the transaction that first refers to it: one that nothing refers to is swept away.
"""

import hashlib
from dataclasses import dataclass

import sqlalchemy as sa

from partwise_service.database import Database, Text, metadata
from partwise_service.errors import NotFoundError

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
        rows = [{"sha256": sha256, "content": content} for sha256, content in new.items()]
        connection.execute(blobs.insert(), rows)


def read_blob(database: Database, sha256: str) -> bytes:
    with database.read() as connection:
        content = connection.scalar(sa.select(blobs.c.content).where(blobs.c.sha256 == sha256))
    if content is None:
        raise NotFoundError("The photo or model was deleted while this request was using it.")
    return content
