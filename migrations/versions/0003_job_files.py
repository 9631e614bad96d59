"""The files of video jobs, and the proposals of the frames that they send to datasets."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "job_files",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("position", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("sha256", sa.Text, sa.ForeignKey("blobs.sha256"), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "name", "position"),
    )
    op.create_index("ix_job_files_sha256", "job_files", ["sha256"])
    op.create_table(
        "proposals",
        sa.Column("photo_id", KEY, sa.ForeignKey("photos.id", ondelete="CASCADE"), nullable=False),
        sa.Column("classes_revision", sa.Integer, nullable=False),
        sa.Column("labels", sa.JSON, nullable=False),
        sa.Column("confidences", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("photo_id"),
    )
