"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("sha256"),
    )
    op.create_table(
        "catalogue", sa.Column("stamp", sa.Text, nullable=False), sa.PrimaryKeyConstraint("stamp")
    )
    op.create_table(
        "datasets",
        sa.Column("id", KEY, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("classes", sa.JSON, nullable=False),
        sa.Column("classes_revision", sa.Integer, nullable=False),
        sa.Column("camera_matrix", sa.JSON),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("images", sa.Integer, nullable=False),
        sa.Column("labelled_images", sa.Integer, nullable=False),
        sa.Column("objects", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("updated_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "models",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("pinned_version", sa.Integer),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("beats", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("error_code", sa.Text),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("version", sa.Integer),
        sa.Column("dataset", sa.Text),
        sa.Column("photos", sa.Integer, nullable=False),
        sa.Column("failed_photos", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("started_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("bundle_sha256", sa.Text),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("evaluation", sa.JSON),
        sa.ForeignKeyConstraint(["bundle_sha256"], ["blobs.sha256"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_jobs_bundle_sha256", "jobs", ["bundle_sha256"])
    op.create_index("ix_jobs_created_at", "jobs", ["created_at"])
    op.create_index("ix_jobs_status", "jobs", ["status"])

    op.create_table(
        "photos",
        sa.Column("id", KEY, nullable=False),
        sa.Column("dataset_id", KEY, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("split", sa.Text, nullable=False),
        sa.Column("labels", sa.JSON),
        sa.Column("objects", sa.Integer, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"]),
        sa.ForeignKeyConstraint(["sha256"], ["blobs.sha256"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_photos_dataset_id_id", "photos", ["dataset_id", "id"])
    op.create_index("ix_photos_sha256", "photos", ["sha256"])

    op.create_table(
        "versions",
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("job", sa.Text),
        sa.Column("dataset", sa.Text),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("classes", sa.JSON, nullable=False),
        sa.Column("report", sa.JSON, nullable=False),
        sa.Column("labels", sa.JSON),
        sa.ForeignKeyConstraint(["model"], ["models.name"]),
        sa.ForeignKeyConstraint(["sha256"], ["blobs.sha256"]),
        sa.PrimaryKeyConstraint("model", "version"),
        sa.UniqueConstraint("job"),
    )
    op.create_index("ix_versions_sha256", "versions", ["sha256"])

    op.create_table(
        "job_photos",
        sa.Column("job_id", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text),
        sa.Column("width", sa.Integer, nullable=False),
        sa.Column("height", sa.Integer, nullable=False),
        sa.Column("split", sa.Text, nullable=False),
        sa.Column("labels", sa.JSON),
        sa.Column("done", sa.Boolean, server_default=sa.false(), nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("result", sa.JSON),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["sha256"], ["blobs.sha256"]),
        sa.PrimaryKeyConstraint("job_id", "position"),
    )
    op.create_index("ix_job_photos_job_id_done", "job_photos", ["job_id", "done"])
    op.create_index("ix_job_photos_sha256", "job_photos", ["sha256"])

    op.create_table(
        "assistants",
        sa.Column("dataset_id", KEY, nullable=False),
        sa.Column("job", sa.Text, nullable=False),
        sa.Column("job_revision", sa.Integer, nullable=False),
        sa.Column("sha256", sa.Text),
        sa.Column("labels_sha256", sa.Text),
        sa.Column("classes_revision", sa.Integer),
        sa.Column("trained_photos", sa.Integer),
        sa.Column("suspects", sa.JSON, nullable=False),
        sa.Column("confirmed", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["sha256"], ["blobs.sha256"]),
        sa.PrimaryKeyConstraint("dataset_id"),
    )
    op.create_index("ix_assistants_sha256", "assistants", ["sha256"])
    op.create_table(
        "uncertainties",
        sa.Column("photo_id", KEY, nullable=False),
        sa.Column("uncertainty", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("photo_id"),
    )
    if op.get_context().dialect.name == "postgresql":
        # Photos and weights don't compress, and trying would slow every upload.
        op.execute("ALTER TABLE blobs ALTER content SET STORAGE EXTERNAL")
