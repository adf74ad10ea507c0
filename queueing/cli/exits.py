"""Exit codes, and the errors that lead to them. Scripts rely on the codes, which docs/reference/cli.md lists."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TypeVar

import typer

from queueing.cli.output.terminal import complain
from queueing.model.errors import Conflict, Forbidden, Invalid, NotFound, QueueingError, Unavailable

T = TypeVar("T")


class Code(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    ENDED_OTHERWISE = 4
    TIMED_OUT = 124
    CLOSED_PIPE = 141


class Usage(typer.BadParameter):
    """A usage error that belongs to no single option."""

    def format_message(self) -> str:
        return self.message


def reported(error: QueueingError | OSError) -> Code:
    """Prints the error that ends a command, and returns its exit code."""
    if isinstance(error, QueueingError):
        complain(error.detail)
    else:
        complain(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    return Code.UNAVAILABLE if isinstance(error, Unavailable) else Code.REFUSED


def try_each(things: Iterable[T], action: Callable[[T], object]) -> bool:
    """Applies `action` to each thing, printing refusals instead of stopping at them. Returns whether all succeeded."""
    succeeded = True
    for thing in things:
        try:
            action(thing)
        except (NotFound, Forbidden, Conflict, Invalid) as error:
            complain(error.detail)
            succeeded = False
    return succeeded


def for_each(things: Iterable[T], action: Callable[[T], object]) -> None:
    if not try_each(things, action):
        raise typer.Exit(Code.REFUSED)
