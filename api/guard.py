"""The bearer token, checked in front of the router so that no /v1 route can be left open."""

import hmac

from starlette.types import ASGIApp, Receive, Scope, Send

from api.problems import problem_response
from api.wire import header
from queueing.model.errors import Unauthenticated


class Guard:
    def __init__(self, app: ASGIApp, admin_token: str) -> None:
        self._app = app
        self._admin_token = admin_token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith("/v1") and (refusal := self._refusal(scope)):
            await problem_response(refusal)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, scope: Scope) -> Unauthenticated | None:
        scheme, _, token = header(scope, b"authorization").partition(b" ")
        if scheme.lower() != b"bearer":
            return Unauthenticated("Send the header `Authorization: Bearer TOKEN`; `queueing env` prints the token")
        if not hmac.compare_digest(token.strip(), self._admin_token):
            return Unauthenticated("The token is not valid; `queueing env` prints the token of a running `queueing up`")
        return None
