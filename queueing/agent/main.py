"""Starts an agent, and stops it on SIGTERM or Ctrl-C. Its pods run on."""

import asyncio
import logging
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import httpx2

from queueing.agent import accounts, cgroups, data_folder, machine
from queueing.agent.alive_file import AliveFile
from queueing.agent.connection import Connection
from queueing.agent.settings import Settings
from queueing.client.asynchronous import AsyncClient
from queueing.client.long_running import until_stopped
from queueing.model.errors import Invalid

log = logging.getLogger(__name__)


def run(
    url: str,
    token: str,
    *,
    node: str | None,
    labels: Mapping[str, str],
    resources: Mapping[str, str],
    namespaces: Sequence[str],
    data_dir: str | None,
    address: str | None,
    report_seconds: float,
    alive_file: str | None,
) -> None:
    """It takes over the process's signals, so call it from the main thread."""
    if sys.platform != "linux":
        raise Invalid("The agent needs Linux, to find all the processes of a pod. Elsewhere, use `queueing run`.")
    machine.check_name(node := node or machine.node_name())
    if address is not None:
        machine.check_address(address)
    served, hardware = accounts.accounts_for(namespaces), machine.hardware(resources)
    folder = Path(data_dir or data_folder.default_for(node)).expanduser().absolute()
    with data_folder.locked(folder, node) as id:
        for caution in accounts.cautions(served):
            log.warning("%s", caution)
        parents = _cgroups(id)
        host, own_labels = httpx2.URL(url).host, machine.platform_labels() | dict(labels)
        try:
            settings = Settings(node, url, host, address, own_labels, hardware, served, folder, parents, report_seconds)
            asyncio.run(_serve(settings, token, id, AliveFile(alive_file)))
        finally:
            if parents is not None:
                cgroups.release(parents)


def _cgroups(id: str) -> cgroups.Parents | None:
    try:
        return cgroups.prepare(f"queueing-{id[:12]}")
    except OSError as error:
        log.warning("Pods are not held to their CPU and memory, since the agent cannot use cgroups: %s", error)
        return None


async def _serve(settings: Settings, token: str, id: str, alive_file: AliveFile) -> None:
    async with AsyncClient(settings.url, token) as client:
        connection = Connection(client, settings, id, alive_file.touch)
        await until_stopped(connection.run())
        await connection.leave()
