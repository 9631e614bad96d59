import sqlalchemy as sa

from partwise_service.blobs import blobs
from partwise_service.database import Json, Text, metadata
from partwise_service.datasets.tables import datasets, photos

# A dataset's scratch model, and the last job that worked on it.
assistants = sa.Table(
    "assistants",
    metadata,
    sa.Column("dataset_id", sa.ForeignKey(datasets.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("job", Text, nullable=False),
    sa.Column("job_revision", sa.Integer, nullable=False),  # the dataset's, when it was queued
    # These four are null until the first training ends.
    sa.Column("sha256", sa.ForeignKey(blobs.c.sha256), index=True),
    sa.Column("labels_sha256", Text),  # of what it learned from, so that it doesn't learn it twice
    sa.Column("classes_revision", sa.Integer),
    sa.Column("trained_photos", sa.Integer),
    # Worst first: a photo's id and revision, and its `LabelIssue` under the stored key "doubt".
    sa.Column("suspects", Json, nullable=False, default=[]),
    sa.Column("confirmed", Json, nullable=False, default={}),  # photo id: the revision found right
)

# How unsure the current scratch model is of each unlabelled photo that it has looked at.
uncertainties = sa.Table(
    "uncertainties",
    metadata,
    sa.Column("photo_id", sa.ForeignKey(photos.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("uncertainty", sa.Double, nullable=False),
)

# What a video's tracking found in a frame that it sent to a dataset.
proposals = sa.Table(
    "proposals",
    metadata,
    sa.Column("photo_id", sa.ForeignKey(photos.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("classes_revision", sa.Integer, nullable=False),  # the dataset's, whose names it uses
    sa.Column("labels", Json, nullable=False),
    sa.Column("confidences", Json, nullable=False),
)
