"""Starts a pod's command: in its control group, as its account, in its folder. It imports only the standard library."""

import errno
import os
import re
from contextlib import suppress
from typing import NamedTuple, NoReturn

from queueing.agent.cgroups import PodGroup
from queueing.execution.process_tree import die_with_parent

CANNOT_EXECUTE, NOT_FOUND = 126, 127
_LONGEST_NAME = 200


class Launch(NamedTuple):
    """All that a supervisor needs. It holds the command's secrets, so it is never written to the disk."""

    folder: str
    command: list[str]
    program_name: str
    """The first word as it was written. Messages name only this, since `command` may hold values of `env`."""
    environment: dict[str, str]
    working_dir: str
    account: str
    ids: tuple[int, int, list[int]] | None
    """The user, the group and the other groups. None keeps those of the agent."""
    cgroups: tuple[str, str] | None
    millicores: int
    memory: int


class StartFailed(Exception):
    def __init__(self, exit_code: int, cause: str) -> None:
        super().__init__(cause)
        self.exit_code = exit_code


def start(launch: Launch, group: PodGroup | None, output: int) -> int:
    """Returns the command's process id, once it has been executed."""
    if launch.ids is not None:
        os.fchown(output, *launch.ids[:2])  # Otherwise it could not open /dev/stdout.
    # Each page that the forked child touches is copied, so as much as possible is done before.
    paths, entrances = _paths(launch), group.entrances() if group else []
    ours, theirs = os.pipe()
    try:
        try:
            if (pid := os.fork()) == 0:
                _become_command(launch, paths, entrances, output, theirs)
        finally:
            for file in (theirs, *entrances):
                os.close(file)
        failure = os.read(ours, 4096)
    finally:
        os.close(ours)
    if failure:
        os.waitpid(pid, 0)
        raise _failure(launch, *failure.decode().split(" ", 2))
    return pid


def _paths(launch: Launch) -> list[str]:
    """Returns where the program may be. Only the account itself can tell whether it may run one."""
    if "/" in (program := launch.command[0]):
        return [program]
    paths = []
    for folder in launch.environment["PATH"].split(":"):
        path = f"{folder or '.'}/{program}"
        try:
            if folder.startswith("/"):
                os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            pass
        paths.append(path)
    return paths


def _become_command(launch: Launch, paths: list[str], entrances: list[int], output: int, failures: int) -> NoReturn:
    """`subprocess` would enter the folder while it is still root, past what the account may reach."""
    step, number, cause = "limits", errno.ENOENT, ""
    try:
        os.setsid()
        for entrance in entrances:
            os.write(entrance, b"0")
        step = "account"
        if launch.ids is not None:
            os.setgroups(launch.ids[2])
            os.setgid(launch.ids[1])
            os.setuid(launch.ids[0])
        die_with_parent()
        step = "folder"
        os.chdir(launch.working_dir)
        step = "program"
        os.dup2(output, 1)
        os.dup2(output, 2)
        for path in paths:
            try:
                os.execve(path, launch.command, launch.environment)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOTDIR):
                    number = error.errno or number
        cause = _why_not_executed(launch, paths, number)
    except OSError as error:
        number = error.errno or number
    except ValueError:
        number = errno.EINVAL
    finally:
        try:
            os.write(failures, f"{step} {number} {cause}".encode())
        finally:
            os._exit(CANNOT_EXECUTE)


def _why_not_executed(launch: Launch, paths: list[str], number: int) -> str:
    """Explains the errors whose own words mislead. It reads files, so it must run as the account."""
    if number == errno.ENOEXEC:
        return "it is no program for this machine, and does not start with #!"
    if number != errno.ENOENT:
        return ""
    if script := next(filter(os.path.isfile, paths), None):
        line = ""
        with suppress(OSError), open(script, "rb") as file:
            line = file.readline(_LONGEST_NAME).decode(errors="replace")
        if not (line.startswith("#!") and (words := line[2:].split())):
            return "its interpreter or loader was not found"
        if line.endswith(f"{words[0]}\r\n"):
            return "its #! line ends as on Windows; convert it with dos2unix"
        return f"its interpreter {words[0]} was not found"
    if os.path.isfile(launch.command[0]):
        return f"it is not on the PATH; write ./{launch.program_name[:_LONGEST_NAME]}"
    return "it was not found; no shell splits it into words" if " " in launch.program_name else "it was not found"


def _failure(launch: Launch, step: str, number: str, cause: str) -> StartFailed:
    is_missing = step == "program" and int(number) == errno.ENOENT
    program = launch.program_name[:_LONGEST_NAME]
    if is_missing:
        # It may be a whole command line or KEY=VALUE, and those who may not see the command do see this message.
        program = re.sub(r"([ =]).+", r"\1...", program, flags=re.DOTALL)
    what = {
        "limits": "its limits cannot be set",
        "account": f"it cannot become {launch.account}",
        "folder": f"the account {launch.account} cannot enter the folder {launch.working_dir[:_LONGEST_NAME]}",
        "program": f"the account {launch.account} cannot run the program {program}",
    }[step]
    return StartFailed(NOT_FOUND if is_missing else CANNOT_EXECUTE, f"{what}: {cause or os.strerror(int(number))}")
