"""The hosts of a connection string, in the order in which new connections try them.

The driver always begins with the first, and waits out the whole time-out if that one has vanished. So the host that
last took a connection goes first, and one that has stopped answering goes last.
"""

from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

_LISTS = ("host", "hostaddr", "port")


class Server(NamedTuple):
    """Where one connection leads. A name may have several addresses, and another after a failover."""

    host: str
    hostaddr: str
    port: str

    @classmethod
    def of(cls, connection: psycopg.Connection[Any]) -> "Server":
        found = connection.pgconn
        return cls(found.host.decode(), found.hostaddr.decode(), found.port.decode())


def count(parameters: dict[str, Any]) -> int:
    return max(len(str(parameters.get(name, "")).split(",")) for name in ("host", "hostaddr"))


class Hosts:
    def __init__(self, conninfo: str) -> None:
        self._conninfo = conninfo
        parameters = conninfo_to_dict(conninfo)
        self._order = list(range(count(parameters)))
        # A single port is that of every host. Lists of any other length are left for the driver to refuse.
        lists = {name: str(parameters[name]).split(",") for name in _LISTS if name in parameters}
        self._lists = {name: values for name, values in lists.items() if len(values) == len(self._order) > 1}

    def conninfo(self, server: Server | None = None) -> str:
        """Returns it for all hosts, or for that server alone."""
        if server is not None:
            return make_conninfo(self._conninfo, **server._asdict())
        order = self._order
        lists = {name: ",".join(values[index] for index in order) for name, values in self._lists.items()}
        return make_conninfo(self._conninfo, **lists)

    def put_first(self, server: Server) -> None:
        self._order = sorted(self._order, key=lambda index: not self._leads_to(index, server))

    def put_last(self, server: Server) -> None:
        self._order = sorted(self._order, key=lambda index: self._leads_to(index, server))

    def _leads_to(self, index: int, server: Server) -> bool:
        return all(values[index] in ("", getattr(server, name)) for name, values in self._lists.items())
