"""Who may call a route: by its key or, with no key, only programs on this machine."""

import base64
import hmac
import ipaddress
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import SecretStr

from partwise.limits import MIB
from partwise_service.errors import ForbiddenError, UnauthorisedError
from partwise_service.settings import Settings

MAX_JSON_BYTES = 8 * MIB

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Right = Literal["detect", "label_studio", "manage"]
Lane = Literal["probe", "detect", "upload", "export", "other"]


@dataclass(frozen=True)
class Policy:
    """A route's key and limits, which the gate enforces before the body is read.

    Use it as a decorator on the route's function. A route with none gets these defaults.
    """

    right: Right | None = "manage"  # None: open, or the route checks a key of its own form
    lane: Lane = "other"  # each admits a number of requests at once, so none starves another
    max_bytes: int | None = MAX_JSON_BYTES  # None: PARTWISE_MAX_UPLOAD_MB

    def __call__(self, endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["policy"] = self
        return endpoint


OPEN = Policy(right=None)
ZIP_UPLOAD = Policy(lane="upload", max_bytes=None)


def require_key(settings: Settings, key: str | None, right: Right) -> None:
    """Raise unless `key` gives the right. With no key set, everybody has every right."""
    if settings.api_key is None:
        return
    if not key:
        raise UnauthorisedError("This service needs a key. Send 'Authorization: Bearer KEY'.")
    if _matches(key, settings.api_key):
        return
    if _matches(key, settings.label_studio_key):
        rights = ["label_studio"]
    elif _matches(key, settings.detect_key):
        # With a Label Studio to fetch from, its routes can show what any of its photos holds.
        rights = ["detect"] if settings.label_studio_url else ["detect", "label_studio"]
    else:
        raise UnauthorisedError("The key is wrong. Send the value of PARTWISE_API_KEY.")
    if right not in rights:
        allowed = "detection" if "detect" in rights else "Label Studio's routes"
        lesser = "PARTWISE_LABEL_STUDIO_KEY or " if right == "label_studio" else ""
        raise ForbiddenError(
            f"This key allows only {allowed}. Send the value of {lesser}PARTWISE_API_KEY."
        )


def header_key(authorization: str, *, basic: bool = False) -> str | None:
    """The key in an Authorization header: a bearer token or, if allowed, a Basic password."""
    scheme, _, value = authorization.partition(" ")
    if basic and scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else None


@lru_cache(maxsize=16)  # on the path of every detection
def require_local(host: str, origin: str | None) -> None:
    """Refuse what a web page could send: by its own name rebound to loopback, or across sites."""
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        local = False
    if not local:
        raise ForbiddenError(
            "With no key, this service answers only to localhost and 127.0.0.1. Set "
            "PARTWISE_API_KEY to serve it under another name."
        )
    if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
        raise ForbiddenError(
            "With no key, this service refuses requests from other sites' pages. Set "
            "PARTWISE_API_KEY to allow them."
        )


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _matches(given: str, key: SecretStr | None) -> bool:
    texts = (given, key.get_secret_value() if key else "")
    return hmac.compare_digest(*(text.encode(errors="replace") for text in texts))
