"""`queueing rerun` runs ended workloads again, or the failed elements of arrays."""

from typing import Annotated

import typer

from queueing.cli import arrays, targets
from queueing.cli.connection import connect
from queueing.cli.exits import for_each
from queueing.cli.kinds import ARRAYS
from queueing.cli.options import Namespace, Workloads
from queueing.cli.output.terminal import say
from queueing.cli.targets import Target
from queueing.model.errors import Conflict
from queueing.model.states import Outcome


def rerun(
    words: Workloads,
    cancelled: Annotated[bool, typer.Option("--cancelled", help="Of an array, also the cancelled elements.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Of an array, every element that has ended.")] = False,
    namespace: Namespace = "default",
) -> None:
    """Run an ended workload again, or the failed elements of an array.

    Name the steps of a pipeline in their order, since each waits for its dependencies anew.
    """
    chosen = targets.workloads_or_arrays(words, namespace)
    outcomes = list(Outcome) if everything else [Outcome.FAILED, Outcome.CANCELLED] if cancelled else [Outcome.FAILED]
    with connect() as client:

        def rerun_one(target: Target) -> None:
            if target.kind is not ARRAYS:
                client.rerun(target.name, namespace=target.namespace)
                say(f"{target} runs again")
                return
            try:
                array = client.rerun_array(target.name, namespace=target.namespace, outcomes=outcomes)
            except Conflict as error:
                if error.field != "outcomes" or everything:
                    raise
                hint = "add --all" if cancelled else "add --cancelled or --all"
                raise Conflict(f"{error.detail}; for others, {hint}") from None
            say(f"{target} runs {array.rerun:,} of its {array.counts.total:,} elements again")

        for_each(chosen, lambda target: arrays.or_array(client, target, rerun_one))
