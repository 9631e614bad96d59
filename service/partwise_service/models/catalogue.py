"""The versions, the one that each name serves, and the calibrations: in memory, for detection."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from partwise.bundle.trees import from_tree
from partwise.geometry.plane import PlaneCalibration
from partwise_service.calibrations.tables import calibrations
from partwise_service.database import Database
from partwise_service.errors import NotFoundError
from partwise_service.models.store import no_such_model, no_such_version
from partwise_service.models.tables import catalogue, models, versions

POLL_S = 0.4  # so that every replica sees a change within a second
_FRESH_S = 3


@dataclass(frozen=True)
class Served:
    """One version of a model, and its bundle's hash."""

    name: str
    version: int
    sha256: str


class Catalogue:
    """While the database is away, it keeps answering with what it last saw."""

    def __init__(self, database: Database, on_refresh: Callable[[set[str]], None]) -> None:
        self._database, self._on_refresh = database, on_refresh
        self._entries: dict[tuple[str, int | None], Served] = {}
        self.planes: dict[str, PlaneCalibration] = {}
        self._stamp: str | None = None
        self._refreshed = float("-inf")
        self._lock = threading.Lock()

    @property
    def is_fresh(self) -> bool:
        """Whether the database answered lately."""
        return time.monotonic() - self._refreshed < _FRESH_S

    def find(self, name: str, version: int | None) -> Served | None:
        """From memory alone. With no version: the pinned one, or else the newest."""
        return self._entries.get((name, version))

    def entries(self) -> list[tuple[tuple[str, int | None], Served]]:
        return list(self._entries.items())

    def resolve(self, name: str, version: int | None) -> Served:
        """Like `find`, but asks the database first, and raises `NotFoundError`."""
        self.refresh()
        if served := self.find(name, version):
            return served
        raise no_such_version(name, version) if self.find(name, None) else no_such_model(name)

    def refresh(self) -> None:
        # The lock comes before the first query, or an older view could replace a newer one.
        with self._database.read() as connection, self._lock:
            stamp = connection.scalar(sa.select(catalogue.c.stamp))
            if stamp != self._stamp:
                self.planes = {
                    row.name: from_tree(row.plane, PlaneCalibration)
                    for row in connection.execute(sa.select(calibrations))
                }
                self._entries, self._stamp = _read_entries(connection), stamp
                self._on_refresh({served.sha256 for served in self._entries.values()})
            self._refreshed = time.monotonic()


def no_such_calibration(name: str) -> NotFoundError:
    return NotFoundError(
        f"There is no calibration '{name[:100]}'. GET /v1/calibrations lists them."
    )


def _read_entries(connection: sa.Connection) -> dict[tuple[str, int | None], Served]:
    query = (
        sa.select(versions.c.model, versions.c.version, versions.c.sha256, models.c.pinned_version)
        .join(models)
        .order_by(versions.c.version)
    )
    entries: dict[tuple[str, int | None], Served] = {}
    for name, version, sha256, pinned in connection.execute(query):
        entries[name, version] = Served(name, version, sha256)
        if pinned in (None, version):
            entries[name, None] = entries[name, version]
    return entries
