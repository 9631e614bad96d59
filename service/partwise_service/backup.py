"""Backups. One is a SQLite file with the service's own tables, whichever database it came from."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from partwise.limits import MIB
from partwise_service.blobs import check_blob
from partwise_service.database import Database
from partwise_service.errors import (
    ConflictError,
    DamagedDataError,
    SchemaError,
    explain,
    is_full_disk,
)
from partwise_service.migrate import known_revisions, migrate, open_database, schema_revision
from partwise_service.models.store import announce_change
from partwise_service.settings import Settings
from partwise_service.tables import (
    blobs,
    calibrations,
    datasets,
    jobs,
    metadata,
    models,
    photos,
    workers,
)

# DBOS's tables are left out too: workers queue a restored job again from its row.
_TABLES = [table for table in metadata.sorted_tables if table is not workers]
_BATCH_ROWS, _BATCH_BYTES = 500, 16 * MIB
# SQLite's header has a field for applications, `user_version`. It holds the file's checksum, or 0.
_CHECKSUM = slice(60, 64)


def back_up(settings: Settings, path: Path) -> None:
    """Write one moment of a database, which may be in use. The file appears only when whole."""
    with _explained(), closing(Database(settings.url)) as database:
        if database.file and path.resolve() == database.file.resolve():
            raise ConflictError(f"'{path}' is the database itself. Give another path.")
        _check_schema(database)
        with tempfile.TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent) as folder:
            partial = Path(folder, "backup")
            with closing(_sqlite(partial)) as backup:
                migrate(backup)
                with backup.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = DELETE")  # one plain file
                with database.read() as source, backup.write() as target:
                    _copy(source, target)
            with partial.open("r+b") as file:
                checksum = _checksum(partial)
                file.seek(_CHECKSUM.start)
                file.write(checksum)
                file.flush()
                os.fsync(file.fileno())
            partial.chmod(0o600)
            partial.replace(path)


def restore_backup(settings: Settings, path: Path, *, replace: bool) -> None:
    """Fill a database, which may be in use, in one transaction. Other writers wait meanwhile."""
    with (
        _explained(),
        _opened_backup(path) as backup,
        closing(open_database(settings)) as database,
        backup.read() as source,
        database.write() as target,
    ):
        if not replace and _holds_anything(target):
            raise ConflictError(
                "The database already holds datasets, models or jobs. Give --replace to delete "
                "them and restore the backup in their place."
            )
        for table in reversed(_TABLES):
            target.execute(table.delete())
        _copy(source, target)
        announce_change(target)
        if database.file is None:
            _advance_sequences(target)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sa.exc.OperationalError as error:
        raise explain(error) from None


def _check_schema(database: Database) -> None:
    """A backup changes nothing: it neither makes an empty database nor upgrades an old one."""
    revision = None
    if database.file is None or database.file.is_file():
        with database.read() as connection:
            revision = schema_revision(connection)
    if revision is None:
        raise SchemaError(
            "There is no partwise database to back up. Set PARTWISE_DATABASE_URL or "
            "PARTWISE_DATA_DIR as the service has them."
        )
    if revision != known_revisions()[-1]:
        raise SchemaError("The database is another release's. Back it up with that release.")


def _sqlite(path: Path) -> Database:
    return Database(sa.URL.create("sqlite", database=str(path)))


@contextmanager
def _opened_backup(path: Path) -> Iterator[Database]:
    """A checked backup at this release's schema. An older one is migrated in a copy."""

    def blame_backup(context: sa.engine.ExceptionContext) -> None:
        if not is_full_disk(context.original_exception):
            raise _not_whole(path, "A row is damaged")

    revision = _check_backup(path)
    with tempfile.TemporaryDirectory() as folder:
        is_old = revision != known_revisions()[-1]
        file = Path(shutil.copyfile(path, Path(folder, "backup"))) if is_old else path
        with closing(_sqlite(file)) as backup:
            sa.event.listen(backup.engine, "handle_error", blame_backup)
            try:
                if is_old:
                    migrate(backup)
                yield backup
            except DamagedDataError as error:
                raise _not_whole(path, f"{error.what} is damaged") from None
            except (sa.exc.IntegrityError, sa.exc.DataError, ValueError, TypeError):
                raise _not_whole(path, "A row is damaged") from None


def _check_backup(path: Path) -> str:
    """Check all but the blobs, which are checked as they are copied. Returns the schema revision.

    The first release wrote no checksum, so there only SQLite's own checks show damage to a row.
    """
    with path.open("rb") as file:
        header = file.read(_CHECKSUM.stop)
    if (
        header.startswith(b"SQLite")
        and any(header[_CHECKSUM])
        and header[_CHECKSUM] != _checksum(path)
    ):
        raise _not_whole(path, "Its checksum is wrong")
    try:
        with closing(_sqlite(path)) as backup, backup.read() as connection:
            revision, run = schema_revision(connection), connection.exec_driver_sql
            if path.stat().st_size % run("PRAGMA page_size").scalar_one():
                raise _not_whole(path, "It is cut off")  # SQLite would read the rest as zeros
            is_sound = run("PRAGMA integrity_check(1)").scalar() == "ok"
    except (sa.exc.DBAPIError, UnicodeError):
        revision, is_sound = None, False
    if revision is None or not is_sound:
        raise _not_whole(path, "It is damaged, or another kind of file")
    return revision


def _not_whole(path: Path, reason: str) -> SchemaError:
    return SchemaError(
        f"'{path}' is not a whole backup. {reason}, and nothing was restored. Copy it again, or "
        "give another file that `partwise backup` wrote."
    )


def _checksum(path: Path) -> bytes:
    """The CRC-32 of a backup, less the field that holds it."""
    with path.open("rb") as file:
        crc = zlib.crc32(file.read(_CHECKSUM.stop)[: _CHECKSUM.start])
        while piece := file.read(MIB):
            crc = zlib.crc32(piece, crc)
    return crc.to_bytes(4)


def _holds_anything(connection: sa.Connection) -> bool:
    keys = (datasets.c.name, models.c.name, calibrations.c.name, jobs.c.id)
    return any(connection.scalar(sa.select(sa.func.count(key))) for key in keys)


def _copy(source: sa.Connection, target: sa.Connection) -> None:
    for table in _TABLES:
        options = {"yield_per": 1, "binary": True} if table is blobs else {"yield_per": _BATCH_ROWS}
        batch, size = [], 0
        for row in source.execute(table.select(), execution_options=options).mappings():
            if table is blobs:
                check_blob(source, row["sha256"], row["content"])
                size += len(row["content"])
            batch.append(dict(row))
            if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES:
                target.execute(table.insert(), batch)
                batch, size = [], 0
        if batch:
            target.execute(table.insert(), batch)


def _advance_sequences(connection: sa.Connection) -> None:
    """Postgres doesn't notice ids that were given to it, and would hand them out again."""
    for table in (datasets, photos):
        sequence = sa.func.pg_get_serial_sequence(table.name, "id")
        used = sa.select(sa.func.max(table.c.id)).scalar_subquery()
        connection.execute(
            sa.select(sa.func.setval(sequence, sa.func.greatest(used, sa.func.nextval(sequence))))
        )
