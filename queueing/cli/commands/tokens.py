"""`queueing token` creates, lists and revokes API tokens, and `queueing whoami` shows the one in use."""

import math
from enum import StrEnum
from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.help import Command
from queueing.cli.options import DocumentFormat, DocumentOutput, comma_separated, seconds
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import Format, note, print_document, print_fields, print_table, say

app = typer.Typer(name="token", help="Give a team or a program its own token, or take it away.", rich_markup_mode=None)


class Role(StrEnum):
    """This repeats `model.access.Role`, whose imports would slow every `--help`."""

    ADMIN = "admin"
    SUBMITTER = "submitter"
    CHECKER = "checker"
    VIEWER = "viewer"
    AGENT = "agent"
    BRIDGE = "bridge"


@app.command(cls=Command)
def create(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="It owns the workloads that it submits. For an agent, use its node's name."
        ),
    ],
    role: Annotated[Role, typer.Option("--role", case_sensitive=False, metavar="ROLE", help=f"{', '.join(Role)}.")],
    namespaces: Annotated[
        list[str] | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="Only in these. Repeatable; a submitter needs one. An agent may serve only these.",
        ),
    ] = None,
    checks: Annotated[
        list[str] | None,
        typer.Option("--check", metavar="NAME", help="A checker may report only these admission checks. Repeatable."),
    ] = None,
    flavors: Annotated[
        list[str] | None,
        typer.Option("--flavor", metavar="NAME", help="A bridge may serve these flavors. Repeatable."),
    ] = None,
    expires_in: Annotated[
        str | None, typer.Option(metavar="DURATION", show_default="never", help="As 12h or 90d.")
    ] = None,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    scope = comma_separated(namespaces)
    if role is Role.SUBMITTER and not scope:
        raise Usage("A submitter needs a --namespace to submit in.")
    lifetime = None if expires_in is None else math.ceil(seconds(expires_in, "--expires-in"))
    with connect() as client:
        created = client.create_token(
            name,
            role,
            namespaces=scope,
            checks=comma_separated(checks),
            expires_in_seconds=lifetime,
            flavors=comma_separated(flavors),
        )
    if output is DocumentFormat.TABLE:
        note(f"token/{created.name} created. Keep it now, since it is not shown again. Clients read QUEUEING_TOKEN.")
        if role is Role.AGENT:
            note("It serves one machine: it belongs to the first node that `queueing agent` registers with it.")
        say(created.token)
    else:
        print_document(created, Format(output))


@app.command("list", cls=Command)
def list_all(output: DocumentOutput = DocumentFormat.TABLE) -> None:
    """List the tokens, without their secrets."""
    with connect() as client:
        tokens = client.list_tokens()
    if output is not DocumentFormat.TABLE:
        print_document({"items": tokens}, Format(output))
    elif not tokens:
        note("No tokens found, besides the admin token that the servers were started with.")
    else:
        print_table(
            ["NAME", "ROLE", "NAMESPACES", "CHECKS", "EXPIRES", "CREATED BY", "AGE"],
            (
                [
                    each.name,
                    each.role,
                    _scope(each),
                    _checks(each),
                    _expiry(each),
                    each.created_by,
                    cells.age(each["createdAt"]),
                ]
                for each in tokens
            ),
        )


@app.command(cls=Command)
def revoke(names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The tokens' names.")]) -> None:
    """End tokens, within 5 s. Their workloads stay."""
    with connect() as client:
        for_each(names, lambda name: say(f"token/{client.revoke_token(name.removeprefix('token/')).name} revoked"))


def whoami(output: DocumentOutput = DocumentFormat.TABLE) -> None:
    """Show the name, role and namespaces of the token in use."""
    with connect() as client:
        token = client.whoami()
    if output is DocumentFormat.TABLE:
        print_fields(
            {
                "Name": token.name,
                "Role": token.role,
                "Namespaces": _scope(token),
                "Checks": _checks(token),
                "Flavors": ",".join(token.flavors),
                "Expires": _expiry(token),
            }
        )
    else:
        print_document(token, Format(output))


def _checks(token: Item) -> str:
    return ",".join(token["checks"] or ())


def _scope(token: Item) -> str:
    return "(all)" if token["namespaces"] is None else ",".join(token["namespaces"])


def _expiry(token: Item) -> str:
    return cells.clock(token["expiresAt"]) if token["expiresAt"] else "never"
