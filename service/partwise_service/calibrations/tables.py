import sqlalchemy as sa

from partwise_service.database import Json, Text, Time, metadata, now

calibrations = sa.Table(
    "calibrations",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("plane", Json, nullable=False),
    sa.Column("created_at", Time, nullable=False, default=now),
)
