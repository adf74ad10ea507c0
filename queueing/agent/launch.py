"""Starts a pod's command: in its control group, as its account, in its folder. It imports only the standard library."""

import errno
import os
import signal
from typing import NamedTuple, NoReturn

from queueing.agent.cgroups import PodGroup
from queueing.execution.process_tree import die_with_parent

CANNOT_EXECUTE, NOT_FOUND = 126, 127
_LONGEST_NAME = 200


class Launch(NamedTuple):
    """All that a supervisor needs. It holds the command's secrets, so it is never written to the disk."""

    folder: str
    command: list[str]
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
    ours, theirs = os.pipe()
    with open(ours, "rb", buffering=0) as failures:
        try:
            if (pid := os.fork()) == 0:
                _become_command(launch, group, output, theirs)
        finally:
            os.close(theirs)
        failure = failures.readall()
    if failure:
        raise StartFailed(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), failure.decode(errors="replace"))
    return pid


def _become_command(launch: Launch, group: PodGroup | None, output: int, failures: int) -> NoReturn:
    """`subprocess` would enter the folder while it is still root, past what the account may reach."""
    exit_code, step = CANNOT_EXECUTE, "its limits cannot be set"
    try:
        os.setsid()
        if group is not None:
            group.enter()
        step = f"it cannot become {launch.account}"
        if launch.ids is not None:
            user, primary, others = launch.ids
            os.setgroups(others)
            os.setgid(primary)
            os.setuid(user)
        die_with_parent()
        step = f"{launch.account} cannot enter the folder {launch.working_dir[:_LONGEST_NAME]}"
        os.chdir(launch.working_dir)
        step = f"{launch.account} cannot run the program {launch.command[0][:_LONGEST_NAME]}"
        os.dup2(output, 1)
        os.dup2(output, 2)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvpe(launch.command[0], launch.command, launch.environment)
        except OSError as error:
            # A folder of PATH that the account may not search must not hide that the program is missing.
            if error.errno == errno.ENOENT or not _is_on_path(launch):
                exit_code = NOT_FOUND
                raise FileNotFoundError(errno.ENOENT, "it was not found") from None
            raise
    except BaseException as error:
        os.write(failures, f"{step}: {getattr(error, 'strerror', None) or error}".encode(errors="replace"))
    finally:
        os._exit(exit_code)


def _is_on_path(launch: Launch) -> bool:
    program = launch.command[0]
    return "/" in program or any(os.path.exists(f"{each}/{program}") for each in os.get_exec_path(launch.environment))
