"""The environment variables that configure the server processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from queueing.model.errors import QueueingError

DATABASE_URL = "QUEUEING_DATABASE_URL"
LISTEN_URL = "QUEUEING_DATABASE_LISTEN_URL"
REDIS_URL = "QUEUEING_REDIS_URL"
ADMIN_TOKEN = "QUEUEING_ADMIN_TOKEN"
DASHBOARD_PASSWORD = "QUEUEING_DASHBOARD_PASSWORD"
TLS_CERT = "QUEUEING_TLS_CERT"
TLS_KEY = "QUEUEING_TLS_KEY"

_EXAMPLES = {
    DATABASE_URL: "postgresql://queueing:PASSWORD@localhost/queueing",
    REDIS_URL: "redis://localhost:6379/0",
    ADMIN_TOKEN: "the output of `openssl rand -hex 32`",
}


def listen_url() -> str | None:
    """Returns a second URL of the database, for LISTEN, which does not work through a transaction pooler."""
    return os.environ.get(LISTEN_URL, "").strip() or None


def required(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value:
        raise SystemExit(f"{name} is not set. Set it, for example to {_EXAMPLES[name]}, or use `queueing up`.")
    return value


@contextmanager
def exiting_if_unusable() -> Iterator[None]:
    """Ends a starting process with one plain line if a setting is refused."""
    try:
        yield
    except QueueingError as error:
        raise SystemExit(error.detail) from None
