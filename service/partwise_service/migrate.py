"""Brings a database to this release's schema. Any number of processes may do so at once."""

from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from partwise_service import disk
from partwise_service.database import Database
from partwise_service.errors import DatabaseUnavailableError, SchemaError
from partwise_service.logs import hide_secrets
from partwise_service.settings import Settings

_PACKAGE = Path(__file__).parent
# A wheel has the migrations inside the package; a checkout has them at its root.
MIGRATIONS = (
    _PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parents[1]
) / "migrations"


def open_database(settings: Settings) -> Database:
    """Connect and migrate, for a command that is starting: a failure says what to check."""
    database = Database(settings.url)
    try:
        if database.file is None:
            _check_privileges(database)
        migrate(database)
        if database.file:
            with _start_lock(database.file):
                disk.allow_shrinking(database)
    except (sa.exc.DBAPIError, OSError) as error:
        cause = hide_secrets(str(getattr(error, "orig", error)).strip(), settings.secrets)
        raise DatabaseUnavailableError(
            f"The database can't be opened ({cause}). Check PARTWISE_DATABASE_URL, or for SQLite "
            "PARTWISE_DATA_DIR."
        ) from None
    return database


def migrate(database: Database) -> None:
    if database.file:
        database.file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        disk.release_reserve(database)  # even a reader must create the log's index
        # Two processes that both switch to WAL would fail at once, not wait for each other.
        with _start_lock(database.file), database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    known = known_revisions()
    with database.read() as connection:
        current = schema_revision(connection)
    if current is not None and current not in known:
        raise SchemaError(
            f"The database has schema {current}, and this release knows only those up to "
            f"{known[-1]}. Upgrade partwise."
        )
    if current != known[-1]:
        _upgrade(database)


def known_revisions() -> list[str]:
    """Oldest first. Each migration's file is named after its number."""
    return sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/*.py"))


def schema_revision(connection: sa.Connection) -> str | None:
    """The last migration applied; None in a database that partwise has not written."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def _start_lock(file: Path) -> FileLock:
    return FileLock(f"{file}.lock")


def _check_privileges(database: Database) -> None:
    """Without DBOS's schema, the service would answer and no job would ever run."""
    from partwise_service.privileges import missing_grants  # SQLite needs no Postgres dialect

    with database.read() as connection:
        grants = " ".join(missing_grants(connection))
    if grants:
        database.close()
        raise SchemaError(
            "The Postgres role lacks privileges on the service's tables or on the job queue's "
            f"schema, 'dbos'. As an administrator, in this database, run: {grants}"
        )


def _upgrade(database: Database) -> None:
    from alembic import command, config  # slow to import, and most starts don't need it

    with database.write() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")
