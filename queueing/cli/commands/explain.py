"""`queueing explain` says why a workload has not been admitted, and when it may start."""

from typing import Annotated

import typer

from queueing.cli import targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.options import DocumentFormat, DocumentOutput, Namespace
from queueing.cli.output.explanation import position_text, print_estimate, print_reasons
from queueing.cli.output.terminal import Format, print_document, say_wrapped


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
    say_wrapped(f"{target} is {explanation['state']}{position_text(explanation)}.")
    print_estimate(explanation)
    print_reasons(explanation)
