"""Keeps a SQLite database usable on a full disk, where even a deletion needs room in the log.

A reserve file beside the database holds that room, and is given up when the disk is full. While
the disk is short of space, what a deletion frees is handed back to the file system.
"""

import errno
import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from partwise.limits import GIB, MIB
from partwise.saving import replacing
from partwise_service.database import Database

RESERVE_BYTES = 8 * MIB  # for the 4 MiB that the log may still owe the database, and a deletion
_SHORT_BYTES = 8 * GIB  # by default the largest zip, which may have to be spooled on this disk
_NEARLY_FULL_BYTES = GIB
_SHRINK_PAGES = 256  # in one transaction
_INCREMENTAL = 2  # a value of `PRAGMA auto_vacuum`


def check_room(connection: sa.Connection, size: int) -> None:
    """Raise OSError unless `size` more bytes fit in both the log and the database.

    SQLite commits what fits in the log alone. It can then neither empty the log nor write again.
    """
    if connection.dialect.name != "sqlite":
        return
    file = Path(connection.engine.url.database or "")
    unused = _pragma(connection, "freelist_count") * _pragma(connection, "page_size")
    growth = max(0, size - unused)
    if (growth and not keep_reserve(file)) or _free_bytes(file) < size + growth:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def keep_reserve(file: Path) -> bool:
    """Make the reserve if it is missing and leaves as much again free. Says whether it exists."""
    if not _reserve(file).exists() and _free_bytes(file) >= 2 * RESERVE_BYTES:
        with replacing(_reserve(file)) as draft:
            draft.write_bytes(os.urandom(RESERVE_BYTES))  # a file system may compress zeros
    return _reserve(file).exists()


def release_reserve(database: Database) -> None:
    """Give the reserve up, if the disk is full."""
    if database.file and _free_bytes(database.file) < RESERVE_BYTES:
        _reserve(database.file).unlink(missing_ok=True)


def is_nearly_full(database: Database) -> bool:
    return database.file is not None and _free_bytes(database.file) < _NEARLY_FULL_BYTES


def shrink(database: Database) -> None:
    """Hand unused pages back to the file system, for as long as it is short of space."""
    if database.file is None:
        return
    with database.engine.connect() as connection, closing(connection.connection.cursor()) as cursor:
        while (
            _free_bytes(database.file) < _SHORT_BYTES
            and _pragma(connection, "freelist_count")
            and _pragma(connection, "auto_vacuum") == _INCREMENTAL
        ):
            cursor.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
            time.sleep(0.01)  # other writers only poll for their turn
        mode = "TRUNCATE" if is_nearly_full(database) else "PASSIVE"  # the first waits for readers
        cursor.executescript(f"PRAGMA wal_checkpoint({mode})")
    keep_reserve(database.file)


def allow_shrinking(database: Database) -> None:
    """Turn on incremental vacuuming. That rewrites the file once, so only if there is room."""
    if database.file is None:
        return
    with database.engine.connect() as connection, closing(connection.connection.cursor()) as cursor:
        has_room = _free_bytes(database.file) > 2 * database.file.stat().st_size + RESERVE_BYTES
        if has_room and _pragma(connection, "auto_vacuum") != _INCREMENTAL:
            with suppress(sqlite3.OperationalError):  # the temporary folder may lack the room
                cursor.executescript(
                    "PRAGMA auto_vacuum = INCREMENTAL; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
                )


def _pragma(connection: sa.Connection, name: str) -> int:
    return connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()


def _reserve(file: Path) -> Path:
    return file.with_name(f"{file.name}.reserve")


def _free_bytes(file: Path) -> int:
    return shutil.disk_usage(file.parent).free
