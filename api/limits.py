"""Middleware that refuses a request before its body is read.

It refuses one that is too large, has text that Postgres cannot store, or asks for a dry run where there is none.
"""

import re
from itertools import pairwise
from urllib.parse import parse_qsl, unquote_to_bytes

from starlette.types import ASGIApp, Receive, Scope, Send

from queueing.api.errors import TOO_LARGE, problem_response
from queueing.api.wire import MAX_BODY, header
from queueing.manifests.formats.values import UNSTORABLE_REMEDY
from queueing.manifests.problems import printable
from queueing.model.errors import Invalid, QueueingError, TooLarge, Unreadable

_HAVE_A_DRY_RUN = ("/v1/apply", "/v1/repair", "/v1/workloads")
_DRY_RUN = re.compile("dry[-_]?run", re.IGNORECASE)
_UNSTORABLE = re.compile(rb"\0|\xed[\xa0-\xbf]")  # It matches NUL, or a surrogate encoded as UTF-8.
_LONGEST_NUMBER = 100  # The parser takes any number of leading zeros, and `int` does not.
_NAMED_AFTER = {b"namespaces": "namespace", b"checks": "check"}


class RequestLimits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := _too_large(scope) or _unstorable(scope) or _false_dry_run(scope)):
            await problem_response(refusal)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _too_large(scope: Scope) -> QueueingError | None:
    """Refuses a Content-Length above the limit, which FastAPI would do in plain text.

    FastAPI itself counts the bytes of a body that declares no length.
    """
    if len(declared := header(scope, b"content-length")) > _LONGEST_NUMBER:
        return Unreadable("Content-Length has too many digits; leave out its leading zeros")
    return TooLarge(TOO_LARGE) if int(declared or 0) > MAX_BODY else None


def _unstorable(scope: Scope) -> QueueingError | None:
    path, query, key = scope["raw_path"], scope["query_string"], header(scope, b"idempotency-key")
    # Only the API stores what it is sent. Elsewhere such a path is just a file that does not exist.
    if not (b"%" in path or b"%" in query or key) or not scope["path"].startswith("/v1"):
        return None
    if not _UNSTORABLE.search(b" ".join([unquote_to_bytes(path), unquote_to_bytes(query), key])):
        return None
    segments, parameters = path.split(b"/"), query.split(b"&")
    # The routes of machines call the check `check`, since `name` is the machine's.
    named_after = _NAMED_AFTER | ({b"admissionchecks": "check"} if segments[4:5] == [b"machines"] else {})
    places = [
        *((named_after.get(before, "name"), each) for before, each in pairwise(segments)),
        *((printable(each.partition(b"=")[0].decode("latin-1")), each) for each in parameters),
    ]
    field = next((name for name, each in places if _UNSTORABLE.search(unquote_to_bytes(each))), "Idempotency-Key")
    return Invalid(f"The request's {field} {UNSTORABLE_REMEDY}", field=field)


def _false_dry_run(scope: Scope) -> QueueingError | None:
    """Refuses a misspelt or misplaced dryRun.

    Other unknown parameters are ignored, but here that would do the real thing.
    """
    if scope["method"] == "GET" or not scope["query_string"]:
        return None
    names = [name for name, _ in parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)]
    if names.count("dryRun") > 1:
        return Invalid("The query parameter dryRun is given more than once, so nothing was done", field="dryRun")
    for name in names:
        if _DRY_RUN.search(name) and not (name == "dryRun" and scope["path"] in _HAVE_A_DRY_RUN):
            return Invalid(
                f"The query parameter {name} is not known here, so nothing was done; "
                f"dryRun=true works on {', '.join(_HAVE_A_DRY_RUN)}",
                field=name,
            )
    return None
