import sqlalchemy as sa

from partwise_service.blobs import blobs
from partwise_service.database import Text, metadata
from partwise_service.jobs.tables import jobs

# A video job's files, in pieces, so that no row is large and no write is long.
job_files = sa.Table(
    "job_files",
    metadata,
    sa.Column("job_id", sa.ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("name", Text, primary_key=True),
    sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("sha256", sa.ForeignKey(blobs.c.sha256), nullable=False, index=True),
)
