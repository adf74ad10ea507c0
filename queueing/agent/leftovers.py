"""Kills the processes of a pod whose supervisor has died."""

import os
import signal
from contextlib import suppress

from queueing.agent.cgroups import Parents, PodGroup
from queueing.agent.variables import POD_ID
from queueing.execution.process_tree import send


def kill_leftovers(pod_id: str, cgroups: Parents | None) -> bool:
    """Returns False once there are none. Without a control group, it finds them by a variable that they inherit."""
    group = PodGroup(cgroups, pod_id) if cgroups else None
    found = group.processes() if group else _marked(f"{POD_ID}={pod_id}".encode())
    for pid in found:
        send(pid, signal.SIGKILL)
    if group and not found:
        group.remove()
    return bool(found)


def _marked(variable: bytes) -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
            if variable in file.read().split(b"\0"):
                found.append(int(pid))
    return found
