"""Five workloads that race for any number of flavors, in the pure scheduler."""

import sys
from pathlib import Path

import pytest

import queueing
from tests.support import quota_builders as build
from tests.support.node_builders import node, placing_queue
from tests.support.world import World

HOLD, PREFER = "HoldFirstAdmission", "TryPreferredFlavors"
RACERS = [f"w-{index}" for index in range(5)]

anywhere = pytest.mark.parametrize("on_nodes", [False, True], ids=["quota", "nodes"])


def flavors(count):
    return [f"f{index}" for index in range(count)]


def workload(name, **fields):
    return {"name": name, "queue": "team", "requests": {"cpu": 1}, **fields}


def world_for(names, mode, on_nodes, has_check=False, free=slice(None), full=False, preempts=False, cap=None):
    """Each flavor has room for all the racers, or is full of other work. On nodes, each has a node of its own."""
    quotas = dict.fromkeys(names, 0) | dict.fromkeys(names[free], len(RACERS))
    spec = {"within": "LowerPriority" if preempts else None, "checks": {"capacity": None} if has_check else None}
    spec |= build.race(mode)
    spec["concurrentAdmissionPolicy"] |= {"maxReservedVariants": cap} if cap else {}
    if on_nodes:
        racks = {name: {"topologyName": "dc", "nodeLabels": {"rack": name}} for name in names}
        fleet = [node(f"node-{name}", len(RACERS), name) for name in names]
        world = World(build.check("capacity"), placing_queue("team", quotas, flavors=racks, **spec), fleet)
    else:
        world = World(build.check("capacity"), build.queue("team", quotas, **spec))
    for name in names if full else ():
        world.submit_copies(workload(name, allowedFlavors=[name]), len(RACERS))
    return world


def report(world, state, flavor):
    """For every racer, before any pass."""
    with world.at_once():
        for name in RACERS:
            world.report(name, "capacity", state, flavor=flavor)


class ProductCalls:
    """Counts the calls of the product's functions, and of the builtins that they call.

    The tests' backlog goes over all workloads where the store has an index, so what it calls is left out.
    """

    PRODUCT = str(Path(queueing.__file__).parent)

    def __init__(self):
        self.count, self._backlog_frame = 0, None

    def __enter__(self):
        sys.setprofile(self._note)
        return self

    def __exit__(self, *_):
        sys.setprofile(None)

    def _note(self, frame, event, _):
        if self._backlog_frame:
            if frame is self._backlog_frame and event == "return":
                self._backlog_frame = None
        elif event == "call" and frame.f_code.co_qualname.startswith("_Backlog."):
            self._backlog_frame = frame
        elif event in ("call", "c_call") and frame.f_code.co_filename.startswith(self.PRODUCT):
            self.count += 1
