"""Alembic's entry point. The service passes its connection in; the `alembic` command has none."""

import sqlalchemy as sa
from alembic import context

from partwise_service.database import Database
from partwise_service.settings import load_settings
from partwise_service.tables import is_own, metadata


def run(connection: sa.Connection) -> None:
    context.configure(
        connection, target_metadata=metadata, include_name=is_own, render_as_batch=True
    )
    context.run_migrations()


if connection := context.config.attributes.get("connection"):
    run(connection)
else:
    with Database(load_settings().url).write() as connection:
        run(connection)
