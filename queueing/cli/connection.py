"""Connects commands to the service that the environment names, or else to this machine's `queueing up`."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from queueing.cli.output.terminal import warn
from queueing.model.errors import Unauthenticated, Unavailable

if TYPE_CHECKING:
    from queueing.client import Client

T = TypeVar("T")

DATA_DIR = "QUEUEING_DATA_DIR"
URL = "QUEUEING_URL"
TOKEN = "QUEUEING_TOKEN"
NAMESPACE = "QUEUEING_NAMESPACE"
DASHBOARD_URL = "QUEUEING_DASHBOARD_URL"


def connect(*, fail_fast: bool = False) -> "Client":
    """Returns a client. With `fail_fast`, each request gets one second and no retry."""
    from queueing.client import Client
    from queueing.client.calls import RETRY_SECONDS
    from queueing.local.errors import CannotRun
    from queueing.local.folder import DataFolder

    timeouts = {"timeout": 1, "retry_seconds": 0} if fail_fast else {"retry_seconds": RETRY_SECONDS}
    url, token = os.environ.get(URL, "").strip().rstrip("/"), os.environ.get(TOKEN, "").strip()
    if url and token:
        return Client(url, token, **timeouts)
    # A failed `QUEUEING_TOKEN=$(queueing token create ...)` leaves it empty. That must not select the admin token.
    if TOKEN in os.environ and not token:
        raise Unauthenticated(f"{TOKEN} is set but empty. Give it a token, or unset it.")
    folder = DataFolder(Path(chosen) if (chosen := os.environ.get(DATA_DIR)) else None)
    local = folder.addresses()
    # The local token goes to the local service only.
    if local and url in ("", local.url):
        return Client(local.url, token or local.token, **timeouts)
    if url:
        raise Unauthenticated(f"{URL} is set but {TOKEN} is not. Set it to a token of that service.")
    raise CannotRun(f"No `queueing up` is running on {folder.path}. Start one, or set {URL} and {TOKEN}.")


def default_namespace(*, fail_fast: bool = False) -> str:
    """Returns the token's namespace if it has exactly one, and otherwise `default`."""
    from queueing.model.tokens import PREFIX

    # A token without the prefix is the admin token, which has every namespace. This saves most commands a request.
    if not os.environ.get(TOKEN, "").strip().startswith(PREFIX):
        return "default"
    with connect(fail_fast=fail_fast) as client:
        namespaces = client.whoami().namespaces or ()
    return namespaces[0] if len(namespaces) == 1 else "default"


def retry_outages(call: Callable[[], T], deadline: float = float("inf")) -> T:
    """Repeats `call` while the service is unavailable, so that a waiting command survives a restart of the service."""
    warned = False
    while True:
        try:
            return call()
        except Unavailable as error:
            if time.monotonic() >= deadline:
                raise
            warn([] if warned else [f"{error.detail.rstrip('.')}. Still trying."])
            warned = True
            time.sleep(1)
