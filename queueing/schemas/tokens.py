"""The responses about tokens."""

from datetime import datetime
from typing import Annotated

from queueing.model.access import Role
from queueing.schemas.base import Schema, optional, required


class Identity(Schema):
    name: str
    role: Annotated[str, Role]
    namespaces: list[str] | None = required("Null for all")
    checks: list[str] | None = required("The only admission checks that a checker may report. Null for all")
    expires_at: datetime | None = required(alias="expiresAt")
    flavors: list[str] = optional("The flavors that a bridge may serve, if any", init=False)


class Token(Identity):
    created_at: datetime = required(alias="createdAt")
    created_by: str = required(alias="createdBy")


class NewToken(Token):
    token: str = required("The secret, which is shown only this once")


class TokenList(Schema):
    tokens: list[Token] = required(alias="items")
