"""The agent of `queueing up --agent`: its token, and its process.

Its pods' supervisors have sessions of their own and do not inherit its pid file, so stopping it leaves them running.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from queueing import logs
from queueing.agent import accounts, machine
from queueing.client import Client, NotFound, Unauthenticated
from queueing.local.account import server_account
from queueing.local.child import Program
from queueing.local.errors import CannotRun

NAME = "agent"


class AgentOptions(NamedTuple):
    """The values of the flags of `queueing agent`."""

    node: str
    labels: Sequence[str] = ()
    resources: Sequence[str] = ()
    namespaces: Sequence[str] = ()

    def check(self) -> None:
        """Refuses what would let commands reach the database, before anything is started."""
        machine.check_name(self.node)
        for account in accounts.accounts_for(self.namespaces).values():
            if account.ids is not None and account.ids[0] == server_account().uid:
                raise CannotRun(
                    f"Commands cannot run as {account.name}, since Postgres does, and they could change its data. "
                    "Name another account: --namespace NAMESPACE=ACCOUNT."
                )


def token_for(options: AgentOptions, url: str, admin_token: str, kept: str | None) -> str:
    """Returns the kept token if it still fits, and otherwise a new one. It covers only the agent's namespaces."""
    name, namespaces = f"up-{options.node}"[:63].rstrip("-."), sorted(accounts.accounts_for(options.namespaces))
    if kept:
        with suppress(Unauthenticated), Client(url, kept) as client:
            if ((found := client.whoami()).name, found.namespaces) == (name, namespaces):
                return kept
    with Client(url, admin_token) as client:
        # A restored database has the token, and a new data folder lacks its secret.
        if any((each.name, each.role) == (name, "agent") for each in client.list_tokens()):
            with suppress(NotFound):
                client.revoke_token(name)
        return client.create_token(name, "agent", namespaces=namespaces).token


class Agent(Program):
    def __init__(self, folder: Path, options: AgentOptions, url: str, token: str) -> None:
        flags = {
            "name": [options.node],
            "data-dir": [str(folder / NAME / options.node)],
            "label": options.labels,
            "resource": options.resources,
            "namespace": options.namespaces,
        }
        command = [sys.executable, "-P", "-m", "queueing.cli", "agent"]
        command += [f"--{flag}={value}" for flag, values in flags.items() for value in values]
        # It gets neither the admin token nor the servers' URLs.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("QUEUEING_")}
        environment |= {"QUEUEING_URL": url, "QUEUEING_TOKEN": token, logs.FORMAT: "json"}
        super().__init__(NAME, folder, command, environment, self._has_registered)
        (folder / NAME).mkdir(mode=0o700, exist_ok=True)
        self._node = options.node
        self._read_to = self.log.stat().st_size if self.log.exists() else 0

    def warnings(self) -> list[str]:
        size = self.log.stat().st_size
        if size == self._read_to:
            return []
        start = self._read_to if self._read_to < size else 0  # A shorter log has been trimmed.
        with self.log.open("rb") as log:
            log.seek(start)
            lines = [line for line in log if line.endswith(b"\n")]
        self._read_to = start + sum(map(len, lines))
        return [text for line in lines if (text := _warning_in(line.decode(errors="replace")))]

    def _has_registered(self) -> bool:
        return f"Node {self._node} is ready" in self.logged()


def _warning_in(line: str) -> str | None:
    """A line that is not JSON says why the agent has ended."""
    with suppress(ValueError, TypeError, KeyError):
        record = json.loads(line)
        return None if record["level"] == "info" else str(record["message"])
    return line.strip()
