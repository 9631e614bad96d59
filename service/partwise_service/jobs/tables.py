import sqlalchemy as sa

from partwise_service.blobs import blobs
from partwise_service.database import Json, Text, Time, metadata, now
from partwise_service.datasets.tables import photo_columns

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("kind", Text, nullable=False),
    sa.Column("status", Text, nullable=False, default="queued", index=True),
    sa.Column("stage", Text, nullable=False, default="queued"),
    sa.Column("progress", sa.Double, nullable=False, default=0),
    sa.Column("error", Text),
    sa.Column("error_code", Text),
    sa.Column("model", Text, nullable=False),
    sa.Column("version", sa.Integer),
    sa.Column("dataset", Text),
    sa.Column("photos", sa.Integer, nullable=False, default=0),
    sa.Column("failed_photos", sa.Integer, nullable=False, default=0),
    sa.Column("created_at", Time, nullable=False, default=now, index=True),
    sa.Column("started_at", Time),
    sa.Column("finished_at", Time),
    # The bundle that a batch runs. Like its photos, it outlives deletion until the job ends.
    sa.Column("bundle_sha256", sa.ForeignKey(blobs.c.sha256), index=True),
    sa.Column("request", Json, nullable=False),
    sa.Column("evaluation", Json),
)

# A job's own copy of its photos' rows, so that editing or deleting the dataset can't disturb it.
job_photos = sa.Table(
    "job_photos",
    metadata,
    sa.Column("job_id", sa.ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True, autoincrement=False),
    *photo_columns(),
    sa.Column("done", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("error", Text),
    sa.Column("result", Json),
    sa.Index(None, "job_id", "done"),
)

# A live worker keeps counting. Peers time its silence by their own clocks.
workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)
