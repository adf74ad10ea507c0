"""Short, stable names for values."""

from hashlib import blake2b

import msgspec

_encode = msgspec.json.Encoder(order="deterministic").encode


def fingerprint(value: object) -> int:
    """A signed 64-bit digest. It is stored, so the same value must give the same digest in every release."""
    return int.from_bytes(blake2b(_encode(value), digest_size=8).digest(), signed=True)
