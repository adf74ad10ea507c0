"""Serves the web page and the interactive API reference. Neither needs a token, nor loads from another host."""

import base64
import hashlib
import re

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from queueing.api.auth.permissions import public

router = APIRouter(include_in_schema=False)

_OWN_ORIGIN = "default-src 'none'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
# With Trusted Types the browser itself refuses to turn any string into markup.
_PAGE_POLICY = (
    f"{_OWN_ORIGIN}; script-src 'self'; style-src 'self'; img-src 'self'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_page_files = StaticFiles(packages=[("queueing.api", "web")])
_swagger_files = StaticFiles(packages=[("fastapi_offline", "static")])


def _with_security_headers(response: Response, policy: str = _PAGE_POLICY) -> Response:
    response.headers.update(
        {
            "Content-Security-Policy": policy,
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            # The browser revalidates on every use, so that an upgrade never mixes old modules with new ones.
            "Cache-Control": "no-cache",
        }
    )
    return response


@router.api_route("/", methods=["GET", "HEAD"])
@public
async def page(request: Request) -> Response:
    return _with_security_headers(await _page_files.get_response("index.html", request.scope))


@router.get("/static/{path:path}")
@public
async def page_file(request: Request, path: str) -> Response:
    return _with_security_headers(await _page_files.get_response(path, request.scope))


@router.get("/docs")
@public
async def reference() -> Response:
    html = bytes(
        get_swagger_ui_html(
            openapi_url="/openapi.json",
            title="queueing API",
            swagger_js_url="/docs/swagger-ui-bundle.js",
            swagger_css_url="/docs/swagger-ui.css",
            swagger_favicon_url="/static/icon.svg",
            swagger_ui_parameters={"validatorUrl": None},
        ).body
    )
    (script,) = re.findall(rb"<script>(.*?)</script>", html, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    return _with_security_headers(
        HTMLResponse(html),
        f"{_OWN_ORIGIN}; script-src 'self' 'sha256-{digest}'; style-src 'self' 'unsafe-inline'; img-src 'self' data:",
    )


@router.get("/docs/{name}")
@public
async def reference_file(request: Request, name: str) -> Response:
    return _with_security_headers(await _swagger_files.get_response(name, request.scope))
