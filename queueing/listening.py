"""Where the API listens, and whether with TLS."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

from queueing.tls import Certificate

LOOPBACK = "127.0.0.1"
_EVERY_ADDRESS = ("0.0.0.0", "::", "")


class Listening(NamedTuple):
    host: str = LOOPBACK
    certificate: Certificate | None = None

    @property
    def is_plain_on_loopback(self) -> bool:
        """Whether http://127.0.0.1 reaches it."""
        return self.certificate is None and self.host in (LOOPBACK, "0.0.0.0")

    def cautions(self) -> list[str]:
        if self.certificate:
            return self.certificate.cautions()
        if _is_loopback(self.host):
            return []
        return [
            f"The API listens on {self.host} without TLS, so tokens cross the network in clear, and whoever reads one "
            "can use it. Give --tls-cert and --tls-key, unless only a proxy with TLS can reach the port."
        ]

    def url(self, port: int) -> str:
        """Returns the URL for other machines. Under TLS its host is one that the certificate names, if it can be."""
        host = socket.gethostname() if self.host in _EVERY_ADDRESS else self.host
        names = [each for each in self.certificate.names if "*" not in each] if self.certificate else []
        if names and (host not in names or self.host in _EVERY_ADDRESS):
            host = min(names, key=lambda name: _is_loopback(name) != _is_loopback(self.host))
        return f"{'https' if self.certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
