"""Builds a command's environment. Of the agent's own variables it gets only a few, and never the token."""

import os
from contextlib import suppress
from functools import cache
from ipaddress import ip_address

from queueing.agent.settings import Settings
from queueing.execution.checkpoint_file import CHECKPOINT_FILE
from queueing.execution.environment import admission_variables
from queueing.schemas import AssignedPod, PodProgram

POD_ID = "QUEUEING_POD_ID"
_INHERITED = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "TZ")


def variables_for(
    settings: Settings,
    pod: AssignedPod,
    program: PodProgram,
    gpus: list[str],
    working_dir: str,
    hostfile: str,
    checkpoint_file: str,
) -> dict[str, str]:
    """The workload's `env` goes before the defaults, and what says where the pod runs goes before that."""
    account = settings.accounts[pod.namespace]
    defaults = {
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        **_inherited(),
        "HOME": account.home,
        "USER": account.name,
        "LOGNAME": account.name,
        "PWD": working_dir,
        "PYTHONUNBUFFERED": "1",  # Otherwise a log would lag by some thousand bytes.
        "QUEUEING_URL": settings.url,
    }
    if meeting := pod.rendezvous:
        defaults |= {
            "PET_NNODES": str(program.world_size),
            "PET_NODE_RANK": str(pod.rank),
            "PET_NPROC_PER_NODE": str(max(1, len(gpus))),
            "PET_MASTER_ADDR": _reachable(meeting.address, settings),
            "PET_MASTER_PORT": str(meeting.port),
        }
    fixed = {
        "CUDA_VISIBLE_DEVICES": ",".join(gpus),
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "QUEUEING_NODE": settings.node,
        "QUEUEING_POD_SET": program.pod_set,
        "QUEUEING_RANK": str(pod.rank),
        "QUEUEING_WORLD_SIZE": str(program.world_size),
        "QUEUEING_HOSTFILE": hostfile,
        CHECKPOINT_FILE: checkpoint_file,
        POD_ID: pod.id,
    }
    return defaults | program.env | fixed | admission_variables(pod.namespace, pod.name, program.admission, 0)


@cache
def _inherited() -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ}


def _reachable(address: str, settings: Settings) -> str:
    """An agent that reaches the service by loopback is on its machine, so the others find it where they find that."""
    with suppress(ValueError):
        if ip_address(address).is_loopback:
            return settings.service_host
    return address
