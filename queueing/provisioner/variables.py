"""The environment of the create and destroy commands. What a workload controls reaches them in no other way."""

import os

from queueing.model.quantity import to_quantity
from queueing.schemas import ProvisionedMachine

_KEPT = ("QUEUEING_CA_FILE", "QUEUEING_LOG_FORMAT")
"""Any other variable of ours could be a secret, such as the provisioner's own token."""


def variables_for(machine: ProvisionedMachine, url: str, token: str | None = None) -> dict[str, str]:
    requests = machine.requests or {"cpu": 0}  # An agent refuses an empty --resource.
    own = {
        "URL": url,
        "MACHINE": machine.name,
        "AGENT_NAME": machine.name,
        "NAMESPACE": machine.namespace,
        "WORKLOAD": machine.workload,
        "RESERVATION": machine.reservation,
        "POD_SET": machine.pod_set,
        "POD": machine.pod,
        "FLAVOR": machine.flavor,
        "NODE_LABELS": ",".join(f"{key}={value}" for key, value in sorted(machine.node_labels.items())),
        "REQUESTS": ",".join(f"{name}={to_quantity(name, amount)}" for name, amount in sorted(requests.items())),
        "CPUS": -(-requests.get("cpu", 0) // 1000),
        "MEMORY_MIB": -(-requests.get("memory", 0) // 2**20),
        "GPUS": sum(amount for name, amount in requests.items() if name.endswith("/gpu")),
    } | ({"TOKEN": token} if token else {})
    inherited = {name: value for name, value in os.environ.items() if name in _KEPT or not name.startswith("QUEUEING_")}
    return inherited | {f"QUEUEING_{name}": str(value) for name, value in own.items()}
