"""The errors that only the service raises. `problems` gives each its HTTP status."""

import errno
import sqlite3

from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from partwise.errors import LimitError, PartwiseError

_POSTGRES_DISK_FULL = "53100"


class NotFoundError(PartwiseError):
    """No dataset, photo, model, version or job goes by that name."""

    code = "not_found"


class ConflictError(PartwiseError):
    """The request doesn't fit what is stored."""

    code = "conflict"


class NameTakenError(ConflictError):
    code = "name_taken"


class StaleRevisionError(ConflictError):
    """Somebody else changed it since the client read it."""

    code = "stale_revision"


class BadRequestError(PartwiseError):
    """A field or parameter is missing or has the wrong form."""

    code = "bad_request"


class UnauthorisedError(PartwiseError):
    code = "unauthorised"


class ForbiddenError(PartwiseError):
    code = "forbidden"


class OverloadedError(PartwiseError):
    code = "overloaded"


class DatabaseUnavailableError(PartwiseError):
    code = "database_unavailable"


class UpstreamError(PartwiseError):
    """Another service, which a request depends on, refuses or doesn't answer."""

    code = "upstream_failed"


class StorageFullError(PartwiseError):
    code = "storage_full"


class SchemaError(PartwiseError):
    """A database or a backup is not one that this release can open."""

    code = "bad_database"


class DamagedDataError(PartwiseError):
    """A stored photo or bundle no longer has its hash."""

    code = "damaged_data"

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is damaged in the database: its bytes have changed since it was stored. "
            "Restore a backup, or delete it and upload it again."
        )
        self.what = what


class JobError(PartwiseError):
    """A job's process or its worker died."""

    code = "job_cut_off"


class JobTimedOutError(PartwiseError):
    code = "job_timed_out"


class DetectionTimedOutError(LimitError):
    code = "detection_timed_out"


class OutOfMemoryError(PartwiseError):
    code = "out_of_memory"


class InternalError(PartwiseError):
    code = "internal_error"


def explain(error: Exception) -> PartwiseError:
    """What to tell a user of any exception. Drivers' own texts may hold addresses, and stay out."""
    if isinstance(error, PartwiseError):
        return error
    if isinstance(error, MemoryError):
        return OutOfMemoryError(
            "partwise ran out of memory. Give it more, or use fewer or smaller photos."
        )
    if is_full_disk(error):
        return StorageFullError(
            "The disk is full or can't be written, and nothing was stored. Free some space, for "
            "example by deleting datasets or old versions, and try again."
        )
    if isinstance(error, OperationalError | PoolTimeoutError) or (
        isinstance(error, DBAPIError) and error.connection_invalidated
    ):
        return DatabaseUnavailableError("The database doesn't answer. Try again in a moment.")
    return InternalError("partwise failed where it should not. The service's log has the cause.")


def is_full_disk(error: BaseException) -> bool:
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(cause, sqlite3.Error):
        primary_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        return primary_code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    if isinstance(cause, OSError):
        no_folder = "No usable temporary directory" in str(cause)  # `tempfile` could write in none
        return no_folder or cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
