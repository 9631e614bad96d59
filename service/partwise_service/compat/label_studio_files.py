"""Fetches a task's photo from the one configured Label Studio, and from nowhere else."""

import base64
import json
import re
import time
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qs, quote, unquote, urlencode, urlsplit

from partwise.errors import ImageError, LimitError, PartwiseError
from partwise.limits import MAX_IMAGE_BYTES, MIB
from partwise_service.compat.bodies import from_base64
from partwise_service.errors import UpstreamError
from partwise_service.settings import Settings

_TIMEOUT_S = 10  # for each read, and again for a whole file
_BUCKET_SCHEMES = ("s3", "gs", "azure-blob")
_UPLOAD = re.compile(r"(?:.*?/data/|/?)(upload/.+)")


class LabelStudioFiles:
    """For one batch of tasks. It keeps an access token for as long as the batch lasts."""

    def __init__(self, settings: Settings) -> None:
        self._base = str(settings.label_studio_url or "").rstrip("/")
        token = settings.label_studio_token
        self._token = token.get_secret_value().strip() if token else None
        self._is_personal = bool(self._token and self._token.count(".") == 2)  # it is a JWT
        self._authorization = f"Token {self._token}" if self._token else None
        if self._is_personal:
            self._authorization = None
        self._opener = urllib.request.build_opener(_SameOriginOnly)

    def fetch(self, address: str, task_id: int | None) -> bytes:
        """Raises UpstreamError if no task can succeed, and another error if only this one fails."""
        if address.startswith("data:"):
            return from_base64(address.encode(errors="replace"))
        if not self._base:
            raise UpstreamError(
                "partwise doesn't know where Label Studio is. Set PARTWISE_LABEL_STUDIO_URL and "
                "PARTWISE_LABEL_STUDIO_TOKEN."
            )
        for path in self._paths(address, task_id):
            try:
                return self._get(path)
            except HTTPError as error:
                status = error.code
        raise ImageError(f"Label Studio answered {status} for the task's photo.")

    def _paths(self, address: str, task_id: int | None) -> list[str]:
        """Where to ask, in turn. Paths are built anew, so a task can't name another route."""
        try:
            url, own = urlsplit(address), _origin(address) == _origin(self._base)
        except ValueError:
            raise ImageError("The task's photo has an address that can't be read.") from None
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if url.scheme in _BUCKET_SCHEMES and task_id is not None:
            uri = base64.urlsafe_b64encode(address.encode()).decode()
            return [f"/tasks/{task_id}/presign/?{urlencode({'fileuri': uri})}"]
        if url.path.rstrip("/").endswith("/data/local-files") and "d" in query:
            return [f"/data/local-files/?{urlencode({'d': query['d']})}"]
        is_stored = url.path.endswith("/storage-data/uploaded/")
        upload = _UPLOAD.fullmatch(query.get("filepath", "") if is_stored else unquote(url.path))
        if upload and (own or not url.netloc) and ".." not in re.split(r"[/\\]", upload[1]):
            stored = f"/storage-data/uploaded/?{urlencode({'filepath': upload[1]})}"
            return [stored] if is_stored else [f"/data/{quote(upload[1])}", stored]
        raise ImageError(
            f"The task's photo is not a file of the Label Studio at {self._base}, and partwise "
            "fetches from nowhere else. Upload it there, or serve it through a storage."
        )

    def _get(self, path: str) -> bytes:
        fresh = self._is_personal and not self._authorization
        if fresh:
            self._refresh()
        try:
            return self._send(path)
        except HTTPError as error:
            if error.code != 401:
                raise
        if fresh or not self._is_personal:
            raise self._refused()
        self._authorization = None  # it has expired
        return self._get(path)

    def _refresh(self) -> None:
        try:
            reply = self._send("/api/token/refresh/", json.dumps({"refresh": self._token}).encode())
            self._authorization = f"Bearer {json.loads(reply)['access']}"
        except (HTTPError, ValueError, KeyError, TypeError):
            raise self._refused() from None

    def _refused(self) -> PartwiseError:
        token = "personal access token" if self._is_personal else "legacy token"
        tried = f"refused the {token}" if self._token else "needs a token"
        return UpstreamError(
            f"Label Studio {tried}. Make a personal access token under Account & Settings, and "
            "set PARTWISE_LABEL_STUDIO_TOKEN to it."
        )

    def _send(self, path: str, body: bytes | None = None) -> bytes:
        headers = {"Authorization": self._authorization} if self._authorization else {}
        request = urllib.request.Request(
            self._base + path, body, headers | {"Content-Type": "application/json"}
        )
        content, deadline = bytearray(), time.monotonic() + _TIMEOUT_S
        try:
            with self._opener.open(request, timeout=_TIMEOUT_S) as reply:
                while piece := reply.read1(MIB):
                    content += piece
                    if len(content) > MAX_IMAGE_BYTES or time.monotonic() > deadline:
                        raise LimitError(
                            f"The task's photo is past {MAX_IMAGE_BYTES // MIB} MiB, or took over "
                            f"{_TIMEOUT_S} s to fetch."
                        )
        except HTTPError as error:
            error.close()
            raise
        except (OSError, HTTPException) as error:
            raise UpstreamError(
                f"Label Studio at {self._base} doesn't answer ({error}). "
                "Check PARTWISE_LABEL_STUDIO_URL."
            ) from None
        return bytes(content)


class _SameOriginOnly(urllib.request.HTTPRedirectHandler):
    """Following a redirect elsewhere would send the token there."""

    def redirect_request(
        self, req: urllib.request.Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> urllib.request.Request | None:
        if _origin(newurl) != _origin(req.full_url):
            fp.close()
            raise ImageError(
                "Label Studio sent partwise to another host for the task's photo. Turn off "
                "pre-signed URLs for that storage."
            )
        return super().redirect_request(req, fp, code, msg, headers, newurl)


def _origin(address: str) -> tuple[str, str | None, int]:
    url = urlsplit(address)
    return url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80)
