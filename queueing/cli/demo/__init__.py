"""`queueing demo`."""

import tempfile
from pathlib import Path

from queueing.cli.output import note, say


def demo() -> None:
    """Watch workloads race for flavors, on a temporary stack."""
    from queueing.cli.demo.story import Story
    from queueing.client import Client
    from queueing.local.folder import DataFolder
    from queueing.local.signals import interrupted_once
    from queueing.local.stack import running_stack

    say("Starting Postgres, Redis, the API and two Celery workers in a temporary folder...")
    with (
        interrupted_once(),
        tempfile.TemporaryDirectory(prefix="queueing-demo-") as scratch,
        running_stack(DataFolder(Path(scratch)), port=0, workers=2, given={}, report=note) as stack,
        Client(stack.addresses.url, stack.addresses.token) as client,
    ):
        Story(client).tell()
    say("")
    say("Every step was checked, and the temporary stack is gone. `queueing up` starts one that stays.")
