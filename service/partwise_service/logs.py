"""One JSON object a line on standard error, with the request's or job's id, and no secrets."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from partwise_service.settings import Settings

# The fields that every line logged in this context carries.
log_context: ContextVar[dict[str, str]] = ContextVar("log_context")


class JsonFormatter(logging.Formatter):
    """A record's `fields`, given through `extra`, become fields of its line."""

    def __init__(self, secrets: list[str]) -> None:
        super().__init__()
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        texts = {"message": record.getMessage(), **log_context.get({})}
        texts |= getattr(record, "fields", {})
        if record.exc_info:
            texts["exception"] = self.formatException(record.exc_info)
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        return json.dumps(line | {name: self._hide(value) for name, value in texts.items()})

    def _hide(self, value: object) -> object:
        return hide_secrets(value, self._secrets) if isinstance(value, str) else value


def hide_secrets(text: str, secrets: list[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):  # one may hold another
        text = text.replace(secret, "***")
    return text


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(settings.secrets))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("partwise_service").setLevel(settings.log_level.upper())
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it adds one for plain text
    logging.captureWarnings(True)
