"""Finds free TCP ports on the loopback interface."""

import random
import socket

from queueing.listening import LOOPBACK
from queueing.local.errors import CannotRun

HOST = LOOPBACK

# These are below the kernel's range for outgoing connections, so none takes a server's port during a restart.
_CANDIDATES = range(20000, 32000)


def why_unusable(port: int, host: str = HOST) -> str | None:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except UnicodeError:
        return "that is not a host name"
    except OSError as error:
        return str(error.strerror).partition(" (")[0].lower()
    return None


def free_port(preferred: int | None = None) -> int:
    for port in (preferred, *random.SystemRandom().sample(_CANDIDATES, 100)):
        if port and not why_unusable(port):
            return port
    raise CannotRun(f"No port is free on {HOST}. Check that the loopback interface is up.")
