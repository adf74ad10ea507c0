"""The command of `queueing submit`, its variables and its folder, and their translation into a submission's fields."""

import os
from pathlib import PurePosixPath
from typing import Annotated

import typer

from queueing.cli.exits import Usage
from queueing.cli.options import not_blank

Words = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- COMMAND...]", help="An agent runs it for each pod, as it is, without a shell."),
]
Variables = Annotated[
    list[str] | None,
    typer.Option(
        "--env",
        "-e",
        metavar="NAME[=VALUE]",
        help="Set a variable for the command. A NAME alone, such as PATH, is copied from this shell. Repeatable.",
    ),
]
Folder = Annotated[
    str | None,
    typer.Option(
        "--chdir",
        "-D",
        metavar="DIR",
        callback=not_blank,
        help="Where the command starts, on the agent's machine; the current folder unless given. "
        "With --filename, for commands that name no workingDir.",
    ),
]


def fields(command: list[str] | None, variables: list[str] | None, chdir: str | None) -> dict[str, object]:
    if not command:
        if variables or chdir:
            raise Usage("--env and --chdir are for a command. Add one at the end, as in `-- python train.py`.")
        return {}
    return {"command": command, "env": _environment(variables) if variables else None, "workingDir": folder(chdir)}


def folder(chdir: str | None) -> str:
    """Returns an absolute path. It need not exist here, since the command runs on another machine."""
    path = PurePosixPath(chdir or ".")
    return str(path if path.is_absolute() else _current_folder() / path)


def _current_folder() -> str:
    """Prefers the shell's name for it: a link such as /home is more often the same on all machines than its target."""
    logical = os.environ.get("PWD", "")
    try:
        if logical.startswith("/") and ".." not in logical.split("/") and os.path.samefile(logical, "."):
            return logical
    except OSError:
        pass
    try:
        return os.getcwd()
    except OSError as error:
        raise Usage(f"The current folder cannot be read: {error.strerror}. Give an absolute --chdir.") from None


def _environment(texts: list[str]) -> dict[str, str]:
    """Values may be secrets, so no message shows one."""
    found: dict[str, str] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not name:
            raise typer.BadParameter("A name is missing. Write NAME=VALUE, or NAME.", param_hint="--env")
        if name in found:
            raise typer.BadParameter(f"{name!r} is given twice.", param_hint="--env")
        if not equals and name not in os.environ:
            raise typer.BadParameter(
                f"{name!r} is not set in this shell. Export it, or write NAME=VALUE.", param_hint="--env"
            )
        found[name] = value if equals else os.environ[name]
    return found
