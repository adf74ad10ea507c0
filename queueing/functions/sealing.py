"""Keeps a result secret and unforgeable in a log that others can read, as a Fernet token in marked lines."""

import base64
import hashlib
import re

from cryptography.fernet import Fernet, InvalidToken

KEY_BYTES = 32
_LINE_CHARACTERS = 4000
"""A line is then under PIPE_BUF, so what other processes print cannot split it."""


def seal(data: bytes, key: bytes) -> list[bytes]:
    """Returns lines to print, each with one write."""
    token, marker = _fernet(key).encrypt(data), _marker(key)
    return [marker + token[at : at + _LINE_CHARACTERS] + b"\n" for at in range(0, len(token), _LINE_CHARACTERS)]


def unseal(log: bytes, key: bytes) -> bytes | None:
    """Returns None unless the log has the lines that `seal` made with that key."""
    try:
        return _fernet(key).decrypt(b"".join(re.findall(_marker(key) + rb"([\w=-]+)\n", log)))
    except InvalidToken:
        return None


def _fernet(key: bytes) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(key))


def _marker(key: bytes) -> bytes:
    return b"result-%s: " % hashlib.sha256(key).hexdigest()[:8].encode()
