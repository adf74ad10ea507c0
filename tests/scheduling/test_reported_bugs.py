"""Cases from Kueue's public bug reports."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from tests.support.quota_builders import HOLD, MIGRATE, check, job, queue, race
from tests.support.world import World

GPU_AND_CPU = [{"cpus": 4}, {"gpus": {"gpu": 8}}]


def peak_pods(events):
    held, peak = {}, 0
    for type, name, count in events:
        if type == "Admitted":
            held[name] = count
        elif type in ("Evicted", "Finished"):
            held.pop(name, None)
        peak = max(peak, sum(held.values()))
    return peak


@pytest.mark.parametrize("grace", [None, 30])
def test_two_lenders_reclaim_at_the_same_moment(grace):
    world = World(*(queue(name, 2, "all", reclaim="Any") for name in "abc"))
    world.submit(job("a1", 1, "a", count=3, grace=grace), job("a2", 1, "a", count=3, grace=grace))
    with world.at_once():
        world.submit(job("b1", 1, "b", count=2), job("c1", 1, "c", count=2))
    world.wait(30)
    assert world.admitted == ["b1", "c1"]
    assert peak_pods((e.type, e.name, e.pod_sets and e.pod_sets["main"].count) for e in world.events) == 6


def test_usage_of_a_resource_that_left_the_queue_still_counts():
    world = World(
        queue("q1", {"std": {"cpu": 1, "memory": "1Mi"}}, "all"),
        queue("q2", {"std": {"cpu": 2, "memory": "1Mi"}}, "all"),
    )
    world.submit(job("w1", {"cpu": 2, "memory": "2Mi"}, "q1"), job("w2", {"cpu": 1, "memory": "1Mi"}, "q2"))
    world.apply(queue("q1", 1, "all"))
    assert (world.admitted, world.queues["q1"].usage) == (["w1"], {"std/cpu": 2000, "std/memory": 2 * 2**20})
    world.finish("w1")
    assert world.admitted == ["w2"]


def test_a_borrowing_queue_evicts_no_more_of_its_own_than_it_must():
    world = World(queue("d1", 6, "all", within="LowerPriority", reclaim="LowerPriority"), queue("d2", 6, "all"))
    world.submit(job("middle", 4, "d1"), job("low", 4, "d1", priority=-1), job("other", 4, "d2"))
    world.submit(job("high", 4, "d1", priority=1))
    assert (world.admitted, world.evictions()) == (["high", "middle", "other"], [("low", "InClusterQueue")])


def test_cpu_work_passes_a_deep_gpu_backlog_without_reading_it():
    world = World(queue("q", GPU_AND_CPU))
    world.submit_copies(job("gpu", {"gpu": 1}), 10_008)
    world.auto, world.rows_read = False, 0
    world.finish("gpu-0")
    world.submit(job("cpu-only"))
    world.finish("gpu-1")
    world.run_pass("queue/q")
    assert world.admitted == sorted(["cpu-only", *(f"gpu-{number}" for number in range(2, 10))])
    assert world.rows_read < 50


@pytest.mark.parametrize("grace", [None, 30])
@pytest.mark.parametrize("checks", [None, {"capacity": None}], ids=["unchecked", "checked"])
@pytest.mark.parametrize("mode", [HOLD, MIGRATE])
def test_a_racing_workload_takes_victims_from_the_better_flavor_only(mode, checks, grace):
    spec = {"quota": {"best": 2, "good": 2}, "within": "LowerPriority", **race(mode)}
    world = World(check("capacity"), queue("q", **spec))
    world.submit(job("on-best", 2, grace=grace), job("on-good", 2, grace=grace))
    world.apply(queue("q", checks=checks, **spec))
    world.submit(job("urgent", 2, priority=1))
    world.wait(30)
    if checks:
        world.report("urgent", "capacity", "Ready", "best")
    assert (world.flavor("urgent"), world.evictions()) == ("best", [("on-best", "InClusterQueue")])


class Space:
    """A namespace of the shared stack. Its name is also the prefix of its queues and flavors."""

    def __init__(self, stack, name):
        self.http, self.name = stack.http, name

    def post(self, path, body):
        return self.http.post(path, json=body).raise_for_status().json()

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def apply(self, manifests):
        for each in manifests:
            if each["kind"] == "LocalQueue":
                each["metadata"]["namespace"] = self.name
        self.post("/v1/apply", manifests)

    def submit(self, *jobs):
        results = self.post("/v1/workloads/batch", {"items": [each | {"namespace": self.name} for each in jobs]})
        assert {each["status"] for each in results["results"]} == {201}

    def admitted(self):
        assert self.get("/v1/settled", namespace=self.name, timeout=50) == {"settled": True}
        return sorted(
            each["name"] for each in self.get("/v1/workloads", namespace=self.name, state="Admitted")["items"]
        )


def test_two_lenders_reclaim_at_the_same_moment_with_several_workers(stack):
    space, (a, b, c) = Space(stack, "lenders"), (f"lenders-{name}" for name in "abc")
    cursor = space.get("/v1/events", after="now")["cursor"]
    space.apply([each for name in (a, b, c) for each in queue(name, {"lenders": 2}, "lenders", reclaim="Any")])
    space.submit(job("a1", 1, a, count=3), job("a2", 1, a, count=3))
    assert space.admitted() == ["a1", "a2"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(space.submit, [job("b1", 1, b, count=2), job("c1", 1, c, count=2)]))
    assert space.admitted() == ["b1", "c1"]
    events = space.get("/v1/events", after=cursor, namespace="lenders", limit=100)["items"]
    assert peak_pods((e["type"], e["name"], e.get("podSets", {}).get("main", {}).get("count")) for e in events) == 6


def test_cpu_work_starts_behind_a_deep_gpu_backlog_while_others_keep_finishing(stack):
    space = Space(stack, "backlog")
    space.apply(queue("backlog", [{"backlog-cpus": 4}, {"backlog-gpus": {"gpu": 8}}]))
    jobs = [job(f"gpu-{number}", {"gpu": 1}, "backlog") for number in range(10_008)]
    for start in range(0, len(jobs), 1000):
        space.submit(*jobs[start : start + 1000])
    assert len(space.admitted()) == 8
    for number in range(16):
        path = f"/v1/namespaces/backlog/workloads/gpu-{number}"
        assert space.get(path, waitFor="Admitted", timeout=50)["state"] == "Admitted"
        space.post(f"{path}/finish", {"attempt": 1})
        if number == 8:
            space.submit(job("cpu-only", 1, "backlog"))
    assert space.admitted() == sorted(["cpu-only", *(f"gpu-{number}" for number in range(16, 24))])
    # An order, not a speed: it did not wait for the finishing to end.
    started = {
        name: space.get(f"/v1/namespaces/backlog/workloads/{name}")["admittedAt"] for name in ("cpu-only", "gpu-23")
    }
    assert datetime.fromisoformat(started["cpu-only"]) <= datetime.fromisoformat(started["gpu-23"])
