"""`queueing explain`."""

from collections import defaultdict
from typing import Annotated

import typer

from queueing.cli import targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.options import DocumentFormat, DocumentOutput, Namespace
from queueing.cli.output.cells import Item, moment
from queueing.cli.output.terminal import Format, print_document, print_table, say, say_wrapped

_BASES = {"TimeLimits": "if work uses its whole time limit", "PastRunTimes": "going by past run times"}
_PLAIN_FROM_THE_REST = ("NotWaiting", "NotAsked", "NeverFits", "WaitingForCheck")


def explain(
    words: Annotated[
        list[str], typer.Argument(metavar="NAME", autocompletion=completion.workloads, help="The workload.")
    ],
    namespace: Namespace = "default",
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Say why a workload waits, flavor by flavor, and when it may start."""
    target = targets.one_workload(words, namespace)
    with connect() as client:
        explanation = client.explain(target.name, namespace=target.namespace)
    if output is not DocumentFormat.TABLE:
        print_document(explanation, Format(output))
        return
    say_wrapped(f"{target} is {explanation['state']}{place(explanation)}.")
    print_estimate(explanation)
    print_reasons(explanation)


def print_estimate(explanation: Item, indent: str = "") -> None:
    if start := explanation.get("estimatedStart"):
        basis = _BASES.get(start["basis"], start["basis"])
        say_wrapped(f"Estimated start: {moment(start['time'])}, {basis}.", indent, indent)
    elif (why := explanation.get("noEstimate")) and why["reason"] not in _PLAIN_FROM_THE_REST:
        say_wrapped(f"No estimated start: {why['message']}", indent, indent)


def place(explanation: Item) -> str:
    position = explanation["position"]
    return (
        f"{f', number {position:,} in the line of' if position else ' in'} ClusterQueue {explanation['clusterQueue']}"
    )


def print_reasons(explanation: Item, indent: str = "") -> None:
    by_flavor: dict[str, list[Item]] = defaultdict(list)
    for blocker in explanation["blockers"]:
        by_flavor[blocker.get("flavor") or ""].append(blocker)
    if not any(blocker["message"] == explanation["summary"] for blocker in explanation["blockers"]):
        say_wrapped(explanation["summary"], indent, indent)
    several_pod_sets = len({blocker.get("podSet") for blocker in explanation["blockers"]} - {None}) > 1
    for blocker in by_flavor.pop("", ()):
        _print_blocker(blocker, indent, several_pod_sets)
    for flavor, blockers in by_flavor.items():
        if not indent:
            say()
        say(f"{indent}On {flavor}:")
        for blocker in blockers:
            _print_blocker(blocker, f"{indent}  ", several_pod_sets)


def _print_blocker(blocker: Item, indent: str, with_pod_set: bool) -> None:
    variant = blocker.get("variant")
    about = [
        f"Variant {variant}" if variant not in (None, "default", blocker.get("flavor")) else None,
        f"Pod set {blocker['podSet']}" if with_pod_set and blocker.get("podSet") else None,
    ]
    say_wrapped(": ".join(filter(None, (*about, blocker["message"]))), indent, indent)
    print_table(
        ["HELD BY", "CLUSTERQUEUE", "PRIORITY", str(blocker.get("resource", "amount")).upper()],
        (
            [f"{each['namespace']}/{each['name']}", each["clusterQueue"], each["priority"], each["amount"]]
            for each in blocker.get("holders") or ()
        ),
        f"{indent}  ",
    )
