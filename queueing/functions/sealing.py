"""Keeps a result secret and unforgeable in a log that others can read.

It is encrypted with SHAKE-256 as the key stream, and then authenticated with HMAC-SHA-256, under separate keys. Both
are in the standard library, so a machine needs no compiled package. The nonce is random, since attempts share a key.
"""

import base64
import hashlib
import hmac
import re
import secrets

KEY_BYTES = 32
_NONCE_BYTES, _TAG_BYTES = 16, 32
_LINE_BYTES = 3000
"""In base64 a line is then under PIPE_BUF, so what other processes print cannot split it."""


def seal(data: bytes, key: bytes) -> list[bytes]:
    """Returns lines to print, each with one write."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    body = nonce + _with_key_stream(data, key, nonce)
    sealed, marker = _tag(body, key) + body, _marker(key)
    pieces = (sealed[start : start + _LINE_BYTES] for start in range(0, len(sealed), _LINE_BYTES))
    return [marker + base64.b64encode(piece) + b"\n" for piece in pieces]


def unseal(log: bytes, key: bytes) -> bytes | None:
    """Returns None unless the log has exactly the lines that `seal` made with that key."""
    try:
        sealed = b"".join(map(base64.b64decode, re.findall(_marker(key) + rb"([\w+/=]+)\n", log)))
    except ValueError:
        return None
    tag, body = sealed[:_TAG_BYTES], sealed[_TAG_BYTES:]
    if not hmac.compare_digest(tag, _tag(body, key)):
        return None
    return _with_key_stream(body[_NONCE_BYTES:], key, body[:_NONCE_BYTES])


def _with_key_stream(data: bytes, key: bytes, nonce: bytes) -> bytes:
    stream = hashlib.shake_256(_derived(key, b"encryption") + nonce).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


def _tag(body: bytes, key: bytes) -> bytes:
    return hmac.digest(_derived(key, b"authentication"), body, "sha256")


def _marker(key: bytes) -> bytes:
    return b"result-%s: " % _derived(key, b"marker")[:4].hex().encode()


def _derived(key: bytes, purpose: bytes) -> bytes:
    return hmac.digest(key, purpose, "sha256")
