"""Serves the console's files and the API's reference. They hold no data, so they need no key."""

import mimetypes
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

from partwise_service.access import OPEN

# Windows takes these from its registry, where either may be text/plain, which browsers refuse.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).with_name("static"))
_SWAGGER_UI = StaticFiles(packages=[("fastapi_offline", "static")])
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob:",  # photos are fetched with the key, and shown from memory
    "media-src blob:",  # and so are videos
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # the browser refuses to parse any text as markup
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",  # asked for again by ETag, so an upgrade never mixes old and new
}


@router.get("/")
@OPEN
async def get_console(request: Request) -> Response:
    return await get_console_file(request, "index.html")


@router.get("/console/{path:path}")
@OPEN
async def get_console_file(request: Request, path: str) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response


@router.get("/docs")
@OPEN
async def get_reference() -> Response:
    return get_swagger_ui_html(
        title="partwise API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="console/logo.svg",
    )


@router.get("/docs/{path}")
@OPEN
async def get_reference_file(request: Request, path: str) -> Response:
    return await _SWAGGER_UI.get_response(path, request.scope)
