"""`queueing explain` says why a workload has not been admitted, and when it may start."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import arrays, targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.kinds import ARRAYS, WORKLOADS
from queueing.cli.options import DocumentFormat, DocumentOutput, Namespace
from queueing.cli.output import pipelines
from queueing.cli.output.explanation import position_text, print_estimate, print_reasons
from queueing.cli.output.terminal import Format, print_document, say_wrapped
from queueing.cli.targets import Target
from queueing.model.errors import Conflict
from queueing.model.states import State

if TYPE_CHECKING:
    from queueing.client import Client


def explain(
    words: Annotated[
        list[str], typer.Argument(metavar="NAME", autocompletion=completion.workloads, help="The workload or array.")
    ],
    namespace: Namespace = "default",
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Say why a workload waits, flavor by flavor, and when it may start.

    Of an array, it explains the first element that waits.
    """
    target = targets.one_workload(words, namespace, or_array=True)
    with connect() as client:
        arrays.or_array(client, target, partial(_explain, client, output))


def _explain(client: "Client", output: DocumentFormat, target: Target) -> None:
    if target.kind is ARRAYS:
        array = target.fetch(client)
        waiting = arrays.first_elements(client, target, [State.PENDING, State.QUOTA_RESERVED], 1)
        if not waiting and array["counts"]["inactive"]:
            waiting = arrays.first_elements(client, target, [State.INACTIVE], 1)
        if output is DocumentFormat.TABLE:
            say_wrapped(f"{target} is {pipelines.state_with_counts(array)}.{'' if waiting else ' No element waits.'}")
            if not waiting:
                return
        if not (found := waiting or arrays.first_elements(client, target, None, 1)):
            raise Conflict(f"{target} has no element left to explain.")
        target = Target.of(WORKLOADS, found[0])
    explanation = client.explain(target.name, namespace=target.namespace)
    if output is not DocumentFormat.TABLE:
        print_document(explanation, Format(output))
        return
    say_wrapped(f"{target} is {explanation['state']}{position_text(explanation)}.")
    print_estimate(explanation)
    print_reasons(explanation)
