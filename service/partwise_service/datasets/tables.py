from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from partwise_service.blobs import blobs
from partwise_service.database import Json, Key, Text, Time, metadata, now

# The `updated_at` of a dataset with no name that may be swept away at once.
DISCARDED = datetime(1970, 1, 1, tzinfo=UTC)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", Key, primary_key=True),
    # Null while an upload is being staged and once the dataset is deleted, so both are one update.
    sa.Column("name", Text, unique=True),
    sa.Column("classes", Json, nullable=False, default=[]),
    sa.Column("classes_revision", sa.Integer, nullable=False, default=1),
    sa.Column("camera_matrix", Json),
    sa.Column("warnings", Json, nullable=False, default=[]),
    sa.Column("images", sa.Integer, nullable=False, default=0),
    sa.Column("labelled_images", sa.Integer, nullable=False, default=0),
    sa.Column("objects", sa.Integer, nullable=False, default=0),
    sa.Column("revision", sa.Integer, nullable=False, default=0),
    sa.Column("created_at", Time, nullable=False, default=now),
    sa.Column("updated_at", Time, nullable=False, default=now),
    sqlite_autoincrement=True,
)


def photo_columns() -> list[sa.Column[Any]]:
    """What a dataset knows of a photo, and a job copies."""
    return [
        sa.Column("name", Text, nullable=False),
        sa.Column("sha256", sa.ForeignKey(blobs.c.sha256), index=True),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("split", Text, nullable=False),
        sa.Column("labels", Json),  # null: not labelled; []: labelled as empty
    ]


photos = sa.Table(
    "photos",
    metadata,
    sa.Column("id", Key, primary_key=True),  # also the photos' order
    sa.Column("dataset_id", sa.ForeignKey(datasets.c.id), nullable=False),
    *photo_columns(),
    sa.Column("objects", sa.Integer, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False, default=1),
    sa.Index(None, "dataset_id", "id"),
    sqlite_autoincrement=True,
)
