"""All faults by name, and what each needs of the machine and of the run."""

from collections.abc import Iterable
from enum import Enum, auto

from bench.chaos import failover, fleet_faults, network_faults, service_faults
from bench.chaos.injection import Fault


class Need(Enum):
    COMMANDS = auto()
    AGENT_CLOCKS = auto()
    AGENT_DISKS = auto()
    POSTGRES_DISK = auto()
    LINKS = auto()


NEEDS_ROOT = {Need.AGENT_DISKS, Need.POSTGRES_DISK, Need.LINKS}

_NEEDS: dict[Fault, set[Need]] = {
    service_faults.no_fault: set(),
    service_faults.kill_worker: set(),
    service_faults.freeze_worker: set(),
    service_faults.kill_api: set(),
    service_faults.freeze_api: set(),
    service_faults.terminate: set(),
    service_faults.kill_redis: set(),
    service_faults.flush_redis: set(),
    service_faults.freeze_redis: set(),
    service_faults.duplicate_tasks: set(),
    service_faults.cut_connections: set(),
    service_faults.crash_postgres: set(),
    service_faults.kill_postmaster: set(),
    service_faults.freeze_postgres: set(),
    service_faults.fill_postgres_disk: {Need.POSTGRES_DISK},
    failover.fail_over: set(),
    failover.fail_over_frozen: set(),
    fleet_faults.kill_agent: {Need.COMMANDS},
    fleet_faults.freeze_agent: {Need.COMMANDS},
    fleet_faults.fill_agent_disk: {Need.COMMANDS, Need.AGENT_DISKS},
    fleet_faults.shift_agent_clock: {Need.COMMANDS, Need.AGENT_CLOCKS},
    fleet_faults.kill_provisioner: {Need.COMMANDS},
    fleet_faults.freeze_provisioner: {Need.COMMANDS},
}
FAULTS: dict[str, Fault] = {fault.__name__.replace("_", "-"): fault for fault in _NEEDS}
for faults, needs in ((network_faults.OF_THE_SERVICE, set()), (network_faults.OF_THE_FLEET, {Need.COMMANDS})):
    FAULTS |= faults
    _NEEDS |= dict.fromkeys(faults.values(), needs | {Need.LINKS})


def needs_of(names: Iterable[str]) -> set[Need]:
    return {need for name in names for need in _NEEDS[FAULTS[name]]}
