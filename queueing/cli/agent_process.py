"""The process that `queueing agent` turns into once it has read its flags.

An agent stays on every machine, and the libraries that read flags would take a quarter of its memory. So this module
must not import them.
"""

import json
import os
import sys
from typing import NoReturn, TypedDict

from queueing.cli.connection import connect
from queueing.model.errors import QueueingError

_FLAGS = "QUEUEING_AGENT_FLAGS"


class Flags(TypedDict):
    node: str | None
    labels: dict[str, str]
    resources: dict[str, str]
    namespaces: list[str]
    data_dir: str | None
    address: str | None
    report_seconds: float
    alive_file: str | None


def become(flags: Flags) -> NoReturn:
    """The process keeps its id. It also keeps its words, which it does not read, so that `ps` still shows them."""
    command = [sys.executable, "-P", "-m", __name__, "queueing", *sys.argv[1:]]
    os.execve(sys.executable, command, os.environ | {_FLAGS: json.dumps(flags)})


def _run(flags: Flags) -> None:
    from queueing import logs
    from queueing.agent import main

    logs.configure()
    with connect() as client:
        url, token = client.url, client.token
    main.run(url, token, **flags)


if __name__ == "__main__":
    try:
        _run(json.loads(os.environ.pop(_FLAGS)))
    except KeyboardInterrupt:
        sys.exit(130)
    except (QueueingError, OSError) as error:
        from queueing.cli.exits import reported

        sys.exit(reported(error))
