"""Scenarios with the outcomes that Kueue gave. tests/recordings/README.md has the format."""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "recordings"
FAMILIES = sorted(path.name.split(".")[0] for path in FOLDER.glob("*.jsonl.gz") if path.name != "livelocks.jsonl.gz")
KNOWN_DIFFERENCES = [
    "fairsharing-1467 step 15",  # The victim's cohort owns the flavor, and takes it back whatever its share.
    "flavors-0247 step 9",  # No node can have the labels of both flavors and satisfy the pod's node affinity.
]
"""The first step at which each of these scenarios must differ. docs/concepts/kueue.md lists them."""


def scenarios(family):
    return [json.loads(line) for line in gzip.decompress((FOLDER / f"{family}.jsonl.gz").read_bytes()).splitlines()]


def expected(step):
    return {
        "holding": step.get("holding") or {},
        "reserved": step.get("reserved") or {},
        "evicted": step["evicted"] or [],
    }


def set_up(world, scenario):
    world.apply(*scenario["manifests"], *filter(None, [scenario["configuration"]]))


def perform(world, step):
    if "submit" in step:
        world.submit(step["submit"])
    elif "apply" in step:
        world.apply(step["apply"])
    elif "check" in step:
        check = step["check"]
        world.report(check["workload"], check["name"], check["state"], check.get("flavor") or None)
    else:
        (action,) = {"finish", "deactivate", "activate"} & step.keys()
        getattr(world, action)(step[action])


def observe(workloads, evictions_before):
    holding, reserved, evicted = {}, {}, []
    for workload in workloads:
        key = f"{workload.namespace}/{workload.name}"
        if workload.state == "Admitted":
            assignment = workload.running.assignment
            holding[key] = {name: {"count": each.count, "flavors": each.flavors} for name, each in assignment.items()}
        reservations = [variant.assignment for variant in workload.variants if variant.state == "QuotaReserved"]
        if flavors := {flavor for each in reservations for pods in each.values() for flavor in pods.flavors.values()}:
            reserved[key] = sorted(flavors)
        if workload.evictions > evictions_before.get(key, 0):
            evicted.append(key)
        evictions_before[key] = workload.evictions
    return {"holding": holding, "reserved": reserved, "evicted": sorted(evicted)}
