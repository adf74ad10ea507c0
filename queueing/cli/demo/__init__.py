"""`queueing demo`: starts a temporary service, and runs the scripted story or the busy sample on it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli.commands.servers import require_servers
from queueing.cli.output.terminal import note, say

if TYPE_CHECKING:
    from queueing.client import Client
    from queueing.local.stack import Stack


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Keep a busy sample running, to see in a browser.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The API's port on 127.0.0.1; 0 for any.")] = 0,
) -> None:
    """Watch machines race to run a command, on a temporary stack."""
    require_servers()
    say("Starting Postgres, Redis, the API and two Celery workers in a temporary folder...")
    if serve:
        _serve(port)
    else:
        _tell(port)


def _tell(port: int) -> None:
    from queueing.cli.demo.story import Story

    with _temporary_stack(port) as (_, client, folder):
        Story(client, folder).tell()
    say("")
    say("Every step was checked, and the temporary stack is gone. `queueing up` starts one that stays.")


def _serve(port: int) -> None:
    from queueing.cli.demo.sample import Sample

    with suppress(KeyboardInterrupt), _temporary_stack(port) as (stack, client, _):
        sample = Sample(client)
        sample.begin()
        say("Four teams now borrow, preempt, race for flavors and migrate. Ctrl-C stops it all and keeps nothing.")
        say(f"Open the web page, signed in: {stack.addresses.sign_in_link}")
        while True:
            sample.step()
            time.sleep(1)
    note("Stopped. The temporary stack is gone.")


@contextmanager
def _temporary_stack(port: int) -> Iterator[tuple["Stack", "Client", Path]]:
    from queueing.cli.demo.scratch import remove_abandoned, scratch_folder
    from queueing.client import Client
    from queueing.local.folder import DataFolder
    from queueing.local.signals import interrupted_once
    from queueing.local.stack import running_stack

    remove_abandoned()
    with (
        interrupted_once(),
        scratch_folder() as scratch,
        running_stack(DataFolder(scratch), port, workers=2, given={}, report=note) as stack,
        Client(stack.addresses.url, stack.addresses.token) as client,
    ):
        yield stack, client, scratch
