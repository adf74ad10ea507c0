"""Measures how many `true` HyperQueue runs a second, on one local worker, without its journal or output files.

Its server listens on every address and is reached by the host's name. So it runs in a process with a network of its
own, which has only loopback, on a host named localhost.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

_CLONE_NEWUTS, _CLONE_NEWUSER, _CLONE_NEWNET = 0x04000000, 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1
_NO_NAMESPACES, _GIVE_UP_SECONDS = 77, 600


def hyperqueue_rate(total: int, slots: int) -> float | None:
    """Returns None if the package `hyperqueue` is not installed, or cannot get its own network."""
    if find_spec("hyperqueue") is None:
        return None
    command = [sys.executable, "-m", __name__, str(total), str(slots)]
    ran = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=_GIVE_UP_SECONDS
    )
    if ran.returncode == _NO_NAMESPACES:
        print(f"HyperQueue is left out: {ran.stderr.strip()}", file=sys.stderr)
        return None
    if ran.returncode:
        raise SystemExit(f"HyperQueue failed: {ran.stderr[-2000:]}")
    return float(ran.stdout.splitlines()[-1])


def _enter_own_network() -> None:
    try:
        # With a user namespace, this needs no root.
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWUSER | _CLONE_NEWNET | _CLONE_NEWUTS):
            raise OSError(os.strerror(ctypes.get_errno()))
        socket.sethostname("localhost")
        with socket.socket() as control:
            fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    except OSError as error:
        print(f"it cannot get a network namespace ({error})", file=sys.stderr)
        sys.exit(_NO_NAMESPACES)


def _measure(total: int, slots: int) -> float:
    from hyperqueue import Job, LocalCluster
    from hyperqueue.cluster import WorkerConfig

    with (
        tempfile.TemporaryDirectory(prefix="queueing-bench-") as folder,
        LocalCluster(folder, WorkerConfig(cores=slots)) as cluster,
    ):
        client, job, clock = cluster.client(), Job(default_workdir=folder), Path(folder, "ended")
        tasks = [job.program(["true"], stdout=None, stderr=None) for _ in range(total)]
        # The client looks only once a second, so a last task reads the clock. It runs only if all have succeeded.
        job.program(["date", "+%s.%N"], stdout=clock, stderr=None, deps=tasks)
        began = time.time()
        client.wait_for_jobs([client.submit(job)], raise_on_error=True)
        return total / (float(clock.read_text()) - began)


if __name__ == "__main__":
    _enter_own_network()
    print(_measure(*map(int, sys.argv[1:])))
