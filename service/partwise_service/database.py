"""The one database, SQLite or Postgres, behind two kinds of transaction.

Writers take turns on both: SQLite knows no other way, and on Postgres each takes one advisory lock.
So a check and the write that follows it can't be raced, whatever the tables. The price is that a
write must be short. Detection never writes, and readers never wait.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

Row = sa.Row[*tuple[Any, ...]]
Select = sa.Select[*tuple[Any, ...]]
Json = sa.JSON(none_as_null=True)
Key = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # only INTEGER counts up on SQLite

_WRITE_LOCK = int.from_bytes(b"partwise")
_WAIT_S = 30  # for a turn to write, or for a connection
_BINARY_FORMAT = 1  # libpq's
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Text(sa.TypeDecorator[str]):
    """Text without NUL and lone surrogates, which a file's name may hold and a database may not."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _UNSTORABLE.sub("\ufffd", value)


class Time(sa.TypeDecorator[datetime]):
    """A moment in UTC, which SQLite would return without its zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


class Database:
    """A pool of connections. It connects on first use."""

    def __init__(self, url: sa.URL) -> None:
        self.url = url
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.engine = sa.create_engine(
            url,
            connect_args=connect_args(url),
            pool_size=4,
            max_overflow=12,
            pool_timeout=_WAIT_S,
            pool_pre_ping=self.file is None,
            hide_parameters=True,
            json_serializer=lambda value: to_json(value, by_alias=True).decode(),
            json_deserializer=from_json,
        )
        sa.event.listen(self.engine, "connect", _set_up_sqlite if self.file else _set_up_postgres)
        if self.file is None:
            sa.event.listen(self.engine, "before_cursor_execute", _choose_format)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A transaction that sees one moment of the database."""
        with self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()  # a rollback would discard psycopg's prepared statements

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that no other writer overlaps. It commits unless the block raises."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.file else f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
            )
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def connect_args(url: sa.URL) -> dict[str, Any]:
    """Timeouts, so that a database that vanishes without a word is noticed. The URL's own win."""
    if url.drivername == "sqlite":
        return {"timeout": _WAIT_S}
    timeouts = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
    return {name: value for name, value in timeouts.items() if name not in url.query}


def _set_up_sqlite(connection: Any, record: object) -> None:
    connection.executescript(
        """
        PRAGMA foreign_keys = ON;
        PRAGMA synchronous = FULL;
        PRAGMA journal_size_limit = 67108864;
        PRAGMA secure_delete = FAST; -- or some builds log a page of zeros for each one freed
        """
    )


def _set_up_postgres(connection: Any, record: object) -> None:
    # A frozen process that holds the write lock must not stop all the others for ever.
    connection.execute(
        f"SET lock_timeout = '{_WAIT_S}s'; SET idle_in_transaction_session_timeout = '60s'"
    )
    connection.commit()


def _choose_format(
    connection: object, cursor: Any, statement: str, parameters: object, context: Any, many: bool
) -> None:
    """Honour the execution option `binary`. As hex text, 512 MiB pass Postgres's limit on a row."""
    if context.execution_options.get("binary"):
        cursor.format = _BINARY_FORMAT
