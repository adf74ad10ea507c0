"""Tunes Python's garbage collector and thread switching for the server processes and for simulations."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def tune() -> None:
    """Call once everything is imported."""
    # A thread that returns from Postgres waits this long for the GIL, with its locks held. The default is 5 ms.
    sys.setswitchinterval(0.0001)
    # A batch makes thousands of objects that live until its commit. By default the collector runs after every 700.
    gc.freeze()
    gc.set_threshold(100_000, 2, 5)


@contextmanager
def loading() -> Iterator[None]:
    """Pauses the collector during imports. They leave little garbage, and it would take a fifth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
