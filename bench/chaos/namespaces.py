"""Moves this process, and all that it starts, into a network and a mount namespace of its own.

What a run mounts or reroutes is then seen by nothing else on the machine, and goes away with its last process.
"""

import ctypes
import os
import shutil
import subprocess
import sys

_CLONE_NEWNS, _CLONE_NEWNET = 0x00020000, 0x40000000
_entered = False


def enter() -> str | None:
    """Returns what is lacking, if it cannot. Threads that exist already would stay outside."""
    global _entered
    if sys.platform != "linux" or os.geteuid() != 0:
        return "root on Linux"
    if not shutil.which("ip"):
        return "the program `ip`, of iproute2"
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS | _CLONE_NEWNET):
        return f"the right to make namespaces ({os.strerror(ctypes.get_errno())})"
    _entered = True
    run("mount", "--make-rprivate", "/")
    run("ip", "link", "set", "lo", "up")
    # By default the rule for local addresses comes before any that a fault could add.
    run("ip", "rule", "add", "priority", 100, "table", "local")
    run("ip", "rule", "delete", "priority", 0)
    return None


def require() -> None:
    if not _entered:
        raise RuntimeError("Mounts and routes may be changed only after namespaces.enter()")


def run(*command: object) -> None:
    require()
    subprocess.run(list(map(str, command)), check=True, timeout=60)
