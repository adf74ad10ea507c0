"""Commands that change workloads."""

from enum import StrEnum
from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.options import Namespace, Output
from queueing.cli.output import Format, complain, say
from queueing.cli.views import WORKLOADS, print_one
from queueing.model.errors import Conflict, Invalid, NotFound


class Outcome(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


def submit(
    queue: Annotated[str, typer.Option("--queue", "-q", help="The LocalQueue to wait in.")],
    request: Annotated[
        list[str],
        typer.Option("--request", "-r", metavar="RESOURCE=AMOUNT", help="What each pod needs, as cpu=2. Repeatable."),
    ],
    name: Annotated[str | None, typer.Option(show_default="generated", help="Makes the call safe to repeat.")] = None,
    namespace: Namespace = "default",
    count: Annotated[int | None, typer.Option(show_default="1", help="How many pods.")] = None,
    priority: Annotated[int | None, typer.Option(show_default="0", help="Higher goes first.")] = None,
    label: Annotated[list[str] | None, typer.Option("--label", "-l", metavar="KEY=VALUE", help="Repeatable.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Submit a workload. For Workload and Job manifests, use apply."""
    fields = {
        "namespace": namespace,
        "name": name,
        "queue": queue,
        "requests": pairs(request, "--request", "cpu=2"),
        "count": count,
        "priority": priority,
        "labels": pairs(label, "--label", "team=vision") if label else None,
    }
    with connect() as client:
        workload = client.submit({field: value for field, value in fields.items() if value is not None})
    if output is Format.TABLE:
        say(f"workload/{workload['namespace']}/{workload['name']} submitted")
    else:
        print_one(WORKLOADS, workload, output)


def finish(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The workloads.")],
    namespace: Namespace = "default",
    outcome: Annotated[Outcome | None, typer.Option(case_sensitive=False, help="How the work ended.")] = None,
    attempt: Annotated[int | None, typer.Option(min=1, help="Refuse unless this is the live attempt.")] = None,
) -> None:
    """End workloads, and give their quota back."""
    refused = False
    with connect() as client:
        for name in names:
            try:
                workload = client.finish(name, namespace=namespace, outcome=outcome, attempt=attempt)
            except (NotFound, Conflict, Invalid) as error:
                complain(error.detail)
                refused = True
            else:
                what = "finished" if workload["state"] == "Finished" else "told to stop"
                say(f"workload/{namespace}/{name} {what}")
    if refused:
        raise typer.Exit(1)


def pairs(texts: list[str], option: str, example: str) -> dict[str, str]:
    """Reads `a=1`, also several with commas between them."""
    found: dict[str, str] = {}
    for pair in ",".join(texts).split(","):
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise typer.BadParameter(f"{pair!r} should look like {example}.", param_hint=option)
        if key in found:
            raise typer.BadParameter(f"{key!r} is given twice.", param_hint=option)
        found[key] = value
    return found
