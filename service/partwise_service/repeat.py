"""Calls a function periodically, on a background thread."""

import logging
import threading
from collections.abc import Callable

from partwise_service.errors import InternalError, explain

log = logging.getLogger(__name__)


class Repeat:
    """Calls `function` every `interval_s`, from now until `stop`, through any failure."""

    def __init__(self, name: str, interval_s: float, function: Callable[[], object]) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(interval_s, function), name=name, daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(timeout=2)  # it may be waiting for a database that has gone

    def _run(self, interval_s: float, function: Callable[[], object]) -> None:
        failing = False
        while not self._stopped.wait(interval_s):
            try:
                function()
            except Exception as error:
                if not failing:  # once for each outage, not several times a second
                    unexpected = isinstance(explain(error), InternalError)
                    log.warning("The %s failed: %s", self._thread.name, error, exc_info=unexpected)
                failing = True
            else:
                if failing:
                    log.info("The %s works again.", self._thread.name)
                failing = False
