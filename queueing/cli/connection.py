"""Finds the service: by the environment, or else the `queueing up` on this machine."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from queueing.cli.options import DATA_DIR
from queueing.model.errors import Unauthenticated, Unavailable

if TYPE_CHECKING:
    from queueing.client import Client

URL = "QUEUEING_URL"
TOKEN = "QUEUEING_TOKEN"
DASHBOARD_URL = "QUEUEING_DASHBOARD_URL"


def connect() -> "Client":
    from queueing.client import Client
    from queueing.local.folder import DataFolder

    url, token = os.environ.get(URL, "").strip().rstrip("/"), os.environ.get(TOKEN, "").strip()
    if url and token:
        return Client(url, token)
    folder = DataFolder(Path(chosen) if (chosen := os.environ.get(DATA_DIR)) else None)
    local = folder.addresses()
    # The local token goes to the local service only.
    if local and url in ("", local.url):
        return Client(local.url, token or local.token)
    if url:
        raise Unauthenticated(f"{URL} is set but {TOKEN} is not. Set it to a token of that service.")
    raise Unavailable(f"No `queueing up` is running on {folder.path}. Start one, or set {URL} and {TOKEN}.")
