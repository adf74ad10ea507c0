"""Finds what this machine has: its name, its address, its platform, and its CPUs, memory and GPUs."""

import json
import logging
import os
import re
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from queueing.model.errors import Invalid
from queueing.model.pods import ADDRESS_PATTERN, GPU, MAX_GPUS
from queueing.model.quantity import to_quantity, to_units
from queueing.model.requests import amount_mistake

log = logging.getLogger(__name__)

_DRIVER_SECONDS = 120
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "loongarch64": "loong64", r"i\d86": "386", r"armv\d.*": "arm"}
"""Kubernetes uses Go's names. The others, such as ppc64le, s390x and riscv64, are the same as the kernel's."""


class Hardware(NamedTuple):
    allocatable: dict[str, str]
    gpus: list[str]
    """Each as CUDA_VISIBLE_DEVICES names it, when devices are counted in the order of their bus."""


def node_name() -> str:
    return re.sub(r"[^a-z0-9.]+", "-", socket.gethostname().lower()).strip("-.")


def platform_labels() -> dict[str, str]:
    """Returns the labels that every Kubernetes node has, and that Jobs therefore often select."""
    found = os.uname().machine
    architecture = next((name for pattern, name in _ARCHITECTURES.items() if re.fullmatch(pattern, found)), found)
    return {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture}


def check_name(node: str) -> None:
    """The service checks it too, but only after a data folder has been made for it."""
    if len(node) > 253 or not all(re.fullmatch(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?", part) for part in node.split(".")):
        raise Invalid(
            f"--name: {node!r} is not a valid name. Use lowercase letters, digits, '-' and '.', "
            "with a letter or digit at each end."
        )


def check_address(address: str) -> None:
    """The service would refuse every report that carries a bad one, and with it the results of other pods."""
    if not re.fullmatch(ADDRESS_PATTERN, address):
        raise Invalid(f"--address: {address!r} should be a host name or an IP address alone, as in 10.0.0.7.")


def hardware(given: Mapping[str, str]) -> Hardware:
    """What is given goes before what is found."""
    units = {}
    for resource, amount in given.items():
        try:
            units[resource] = to_units(resource, amount)
        except Invalid as error:
            raise Invalid(f"--resource {resource}: {error.detail}") from None
        if mistake := amount_mistake(resource, amount):
            raise Invalid(f"--resource {resource}: {mistake}")
    gpus = _gpus() if units.get(GPU) != 0 else []
    if (count := units.get(GPU, len(gpus))) > MAX_GPUS:
        raise Invalid(f"--resource {GPU} may be {MAX_GPUS} at most.")
    if count > len(gpus):
        log.warning("The agent offers %d GPUs, and found %d. It numbers them from 0.", count, len(gpus))
        gpus = [str(index) for index in range(count)]
    found = {
        "cpu": 1000 * len(os.sched_getaffinity(0)),
        "memory": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20 << 20,
        GPU: count,
    }
    return Hardware({name: to_quantity(name, each) for name, each in (found | units).items() if each}, gpus[:count])


def _gpus() -> list[str]:
    command = [sys.executable, "-P", "-m", "queueing.agent.gpus"]
    try:
        found, warnings = json.loads(subprocess.check_output(command, timeout=_DRIVER_SECONDS))
    except subprocess.SubprocessError as error:
        found, warnings = [], [f"The agent offers no GPUs, because it could not list them: {error}"]
    for warning in warnings:
        log.warning("%s", warning)
    return list(found)


def address_towards(host: str) -> str:
    """Returns the address from which this machine reaches that host. No packet is sent."""
    with suppress(OSError):
        for family, kind, _, _, target in socket.getaddrinfo(host, 9, type=socket.SOCK_DGRAM):
            with suppress(OSError), socket.socket(family, kind) as probe:
                probe.connect(target)
                return str(probe.getsockname()[0])
    return socket.gethostname()
