"""A stable 64-bit hash of any value that can be encoded as JSON."""

from hashlib import blake2b

import msgspec

_encode = msgspec.json.Encoder(order="deterministic").encode


def fingerprint(value: object) -> int:
    """The result is signed, to fit a bigint. It is stored, so a value must give the same result in every release."""
    return int.from_bytes(blake2b(_encode(value), digest_size=8).digest(), signed=True)
