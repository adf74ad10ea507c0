"""The routes that make, list and revoke tokens."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response

from queueing import schemas
from queueing.api.auth.permissions import caller_of, needs
from queueing.api.backend import backend_of, call
from queueing.api.bodies import TokenRequest
from queueing.api.openapi import returns, takes
from queueing.api.receiving import body_as
from queueing.api.wire import NameInPath, json_response
from queueing.model.access import Right
from queueing.model.errors import Unavailable
from queueing.service.config import tokens

router = APIRouter(tags=["Tokens"])

_EXAMPLES = {
    "A team": {"name": "vision-ci", "role": "submitter", "namespaces": ["vision"]},
    "For a day": {"name": "auditor", "role": "viewer", "expiresInSeconds": 86400},
}


@router.post(
    "/v1/tokens",
    status_code=201,
    responses=returns(schemas.NewToken, 201),
    openapi_extra=takes(TokenRequest, _EXAMPLES),
)
@needs(Right.ADMINISTER)
async def create_token(request: Request) -> Response:
    """The answer holds the token itself, which is never shown again. 409 if the name is taken."""
    body = await body_as(TokenRequest, request, "The token")
    wanted = tokens.Wanted(body.name, body.role, body.namespaces, body.expiry, body.checks, body.flavors)
    secret, token = await call(request, tokens.create, wanted, caller_of(request))
    response = json_response(schemas.NewToken(token=secret, **token), 201)
    response.headers["Cache-Control"] = "no-store"
    return response


@router.get("/v1/tokens", responses=returns(schemas.TokenList))
@needs(Right.ADMINISTER)
async def list_tokens(request: Request) -> Response:
    """By name, expired ones included. The token from the environment is not among them."""
    return json_response(schemas.TokenList(items=await call(request, tokens.every)))


@router.delete("/v1/tokens/{name}", responses=returns(schemas.Token))
@needs(Right.ADMINISTER)
async def revoke_token(request: Request, name: NameInPath) -> Response:
    """Within 5 seconds it works on no API process, and its open streams and long polls have ended."""
    token = await call(request, tokens.revoke, name)
    with suppress(Unavailable):  # It is revoked all the same.
        await backend_of(request).token_cache.catch_up()
    return json_response(token)


@router.get("/v1/whoami", responses=returns(schemas.Identity))
@needs(Right.IDENTIFY)
async def whoami(request: Request) -> Response:
    """The token that the request carries."""
    caller = caller_of(request)
    namespaces = None if caller.namespaces is None else sorted(caller.namespaces)
    checks = None if caller.checks is None else sorted(caller.checks)
    identity = schemas.Identity(
        name=caller.name or "", role=caller.role, namespaces=namespaces, checks=checks, expiresAt=caller.expires_at
    )
    if caller.flavors:
        identity.flavors = sorted(caller.flavors)
    return json_response(identity)
