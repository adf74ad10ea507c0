"""Finds the service: by the environment, or else the `queueing up` on this machine."""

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


def connect(*, impatient: bool = False) -> "Client":
    from queueing.client import Client
    from queueing.client.calls import RETRY_SECONDS
    from queueing.local.errors import CannotRun
    from queueing.local.folder import DataFolder

    patience = {"timeout": 1, "retry_seconds": 0} if impatient else {"retry_seconds": RETRY_SECONDS}
    url, token = os.environ.get(URL, "").strip().rstrip("/"), os.environ.get(TOKEN, "").strip()
    if url and token:
        return Client(url, token, **patience)
    # As after a failed `QUEUEING_TOKEN=$(queueing token create ...)`, which must not fall back on the admin's token.
    if TOKEN in os.environ and not token:
        raise Unauthenticated(f"{TOKEN} is set but empty. Give it a token, or unset it.")
    folder = DataFolder(Path(chosen) if (chosen := os.environ.get(DATA_DIR)) else None)
    local = folder.addresses()
    # The local token goes to the local service only.
    if local and url in ("", local.url):
        return Client(local.url, token or local.token, **patience)
    if url:
        raise Unauthenticated(f"{URL} is set but {TOKEN} is not. Set it to a token of that service.")
    raise CannotRun(f"No `queueing up` is running on {folder.path}. Start one, or set {URL} and {TOKEN}.")


def default_namespace() -> str:
    """A token with one namespace need not name it."""
    from queueing.model.tokens import PREFIX

    # The admin token from the environment has them all, which spares most commands a request.
    if not os.environ.get(TOKEN, "").strip().startswith(PREFIX):
        return "default"
    with connect() as client:
        namespaces = client.whoami().namespaces or ()
    return namespaces[0] if len(namespaces) == 1 else "default"


def persistently(call: Callable[[], T], deadline: float = float("inf")) -> T:
    """For commands that wait anyway: a service that has answered once is worth waiting for through a restart."""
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
