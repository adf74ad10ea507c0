"""`queueing ready`, `finish` and `check` send by hand the reports that a runner or a check's controller would send."""

import math
from enum import StrEnum
from typing import Annotated

import typer

from queueing.cli import arrays, targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.kinds import ARRAYS
from queueing.cli.options import Force, Namespace, Workloads, pairs, seconds
from queueing.cli.output import cells
from queueing.cli.output.terminal import say
from queueing.cli.targets import Target
from queueing.model.errors import Conflict
from queueing.model.states import Outcome


class Verdict(StrEnum):
    READY = "Ready"
    RETRY = "Retry"
    REJECTED = "Rejected"


def ready(
    words: Workloads,
    namespace: Namespace = "default",
    attempt: Annotated[int | None, typer.Option(help="Refuse unless this attempt is live.")] = None,
) -> None:
    """Report that admitted workloads have started, as a rollout and waitForPodsReady need."""
    chosen = targets.workloads(words, namespace)
    with connect() as client:

        def report(target: Target) -> None:
            workload = client.get_workload(target.name, namespace=target.namespace)
            if (admission := workload.admission) is None:
                raise Conflict(f"{target} is {cells.state(workload)}. Only an admitted workload can be ready.")
            number = admission.attempt if attempt is None else attempt
            client.ready(target.name, namespace=target.namespace, uid=workload.uid, attempt=number)
            say(f"{target} ready")

        for_each(chosen, report)


def finish(
    words: Workloads,
    namespace: Namespace = "default",
    outcome: Annotated[
        Outcome | None,
        typer.Option(
            "--outcome", case_sensitive=False, metavar="OUTCOME", help="Succeeded (the default), Failed or Cancelled."
        ),
    ] = None,
    attempt: Annotated[
        int | None,
        typer.Option(help="Refuse unless this attempt is live, and skip the grace period. A failure may be retried."),
    ] = None,
    exit_code: Annotated[int | None, typer.Option(metavar="CODE", help="That of the --attempt.")] = None,
    force: Force = False,
) -> None:
    """End workloads, and give their quota back."""
    if exit_code is not None and attempt is None:
        raise Usage("--exit-code goes with --attempt.")
    chosen = targets.workloads(words, namespace)
    with connect() as client:

        def end(target: Target) -> None:
            if target.kind is ARRAYS:
                raise Conflict(f"{target.name} is an array; finish its elements by name, or `queueing cancel` them all")
            workload = client.finish(
                target.name,
                namespace=target.namespace,
                outcome=outcome,
                attempt=attempt,
                exit_code=exit_code,
                force=force,
            )
            if attempt is not None and workload.get("retries") and workload.state not in ("Finished", "Evicting"):
                say(f"{target} failed, and will be retried")
            elif workload.state != "Finished":
                say(f"{target} told to stop")
            else:
                say(f"{target} {'finished' if outcome in (None, workload.outcome) else f'was {workload.outcome}'}")

        for_each(chosen, lambda target: arrays.or_array(client, target, end))


def check(
    name: Annotated[str, typer.Argument(metavar="NAME", autocompletion=completion.workloads, help="The workload.")],
    check_name: Annotated[
        str, typer.Argument(metavar="CHECK", autocompletion=completion.checks, help="The AdmissionCheck.")
    ],
    verdict: Annotated[
        Verdict, typer.Argument(metavar="STATE", case_sensitive=False, help="Ready, Retry or Rejected.")
    ],
    namespace: Namespace = "default",
    flavor: Annotated[str | None, typer.Option(help="Which racing variant, by its flavor.")] = None,
    variant: Annotated[str | None, typer.Option(help="Which racing variant, by its name.")] = None,
    reservation: Annotated[int | None, typer.Option(help="Refuse unless this reservation is live.")] = None,
    message: Annotated[str | None, typer.Option("--message", "-m", help="Shown on the workload.")] = None,
    result: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="With Ready: output for the runner. Repeatable."),
    ] = None,
    retry_after: Annotated[
        str | None, typer.Option(metavar="DURATION", help="With Retry: how long it stays out of the line.")
    ] = None,
) -> None:
    """Report an admission check by hand."""
    target = targets.one_workload([name], namespace)
    if result and verdict is not Verdict.READY:
        raise Usage("--set goes only with Ready.")
    if retry_after and verdict is not Verdict.RETRY:
        raise Usage("--retry-after goes only with Retry.")
    output = pairs(result, "--set", "instance=i-42") if result else None
    delay = None if retry_after is None else math.ceil(seconds(retry_after, "--retry-after"))
    with connect() as client:
        workload = client.report_check(
            target.name,
            check_name,
            verdict,
            namespace=target.namespace,
            variant=variant,
            flavor=flavor,
            reservation=reservation,
            message=message,
            output=output,
            retry_after_seconds=delay,
        )
    flavors = cells.held_flavors(workload)
    say(f"{target} is {workload.state}{f' on {flavors}' if flavors else ''} after {verdict} from {check_name}")
