"""Loaded by Schemathesis. Long polls answer at once, and the feed never streams."""

from contextlib import suppress

import schemathesis

MAX_WAIT_SECONDS = 3600


def _is_a_wait(value):
    with suppress(TypeError, ValueError, OverflowError):
        return 0 < float(value) <= MAX_WAIT_SECONDS
    return isinstance(value, list) and any(map(_is_a_wait, value))


@schemathesis.hook
def before_call(context, case, kwargs):
    case.headers["Accept"] = "application/json"
    for name in {"timeout", "wait"} & {each.name for each in case.operation.query}:
        # The server gets the bad values as they are, and an absent or empty one would mean its default.
        if (
            case.query.get(name) in (None, "", [], {})
            or isinstance(case.query[name], dict)
            or _is_a_wait(case.query[name])
        ):
            case.query[name] = 0.001
