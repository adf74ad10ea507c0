"""Exit codes, and the errors that lead to them. Scripts rely on the codes, which docs/reference/cli.md lists."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TypeVar

import typer

from queueing.cli.output.terminal import complain
from queueing.model.errors import Conflict, Forbidden, Invalid, NotFound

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
