"""Interpreter settings for the server processes, and for a simulation."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def tune() -> None:
    """Call once everything is imported."""
    # A thread back from Postgres waits this long for the interpreter, with its locks held. The default is 5 ms.
    sys.setswitchinterval(0.0005)
    # A batch makes thousands of objects that live until its commit, and the default would search them every 700.
    gc.freeze()
    gc.set_threshold(20_000, 5, 10)


# MERGED: Lets a process start sooner.


@contextmanager
def loading() -> Iterator[None]:
    """For a process's imports. They leave little garbage, and searching for it would take a fifth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
