"""API and worker processes that are forked from one which has done their imports, and so start in a fifth of the time.

Each runs the same `__main__`, with its own session, environment, log and pid file. The tests of `queueing up`, the
demo, the docs, deployment, chaos and the whole service start theirs from the command line.
"""

import multiprocessing
import os
import runpy
import sys
from contextlib import suppress
from multiprocessing.reduction import DupFd

from queueing.local.parts import Api, Worker
from tests.support.waiting import wait_until

_context = multiprocessing.get_context("forkserver")
# Whatever is missing here is imported by each fork.
_context.set_forkserver_preload(
    [
        *("queueing.api.app", "queueing.api.heads", "uvloop"),
        *(
            "queueing.workers.tasks",
            "queueing.workers.sweep",
            "celery.apps.worker",
            "celery.worker.consumer",
            "kombu.transport.redis",
        ),
        "queueing.local.parts",
    ]
)


class _Descriptor:
    """Arrives in the fork as a copy, which shares any lock."""

    def __init__(self, number):
        self._number = number

    def __reduce__(self):
        return _received, (DupFd(self._number),)


def _received(copy):
    return copy.detach()


def _run(arguments, environment, log, _held):
    os.setsid()
    for stream in (1, 2):
        os.dup2(log, stream)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__")


class _Fork:
    """As much of a `Popen` as a `Child` needs."""

    def __init__(self, command, *, env, stdout, pass_fds, **_):
        arguments = command[command.index("-m") + 1 :]
        descriptors = _Descriptor(stdout.fileno()), [_Descriptor(each) for each in pass_fds]
        self._process = _context.Process(target=_run, args=(arguments, env, *descriptors), daemon=True)
        self._process.start()
        self.pid = self._process.pid
        # Signals go to its group, which must exist first.
        with suppress(ProcessLookupError):
            wait_until(lambda: os.getpgid(self.pid) == self.pid)

    def poll(self):
        return self._process.exitcode


class ForkedApi(Api):
    _popen = _Fork


class ForkedWorker(Worker):
    _popen = _Fork
