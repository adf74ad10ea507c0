"""What was provisioned for a reservation is given back, once, however the reservation ends."""

import pytest

from queueing.model.states import Outcome
from tests.support.quota_builders import HOLD, MIGRATE, job, local_queue, queue, race, webhook
from tests.support.world import World


def hooked(quota=None, mode=HOLD, **spec):
    spec = {"checks": {"cloud": None}, "within": "LowerPriority"} | spec
    return [webhook("cloud", timeoutSeconds=600), *queue("q", quota or {"x": 1}, **race(mode), **spec)]


def calls(world, reservation):
    return [each.action for each in world.calls if each.reservation == reservation]


ENDINGS = {
    "finish": lambda world: world.finish("w"),
    "delete": lambda world: world.delete("w"),
    "deactivate": lambda world: world.deactivate("w"),
    "retry": lambda world: world.report("w", "cloud", "Retry"),
    "rejected": lambda world: world.report("w", "cloud", "Rejected"),
    "preempted": lambda world: world.submit(job("urgent", priority=1)),
    "drained": lambda world: world.apply(hooked(stopPolicy="HoldAndDrain")),
    "local-queue-drained": lambda world: world.apply(local_queue("q", "q", stopPolicy="HoldAndDrain")),
    "flavor-removed": lambda world: world.apply(hooked({"y": 1})),
}
WHILE_RESERVED = ENDINGS | {
    "held": lambda world: world.apply(hooked(stopPolicy="Hold")),
    "check-removed": lambda world: world.apply(hooked(checks=None)),
    "check-timed-out": lambda world: world.wait(600),
}
WHILE_ADMITTED = ENDINGS | {
    "attempt-finished": lambda world: world.finish("w", 1, Outcome.FAILED),
    "requeued": lambda world: world.requeue("w"),
    "lease-expired": lambda world: world.wait(100),
    "out-of-time": lambda world: (world.wait(90), world.heartbeat("w"), world.wait(60)),
}


@pytest.mark.parametrize(
    ("admitted", "ending"), [(False, each) for each in WHILE_RESERVED] + [(True, each) for each in WHILE_ADMITTED]
)
def test_one_provision_and_one_release(admitted, ending):
    world = World(hooked())
    world.submit(job("w", grace=30, leaseSeconds=100, maximumExecutionTimeSeconds=150))
    reservation = world["w"].variants[0].reservation
    if admitted:
        world.report("w", "cloud", "Ready")
    assert calls(world, reservation) == ["provision"]
    (WHILE_ADMITTED if admitted else WHILE_RESERVED)[ending](world)
    world.wait(30)
    assert calls(world, reservation) == ["provision", "release"]
    world.wait(1000)
    assert calls(world, reservation) == ["provision", "release"]


def test_all_variants_are_provisioned_at_once_and_the_losers_released():
    world = World(hooked({"x": 1, "y": 1, "z": 1}))
    world.submit(job("w"))
    world.report("w", "cloud", "Ready", "y")
    assert [(each.action, each.flavor, each.reason) for each in world.calls] == [
        *(("provision", flavor, None) for flavor in "xyz"),
        *(("release", flavor, "LostRace") for flavor in "xz"),
    ]


def test_capacity_is_released_only_when_the_work_has_stopped_and_with_the_hooks_output():
    world = World(hooked({"x": 1, "y": 1}, MIGRATE))
    world.submit(job("w", grace=30))
    world.report("w", "cloud", "Ready", "y", output={"instance": "i-42"})
    world.report("w", "cloud", "Ready", "x")
    assert [each.action for each in world.calls] == ["provision", "provision"]
    world.release("w")
    assert [(each.action, each.flavor, each.output) for each in world.calls[2:]] == [
        ("release", "y", {"instance": "i-42"})
    ]
