"""`queueing agent` runs commands on this machine. This module reads the flags; `queueing.agent` does the rest."""

from pathlib import Path
from typing import Annotated

import typer

from queueing.cli import agent_process
from queueing.cli.options import not_blank, pairs, seconds
from queueing.model.measurements import LONGEST_REPORT_SECONDS, REPORT_SECONDS


def agent(
    name: Annotated[
        str | None,
        typer.Option(
            envvar="QUEUEING_AGENT_NAME", callback=not_blank, show_default="the host's name", help="The Node's name."
        ),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="For flavors' nodeLabels to match. Repeatable.")
    ] = None,
    resource: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=AMOUNT", help="Offer this, in place of what the machine has. Repeatable."),
    ] = None,
    namespace: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMESPACE[=ACCOUNT]",
            show_default="default",
            help="Run this namespace's commands. Under root they run as the account, by default nobody. Repeatable.",
        ),
    ] = None,
    data_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", show_default="~/.local/state/queueing-agent/NAME", help="Where it keeps its pods."),
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            callback=not_blank,
            show_default="the one that leads to the service",
            help="Where pods on other machines reach this one.",
        ),
    ] = None,
    report_every: Annotated[
        str, typer.Option(metavar="DURATION", help="How often it sends what its running pods use, from 1s to 2m.")
    ] = f"{REPORT_SECONDS}s",
    alive_file: Annotated[
        Path | None, typer.Option(help="A file to touch whenever the service answers, for a health check.")
    ] = None,
) -> None:
    """Register this machine as a Node, and run the commands that are placed on it.

    Commands run on when the agent stops, and it takes them up again when it starts.
    """
    if not 1 <= (report_seconds := seconds(report_every, "--report-every")) <= LONGEST_REPORT_SECONDS:
        raise typer.BadParameter(f"{report_every!r} should be from 1s to 2m.", param_hint="--report-every")
    agent_process.become(
        {
            "node": name,
            "labels": pairs(label, "--label", "pool=a100") if label else {},
            "resources": pairs(resource, "--resource", "cpu=8") if resource else {},
            "namespaces": namespace or [],
            "data_dir": str(data_dir) if data_dir else None,
            "address": address,
            "report_seconds": report_seconds,
            "alive_file": str(alive_file) if alive_file else None,
        }
    )
