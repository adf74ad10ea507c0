"""Loads the API's TLS certificate and key, and finds out what a client needs in order to verify them."""

import ssl
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from queueing import settings
from queueing.model.errors import Invalid

_NO_CHECK_TIME = ssl.VerifyFlags(0x200000)
"""OpenSSL's X509_V_FLAG_NO_CHECK_TIME, which Python does not name."""
_SOON_DAYS = 14


class Certificate:
    """A certificate with its key. Files that cannot be served raise `Invalid`."""

    def __init__(self, file: Path, key_file: Path) -> None:
        self.file, self.key_file = file.expanduser().absolute(), key_file.expanduser().absolute()
        self.context = _server_context(self.file, self.key_file)
        self._fields = self._as_seen_by(_trusting(self.file, ssl.VERIFY_X509_PARTIAL_CHAIN)) or {}

    @property
    def names(self) -> list[str]:
        """The host names and addresses that it is valid for."""
        return [name for kind, name in self._fields.get("subjectAltName", ()) if kind in ("DNS", "IP Address")]

    def cautions(self) -> list[str]:
        if not self._fields:
            return [f"Clients will refuse the certificate {self.file}. Get one that is made for a TLS server."]
        found = [] if self.names else [f"The certificate {self.file} has no subjectAltName. Add the host's name there."]
        days = (ssl.cert_time_to_seconds(self._fields["notAfter"]) - time.time()) / 86400
        if days < _SOON_DAYS:
            found.append(
                f"The certificate {self.file} {'expired' if days < 0 else 'expires'} on {self._fields['notAfter']}. "
                "Clients and agents refuse it from then on. Renew it, and restart."
            )
        return found

    def is_trusted_by(self, ca_file: Path | None) -> bool:
        """None stands for the system's CAs. The dates are not checked."""
        return self._as_seen_by(_trusting(ca_file)) is not None

    def _as_seen_by(self, client: ssl.SSLContext) -> dict[str, Any] | None:
        """Shakes hands in memory, since Python decodes only a certificate that it has verified."""
        there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
        ends = client.wrap_bio(back, there), self.context.wrap_bio(there, back, server_side=True)
        try:
            for end in ends * 3:
                with suppress(ssl.SSLWantReadError):
                    end.do_handshake()
        except ssl.SSLError:
            return None
        return ends[0].getpeercert()


class Files(NamedTuple):
    """The certificate's file and the key's, as a user gave them."""

    certificate: Path | None
    key: Path | None

    def load(self) -> Certificate | None:
        if self.certificate and self.key:
            return Certificate(self.certificate, self.key)
        if self.certificate or self.key:
            missing = f"--tls-key or {settings.TLS_KEY}" if self.certificate else f"--tls-cert or {settings.TLS_CERT}"
            raise Invalid(f"TLS needs both a certificate and its key. Give {missing} too.")
        return None


def _trusting(ca_file: Path | None, flags: ssl.VerifyFlags = ssl.VERIFY_DEFAULT) -> ssl.SSLContext:
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.check_hostname, client.verify_flags = False, flags | _NO_CHECK_TIME
    if ca_file is None:
        client.load_default_certs()
    else:
        with suppress(OSError):  # It then trusts nobody.
            client.load_verify_locations(ca_file)
    return client


def _server_context(file: Path, key_file: Path) -> ssl.SSLContext:
    def refuse_to_ask() -> str:
        raise Invalid(
            f"The key {key_file} is encrypted, and a server cannot ask for its password. "
            "Make a plain copy that only the service can read: openssl pkey -in ENCRYPTED -out PLAIN"
        )

    # OpenSSL's errors do not say which file they are about.
    for what, path, mark in (("certificate", file, b"CERTIFICATE-----"), ("key", key_file, b"PRIVATE KEY-----")):
        try:
            text = path.read_bytes()
        except OSError as error:
            raise Invalid(f"The {what} {path} cannot be read: {error.strerror}. Check its path and owner.") from None
        if mark not in text:
            raise Invalid(f"{path} holds no {what} in PEM form. Check --tls-cert and --tls-key.")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(file, key_file, refuse_to_ask)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise Invalid(
                f"The key {key_file} does not belong to the first certificate in {file}. Give the pair that was made "
                "together, with the server's certificate before those of its CAs."
            ) from None
        cause = (error.reason or "one of them is damaged").lower().replace("_", " ")
        raise Invalid(
            f"The certificate {file} and the key {key_file} cannot be used: {cause}. Make new ones."
        ) from None
    return context
