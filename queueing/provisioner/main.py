"""Starts a provisioner on its data folder, and stops it on SIGTERM or Ctrl-C. Its machines and commands run on."""

import asyncio
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import platformdirs

from queueing.client.asynchronous import AsyncClient
from queueing.client.long_running import until_stopped
from queueing.model.errors import Conflict, Invalid
from queueing.provisioner.connection import Connection
from queueing.provisioner.provisioner import Provisioner
from queueing.provisioner.scripts import try_lock
from queueing.provisioner.settings import Settings

log = logging.getLogger(__name__)


def default_folder(url: str, check: str) -> Path:
    """Two services may have checks of the same name."""
    return platformdirs.user_state_path("queueing-provisioner") / sha256(f"{url} {check}".encode()).hexdigest()[:12]


def run(settings: Settings, token: str) -> None:
    """It takes over the process's signals, so call it from the main thread."""
    with _locked(settings.data_dir, settings.check) as id:
        try:
            asyncio.run(_serve(settings, token, id))
        except* OSError as errors:
            raise Invalid(f"The provisioner cannot use {settings.data_dir}: {errors.exceptions[0]}") from None


@contextmanager
def _locked(folder: Path, check: str) -> Iterator[str]:
    """Yields the provisioner's id. A machine that was recorded with that id has its create's lock in this folder."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (status := folder.stat()).st_uid != os.geteuid() or status.st_mode & 0o022:
        raise Invalid(f"Others can write to {folder}. Give the provisioner a folder of its own: --data-dir.")
    with open(os.open(folder / "provisioner", os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
        if not try_lock(file.fileno()):
            raise Conflict(f"Another provisioner is running on {folder}. Stop it, or give this one another --data-dir.")
        id, _, served = file.read().strip().partition(" ")
        if served != check:
            if any(folder.glob("machines/*")):
                raise Invalid(f"{folder} has machines of another check. Use that --check, or another --data-dir.")
            id = secrets.token_hex(16)
            file.seek(0)
            file.truncate()
            print(id, check, file=file, flush=True)
            os.fsync(file.fileno())
        yield id


async def _serve(settings: Settings, token: str, id: str) -> None:
    async with AsyncClient(settings.url, token) as client:
        provisioner = Provisioner(Connection(client), settings, id)
        await until_stopped(provisioner.run())
        if left := sum(not each.is_forgotten for each in provisioner.machines.values()):
            log.warning("Machines left: %d. None is destroyed until a provisioner runs again.", left)
