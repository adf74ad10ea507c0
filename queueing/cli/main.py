"""The `queueing` command: registers the subcommands, and turns their errors into messages and exit codes."""

import sys

# The imports are slow enough for a Ctrl-C to interrupt them.
try:
    import gc
    import io
    import os
    from collections.abc import Sequence
    from typing import Annotated, Any

    import typer
    from typer.completion import completion_init  # type: ignore[attr-defined]

    from queueing.cli import demo
    from queueing.cli.commands import (
        agent,
        apply,
        bridge,
        cancel,
        checkpoint,
        completion,
        delete,
        describe,
        diff,
        doctor,
        edit,
        events,
        explain,
        get,
        logs,
        nodes,
        provisioner,
        repair,
        reports,
        rerun,
        rollout,
        run,
        servers,
        simulate,
        stop,
        submit,
        tokens,
        trace,
        usage,
        wait,
    )
    from queueing.cli.exits import Code, reported
    from queueing.cli.help import Command, Groups
    from queueing.cli.output.terminal import complain, note, say
    from queueing.model.errors import QueueingError
except KeyboardInterrupt:
    sys.exit(130)


class _Commands(Groups):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Python flushes both streams once more on its way out.
            for stream in (sys.stdout, sys.stderr):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise typer.Exit(Code.CLOSED_PIPE) from None
        except (QueueingError, OSError) as error:
            code = reported(error)
            # `env` asks no service, so there is none to try again.
            raise typer.Exit(Code.REFUSED if ctx.invoked_subcommand == "env" else code) from None


app = typer.Typer(
    name="queueing",
    cls=_Commands,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_WORK, _LOOK, _CHANGE, _NODES, _SERVE = "Run work", "Look", "Change", "Look after nodes", "Run the service"

app.command(cls=run.RunCommand, rich_help_panel=_WORK)(run.run)
app.command(cls=submit.SubmitCommand, rich_help_panel=_WORK)(submit.submit)
app.command(cls=Command, rich_help_panel=_WORK)(logs.logs)
app.command(cls=Command, rich_help_panel=_WORK)(wait.wait)
app.command(cls=Command, rich_help_panel=_WORK)(edit.edit)
app.command(cls=Command, rich_help_panel=_WORK)(cancel.cancel)
app.command(cls=Command, rich_help_panel=_WORK)(rerun.rerun)
app.command(cls=Command, rich_help_panel=_WORK)(checkpoint.checkpoint)
app.command(cls=Command, rich_help_panel=_WORK)(reports.ready)
app.command(cls=Command, rich_help_panel=_WORK)(reports.finish)
app.command(cls=Command, rich_help_panel=_WORK)(reports.check)
app.command(cls=Command, rich_help_panel=_LOOK)(get.get)
app.command(cls=Command, rich_help_panel=_LOOK)(describe.describe)
app.command(cls=Command, rich_help_panel=_LOOK)(explain.explain)
app.command(cls=Command, rich_help_panel=_LOOK)(events.events)
app.command(cls=Command, rich_help_panel=_LOOK)(usage.usage)
app.command(cls=Command, rich_help_panel=_LOOK)(tokens.whoami)
app.command(cls=Command, rich_help_panel=_CHANGE)(apply.apply)
app.command(cls=Command, rich_help_panel=_CHANGE)(diff.diff)
app.command(cls=Command, rich_help_panel=_CHANGE)(delete.delete)
app.command(cls=Command, rich_help_panel=_CHANGE)(stop.stop)
app.command(cls=Command, rich_help_panel=_CHANGE)(stop.resume)
app.command(cls=Command, rich_help_panel=_NODES)(agent.agent)
app.command(cls=Command, rich_help_panel=_NODES)(provisioner.provisioner)
app.command(cls=Command, rich_help_panel=_NODES)(bridge.bridge)
app.command(cls=Command, rich_help_panel=_NODES)(nodes.cordon)
app.command(cls=Command, rich_help_panel=_NODES)(nodes.uncordon)
app.command(cls=Command, rich_help_panel=_NODES)(nodes.drain)
app.command(cls=Command, rich_help_panel=_NODES)(repair.repair)
app.add_typer(rollout.app, rich_help_panel=_NODES, no_args_is_help=False)
app.command(cls=Command, rich_help_panel="Plan")(simulate.simulate)
app.command(cls=Command, rich_help_panel="Plan")(trace.trace)
app.command(cls=Command, rich_help_panel=_SERVE)(servers.up)
app.command(cls=Command, rich_help_panel=_SERVE)(servers.env)
app.command(cls=Command, rich_help_panel=_SERVE)(servers.migrate)
app.command(cls=Command, rich_help_panel=_SERVE)(servers.api)
app.command(cls=Command, rich_help_panel=_SERVE)(servers.worker)
app.add_typer(tokens.app, rich_help_panel=_SERVE, no_args_is_help=False)
app.command(cls=Command, rich_help_panel=_SERVE)(doctor.doctor)
app.command(cls=Command, rich_help_panel=_SERVE)(demo.demo)
app.command(cls=Command, rich_help_panel="Shell")(completion.completion)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"queueing {version('queueing' if servers.are_installed() else 'queueing-client')}")
        raise typer.Exit


@app.callback()
def _queueing(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """A batch admission queue service: Kueue's quota model without Kubernetes."""


def exit_code_of(arguments: Sequence[str]) -> int:
    completion_init()
    try:
        return int(app(list(arguments) or ["--help"], prog_name="queueing", standalone_mode=False) or 0)
    except typer.TyperException as error:
        complain(" ".join(error.format_message().split()))
        if context := getattr(error, "ctx", None):
            note(f"See `{context.command_path} --help`.")
        return error.exit_code


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports take most of a command's time and leave little garbage, so collections are put off, also at the exit.
    gc.set_threshold(100_000)
    try:
        sys.exit(exit_code_of(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()
