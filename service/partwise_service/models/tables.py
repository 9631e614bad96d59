import sqlalchemy as sa

from partwise_service.blobs import blobs
from partwise_service.database import Json, Text, Time, metadata, now

models = sa.Table(
    "models",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),  # a deleted number is not given again
    sa.Column("pinned_version", sa.Integer),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model", sa.ForeignKey(models.c.name), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("sha256", sa.ForeignKey(blobs.c.sha256), nullable=False, index=True),
    sa.Column("size_bytes", sa.BigInteger, nullable=False),
    sa.Column("job", Text, unique=True),  # a job that runs twice can't publish twice
    sa.Column("dataset", Text),
    sa.Column("created_at", Time, nullable=False, default=now),
    sa.Column("threshold", sa.Double, nullable=False),
    sa.Column("options", Json, nullable=False),
    sa.Column("classes", Json, nullable=False),
    sa.Column("report", Json, nullable=False),
    sa.Column("labels", Json),  # null for an uploaded bundle
)

# One row, whose stamp changes with every change above. Replicas poll it.
catalogue = sa.Table("catalogue", metadata, sa.Column("stamp", Text, primary_key=True))
