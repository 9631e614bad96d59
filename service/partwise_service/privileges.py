"""Finds the grants that a Postgres role lacks, so that the service can refuse to start."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import OID

from partwise_service.tables import metadata

_ROW_PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "DELETE")
_TABLES = "SELECT relname, oid FROM pg_class WHERE relkind = 'r' AND relnamespace = :schema"


def missing_grants(connection: sa.Connection) -> Iterator[str]:
    """The SQL that would let this role use the service's tables and DBOS's, or create them."""
    quote, func = connection.dialect.identifier_preparer.quote, sa.func
    role, database, own_schema = connection.execute(
        sa.select(func.current_user(), func.current_database(), func.current_schema())
    ).one()
    for name in (own_schema or "public", "dbos"):
        schema = connection.scalar(sa.select(sa.cast(func.to_regnamespace(quote(name)), OID)))
        if schema is None:
            if not connection.scalar(func.has_database_privilege(database, "CREATE")):
                yield f"GRANT CREATE ON DATABASE {quote(database)} TO {quote(role)};"
            continue
        tables = [
            oid
            for table, oid in connection.execute(sa.text(_TABLES), {"schema": schema})
            if table in metadata.tables or (name == "dbos" and table != "dbos_migrations")
        ]
        needed = ["USAGE"] if tables else ["USAGE", "CREATE"]
        if not _has_all(connection, "schema", [schema], needed):
            yield f"GRANT {', '.join(needed)} ON SCHEMA {quote(name)} TO {quote(role)};"
        if not _has_all(connection, "table", tables, _ROW_PRIVILEGES):
            for objects in ("TABLES", "SEQUENCES"):
                yield f"GRANT ALL ON ALL {objects} IN SCHEMA {quote(name)} TO {quote(role)};"


def _has_all(
    connection: sa.Connection, object_type: str, oids: list[int], privileges: Sequence[str]
) -> bool:
    has = getattr(sa.func, f"has_{object_type}_privilege")
    checks = (has(sa.cast(oid, OID), privilege) for oid in oids for privilege in privileges)
    return bool(connection.scalar(sa.select(sa.and_(sa.true(), *checks))))
