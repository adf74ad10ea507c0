"""API tokens, and how their secrets are made and hashed. Only a digest of each secret is stored."""

import hashlib
import re
import secrets
from datetime import datetime

from msgspec import Struct

from queueing.model.access import Caller, Role

PREFIX = "qtk_"
"""The prefix lets secret scanners and log filters recognise a token."""
_FORM = re.compile(rf"{PREFIX}[A-Za-z0-9_-]{{43}}".encode())


class Token(Struct, frozen=True, rename="camel"):
    """A stored token, without its secret."""

    name: str
    role: Role
    namespaces: list[str] | None
    created_at: datetime
    created_by: str
    expires_at: datetime | None
    checks: list[str] | None = None
    flavors: list[str] | None = None

    @property
    def caller(self) -> Caller:
        namespaces = None if self.namespaces is None else frozenset(self.namespaces)
        checks = None if self.checks is None else frozenset(self.checks)
        return Caller(self.name, self.role, namespaces, self.expires_at, checks, frozenset(self.flavors or ()))


def new_secret() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def could_be_issued(secret: bytes) -> bool:
    return _FORM.fullmatch(secret) is not None


def digest_of(secret: bytes) -> bytes:
    """Returns the SHA-256 digest. 256 random bits cannot be guessed, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret).digest()
