"""`queueing get idle-gpus` lists the work that leaves GPUs idle, and `get measurements` what workloads' pods use."""

import typer

from queueing.cli.connection import connect
from queueing.cli.exits import Code, try_each
from queueing.cli.kinds import WORKLOADS
from queueing.cli.options import seconds
from queueing.cli.output import measured
from queueing.cli.output.cells import Item
from queueing.cli.output.objects import print_names
from queueing.cli.output.terminal import Format, note, print_document, print_table
from queueing.cli.targets import Selection, Target, workloads
from queueing.model.measurements import IDLE_SECONDS


def print_idle_gpus(selection: Selection, idle_for: str | None, form: Format) -> None:
    selection.check([WORKLOADS])
    least = IDLE_SECONDS if idle_for is None else seconds(idle_for, "--for")
    with connect() as client:
        selection = selection.resolved(client)
        idle = client.idle_gpus(
            idle_seconds=least,
            namespace=selection.namespace,
            owner=selection.owner,
            cluster_queue=selection.cluster_queue,
        )
    if form is Format.NAME:
        print_names(WORKLOADS, idle.workloads)
    elif form.is_table:
        measured.print_idle(idle, least, selection.namespace)
    else:
        print_document(idle, form)


def print_measurements(names: list[str], namespace: str, form: Format) -> None:
    named = workloads(names, namespace)
    found: list[Item] = []
    with connect() as client:

        def fetch(target: Target) -> None:
            answer = client.measurements(target.name, namespace=target.namespace)
            found.append({"namespace": target.namespace, "name": target.name} | answer)

        succeeded = try_each(named, fetch)
    if form.is_table:
        headings = ["NAME", *(each.replace(" ", "-") for each in measured.POD_HEADINGS)]
        print_table(headings, ([each["name"], *measured.pod_row(pod)] for each in found for pod in each["pods"]))
        for each in (each for each in found if each["notMeasured"]):
            note(f"{each['name']} is not measured: {each['notMeasured']}.")
    elif found:
        print_document(found[0] if len(named) == 1 else {"items": found}, form)
    if not succeeded:
        raise typer.Exit(Code.REFUSED)
