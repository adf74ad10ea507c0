"""Makes, lists and revokes API tokens."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from queueing import schemas
from queueing.manifests.fields import MAX_SECONDS
from queueing.model.access import ADMIN, Caller, Role
from queueing.model.errors import Conflict, Invalid, NotFound
from queueing.model.tokens import Token, digest_of, new_secret
from queueing.service.context import Service
from queueing.store.config import tokens
from queueing.store.transaction import Transaction


class Wanted(NamedTuple):
    name: str
    role: Role
    namespaces: list[str] | None = None
    expiry: datetime | timedelta | None = None
    checks: list[str] | None = None
    flavors: list[str] | None = None


def create(service: Service, wanted: Wanted, caller: Caller) -> tuple[str, schemas.Token]:
    """Returns the secret, which cannot be had again, and the token."""
    name, role = wanted.name, wanted.role
    if role is Role.SUBMITTER and wanted.namespaces is None:
        raise Invalid(f"Token {name}: namespaces is required for a submitter; list its own", field="namespaces")
    if role is Role.ADMIN and wanted.namespaces is not None:
        raise Invalid(
            f"Token {name}: namespaces cannot limit an admin, who can make any token; remove it, or make a submitter",
            field="namespaces",
        )
    if role is not Role.CHECKER and wanted.checks is not None:
        raise Invalid(f"Token {name}: checks can bind only a checker; remove it, or make a checker", field="checks")
    if role is not Role.BRIDGE and wanted.flavors is not None:
        raise Invalid(f"Token {name}: flavors can be given only to a bridge; remove it", field="flavors")
    if role is Role.BRIDGE and len(name) > 63:
        raise Invalid(f"Token {name}: a bridge's name is also a label; use at most 63 characters", field="name")
    if name == ADMIN.name:
        raise Conflict(f"The name {name} belongs to the token from the environment; choose another", field="name")
    namespaces = None if wanted.namespaces is None else sorted(set(wanted.namespaces))
    checks = None if wanted.checks is None else sorted(set(wanted.checks))
    flavors = None if wanted.flavors is None else sorted(set(wanted.flavors))
    secret = new_secret()

    def work(transaction: Transaction) -> Token:
        now = transaction.now.astimezone(UTC)
        token = Token(name, role, namespaces, now, caller.name or "", _expires_at(wanted, now), checks, flavors)
        if not tokens.add(transaction, token, digest_of(secret.encode())):
            raise Conflict(f"Token {name} already exists; revoke it first, or choose another name", field="name")
        return token

    return secret, _view(service.database.transaction(work))


def _expires_at(wanted: Wanted, now: datetime) -> datetime | None:
    if not isinstance(wanted.expiry, datetime):
        return None if wanted.expiry is None else now + wanted.expiry
    if not now < wanted.expiry <= now + timedelta(seconds=MAX_SECONDS):
        raise Invalid(
            f"Token {wanted.name}: expiresAt must lie within ten years after now, which is {now:%Y-%m-%dT%H:%M:%SZ}",
            field="expiresAt",
        )
    return wanted.expiry.astimezone(UTC)


def every(service: Service) -> list[schemas.Token]:
    """Returns all tokens. Expired ones are listed until they are revoked."""
    return [_view(each) for each in service.database.transaction(tokens.every)]


def revoke(service: Service, name: str) -> schemas.Token:
    if name == ADMIN.name:
        raise NotFound(f"Token {name} is not stored; to replace it, restart the API with another QUEUEING_ADMIN_TOKEN")
    if (token := service.database.transaction(lambda transaction: tokens.remove(transaction, name))) is None:
        raise NotFound(f"There is no token {name}; check its name")
    return _view(token)


def roll(service: Service, known: int | None) -> tokens.Roll:
    return service.database.statement(lambda transaction: tokens.roll(transaction, known))


def _view(token: Token) -> schemas.Token:
    view = schemas.Token(
        name=token.name,
        role=token.role,
        namespaces=token.namespaces,
        createdAt=token.created_at,
        createdBy=token.created_by,
        expiresAt=token.expires_at,
        checks=token.checks,
    )
    if token.flavors:
        view.flavors = token.flavors
    return view
