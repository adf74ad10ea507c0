"""Tunes Python's garbage collector and thread switching for the server processes and for simulations."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_USUAL_TURN_SECONDS, _SHORT_TURN_SECONDS = 0.001, 0.0001
"""A thread that returns from Postgres waits this long for the GIL, with its locks held. The default is 5 ms."""
_calls = 0


def tune() -> None:
    """Call once everything is imported."""
    sys.setswitchinterval(_USUAL_TURN_SECONDS)
    # A batch makes thousands of objects that live until its commit. By default the collector runs after every 700.
    gc.freeze()
    gc.set_threshold(100_000, 2, 5)


@contextmanager
def short_turns() -> Iterator[None]:
    """Lets small requests past a call in another thread, which may be long. Enter it from the event loop only.

    The turns are not always this short, since the switching would cost a stream of small requests a tenth of its rate.
    """
    global _calls
    _calls += 1
    sys.setswitchinterval(_SHORT_TURN_SECONDS)
    try:
        yield
    finally:
        _calls -= 1
        if not _calls:
            sys.setswitchinterval(_USUAL_TURN_SECONDS)


@contextmanager
def loading() -> Iterator[None]:
    """Pauses the collector during imports. They leave little garbage, and it would take a fifth of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
