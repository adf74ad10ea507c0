"""`queueing submit` submits one workload that flags describe. `submit_file` handles `--filename`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from queueing.cli.connection import NAMESPACE, connect
from queueing.cli.exits import Code, Usage
from queueing.cli.help import Command
from queueing.cli.inputs import command_flags, pipeline_flags, workload_flags
from queueing.cli.kinds import ARRAYS, WORKLOADS
from queueing.cli.options import Output
from queueing.cli.output import cells, pipelines
from queueing.cli.output.explanation import print_dry_run
from queueing.cli.output.objects import print_one
from queueing.cli.output.terminal import Format, note, say, warn
from queueing.model.errors import Conflict
from queueing.model.states import State

if TYPE_CHECKING:
    from queueing.client import Workload


class SubmitCommand(Command):
    """A command must follow `--`. Otherwise a stray word, such as a file without its -f, would be run on an agent."""

    allow_interspersed_args = False

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = list(args)
        rest = super().parse_args(ctx, args)
        words = ctx.params.get("command") or ()
        is_marked = given[: len(given) - len(words)][-1:] == ["--"]
        if not ctx.resilient_parsing:
            if words and not is_marked:
                raise Usage(f"{words[0]!r} belongs to no flag. Put -- before a command, or -f before a file.", ctx)
            if is_marked and not words:
                raise Usage("No command follows --. Give one, as in `-- python train.py`.", ctx)
        return rest


def submit(
    command: command_flags.Words = None,
    queue: workload_flags.Queue = None,
    request: Annotated[list[str] | None, workload_flags.REQUEST] = None,
    name: workload_flags.Name = None,
    owner: workload_flags.Owner = None,
    count: Annotated[int | None, typer.Option(help="How many pods; 1 unless given.")] = None,
    priority: workload_flags.Priority = None,
    priority_class: workload_flags.PriorityClass = None,
    label: workload_flags.Labels = None,
    env: command_flags.Variables = None,
    chdir: command_flags.Folder = None,
    max_time: workload_flags.MaxTime = None,
    array: pipeline_flags.Array = None,
    after: pipeline_flags.After = None,
    after_each: pipeline_flags.AfterEach = None,
    not_before: pipeline_flags.NotBefore = None,
    retries: pipeline_flags.Retries = None,
    retry_backoff: pipeline_flags.RetryBackoff = None,
    retry_on_exit_code: pipeline_flags.RetryOnExitCodes = None,
    hold: Annotated[bool, typer.Option("--hold", help="Keep it out of the queue until `queueing resume`.")] = False,
    grace_period: Annotated[
        str | None, typer.Option(metavar="DURATION", help="From SIGTERM to SIGKILL; for a command, 30s unless given.")
    ] = None,
    lease: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long it may go on while the service cannot be reached; for a command, 11m unless given.",
        ),
    ] = None,
    allowed_flavor: workload_flags.AllowedFlavors = None,
    require_topology: workload_flags.RequireTopology = None,
    prefer_topology: workload_flags.PreferTopology = None,
    unconstrained_topology: workload_flags.UnconstrainedTopology = False,
    node: workload_flags.NodeName = None,
    min_availability: workload_flags.MinAvailability = None,
    filename: Annotated[
        list[str] | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="PATH",
            help="JSON Lines, JSON or YAML, or - for standard input. Safe to repeat.",
        ),
    ] = None,
    idempotency_key: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Unnamed workloads are submitted once for each key, which is the file's name unless given.",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", envvar=NAMESPACE, help="The namespace, for workloads that name none."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and submit nothing.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Submit a command for an agent to run, a workload without one, or all those in a file.

    As in: queueing submit --queue team --request cpu=4 -- python train.py

    A command asks for cpu=1 unless --request is given. It gets none of this shell's variables but those of --env.
    """
    fields = {
        **workload_flags.fields(name, owner, queue, request, count, priority, priority_class, label, max_time),
        **workload_flags.placement_fields(
            require_topology, prefer_topology, unconstrained_topology, node, min_availability
        ),
        **workload_flags.running_fields(allowed_flavor, lease, grace_period),
    }
    shared = {
        **pipeline_flags.array_fields(array),
        **pipeline_flags.start_fields(after, after_each, not_before, namespace),
        **pipeline_flags.retry_fields(retries, retry_backoff, retry_on_exit_code),
        "active": False if hold else None,
    }
    shared = {field: value for field, value in shared.items() if value is not None}
    if not filename:
        if after_each and not array:
            raise Usage("--after-each is for an array. Add --array, or use --after.")
        if retries is None and (retry_backoff or retry_on_exit_code):
            raise Usage("--retry-backoff and --retry-on-exit-code go with --retries.")
        fields |= command_flags.fields(command, env, chdir)
    given = {field: value for field, value in fields.items() if value is not None}
    if filename:
        from queueing.cli.commands.submit_file import submit_files

        if command or env or given.keys() - {"owner"}:
            raise Usage(
                "With --filename, the queue, requests, command and the like come from the file. Leave them out."
            )
        if not dry_run and output not in (Format.TABLE, Format.NAME):
            raise Usage("With --filename, the only --output is name.")
        folder = None if chdir is None else command_flags.folder(chdir)
        if not submit_files(filename, namespace, owner, idempotency_key, folder, shared, output, dry_run=dry_run):
            raise typer.Exit(Code.REFUSED)
        return
    if not (request or command):
        raise Usage("Give --request, as in `--queue team --request cpu=2`, a command after --, or a --filename.")
    document = {"requests": {"cpu": "1"}} | given | shared | ({"namespace": namespace} if namespace else {})
    with connect() as client:
        if dry_run:
            result = client.dry_run(document, idempotency_key=idempotency_key)
            _refuse_if_failed(result.get("failure"), is_named=name is not None)
            warn(result.get("warnings", ()))
            print_dry_run(result, output, array=document.get("array"))
            return
        workload = client.submit(document, idempotency_key=idempotency_key)
    # Without --idempotency-key, a workload that already exists may come from the client's own retry, which is new.
    is_new = workload.created or (idempotency_key is None and (name is None or workload.get("retried")))
    if not is_new:
        _refuse_if_failed(workload.get("failure"), is_named=name is not None)
    warn(workload.warnings)
    kind = ARRAYS if array else WORKLOADS
    if output is Format.TABLE:
        size = f" ({pipelines.counts(workload)})" if array else ""
        say(f"{kind.singular}/{workload.namespace}/{workload.name} {'submitted' if is_new else 'already there'}{size}")
        if not_before:
            note(f"It starts no sooner than {cells.moment(workload['notBefore'])}.")
        if command:
            _say_what_is_next(workload, namespace, is_new=bool(is_new))
    else:
        print_one(kind, workload, output)


def _say_what_is_next(workload: "Workload", namespace: str | None, *, is_new: bool) -> None:
    subject = f"{workload.name} -n {namespace}" if namespace else workload.name
    if not is_new:
        rerun = f"queueing rerun {subject}{' --all' if workload.counts else ''}"
        again = f" To run it again, use `{rerun}`, rename it, or first `queueing delete workload {subject}`."
        note(f"It is {cells.state(workload)}, and was not submitted again.{again * (workload.state == State.FINISHED)}")
    note(f"To see its output: queueing logs {subject} --follow")


def _refuse_if_failed(failure: str | None, *, is_named: bool) -> None:
    if failure:
        raise Conflict(failure if is_named else f"{failure} with a new --idempotency-key")
