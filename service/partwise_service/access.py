"""Who may do what: two keys or, with no key, only programs on this machine."""

import hmac
import ipaddress
from typing import Literal
from urllib.parse import urlsplit

from partwise_service.errors import ForbiddenError, UnauthorisedError
from partwise_service.settings import Settings

Right = Literal["detect", "manage"]


def require_key(settings: Settings, key: str | None, right: Right) -> None:
    """Raise unless `key` gives the right. With no key set, everybody has every right."""
    if settings.api_key is None:
        return
    if not key:
        raise UnauthorisedError("This service needs a key. Send 'Authorization: Bearer KEY'.")
    if _same(key, settings.api_key.get_secret_value()):
        return
    if settings.detect_key is None or not _same(key, settings.detect_key.get_secret_value()):
        raise UnauthorisedError("The key is wrong. Send the value of PARTWISE_API_KEY.")
    if right != "detect":
        raise ForbiddenError("This key allows only detection. Send the value of PARTWISE_API_KEY.")


def bearer_key(authorization: str | None) -> str | None:
    """The key in an Authorization header."""
    scheme, _, key = (authorization or "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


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


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode(errors="replace"))
