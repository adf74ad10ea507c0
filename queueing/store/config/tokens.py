"""Stores the API tokens that admins have made. Only a digest of each secret is kept."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from queueing.model.tokens import Token
from queueing.store.transaction import Transaction

_TOKEN = """
    json_build_object('name', name, 'role', role, 'namespaces', namespaces, 'checks', checks, 'createdBy', created_by,
                      'flavors', flavors,
                      'createdAt', to_json(created_at AT TIME ZONE 'UTC') #>> '{}' || 'Z',
                      'expiresAt', to_json(expires_at AT TIME ZONE 'UTC') #>> '{}' || 'Z')
"""
_token = msgspec.json.Decoder(Token).decode
_by_digest = msgspec.json.Decoder(dict[str, Token]).decode


class Roll(NamedTuple):
    """All tokens at one moment, for an API process to cache."""

    now: datetime
    fingerprint: int
    by_digest: dict[bytes, Token] | None
    """It is None if the fingerprint is the one that the reader knew."""


def roll(transaction: Transaction, known: int | None) -> Roll:
    """Reads the tokens unless they are those `known`. A token never changes, so the digests tell whether they are."""
    now, fingerprint, found = transaction.rows(
        f"""
        SELECT clock_timestamp(), fingerprint, CASE WHEN fingerprint IS DISTINCT FROM CAST(:known AS bigint) THEN
            (SELECT coalesce(json_object_agg(encode(digest, 'hex'), {_TOKEN}), '{{}}')::text FROM tokens)
        END
        FROM (SELECT coalesce(bit_xor(hashtextextended(encode(digest, 'hex'), 0)), 0) AS fingerprint FROM tokens) known
        """,
        known=known,
    )[0]
    if found is None:
        return Roll(now, fingerprint, None)
    return Roll(now, fingerprint, {bytes.fromhex(digest): token for digest, token in _by_digest(found).items()})


def add(transaction: Transaction, token: Token, digest: bytes) -> bool:
    """Returns False when the name is taken."""
    return bool(
        transaction.run(
            """
            INSERT INTO tokens (name, digest, role, namespaces, checks, created_at, created_by, expires_at, flavors)
            VALUES (:name, :digest, :role, CAST(:namespaces AS text[]), CAST(:checks AS text[]), :created_at,
                    :created_by, :expires_at, CAST(:flavors AS text[]))
            ON CONFLICT (name) DO NOTHING
            """,
            **msgspec.structs.asdict(token) | {"role": token.role.value, "digest": digest},
        )
    )


def every(transaction: Transaction) -> list[Token]:
    return [_token(row[0]) for row in transaction.rows(f"SELECT {_TOKEN}::text FROM tokens ORDER BY name")]


def remove(transaction: Transaction, name: str) -> Token | None:
    removed = transaction.value(f"DELETE FROM tokens WHERE name = :name RETURNING {_TOKEN}::text", name=name)
    return None if removed is None else _token(removed)
