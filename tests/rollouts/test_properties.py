"""Whatever happens during a rollout."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from queueing.model.instances import NODE
from queueing.model.states import HOLDING, State
from tests.rollouts.systems import Cluster, agent, machines

NODES = ["a", "b", "c", "d", "e"]
nodes = st.sampled_from(NODES)
updates = st.fixed_dictionaries(
    {
        "maxParallel": st.integers(1, 3),
        "canaryPercent": st.sampled_from([0, 1, 50, 100]),
        "autoPromote": st.booleans(),
        "progressDeadlineSeconds": st.just(100_000),
    }
)
graces = st.sampled_from([{}, {"gracePeriodSeconds": 10}])
UNRELATED = ["submit", "finish", "join", "relabel", "edit", "wait", "ready", "release", "crash", "requeue"]
ANY = [*UNRELATED, "cordon", "unready", "remove", "deactivate", "supersede"]


def happen(cluster, manifest, event, node, number):
    here = {each.state: each for each in cluster.instances() if each.run.labels[NODE] == node}
    admitted = here.get(State.ADMITTED)
    match event:
        case "submit":
            cluster.submit({"name": f"job-{number}", "queue": "q", "requests": {"cpu": 3}, "priority": number % 2})
        case "finish":
            finish_jobs(cluster)
        case "join":
            cluster.apply(machines(f"new-{number}"))
        case "relabel":
            cluster.apply(machines(node, labels={"n": str(number)}))
        case "edit":
            manifest["spec"]["labels"] = {"n": str(number)}
            cluster.apply(manifest)
        case "supersede":
            manifest["spec"]["podSets"][0]["image"] = f"v{number % 3 + 1}"
            cluster.apply(manifest)
        case "wait":
            cluster.wait(10)
        case "cordon" | "unready":
            cluster.apply(machines(node, unschedulable=event == "cordon", ready=event != "unready"))
        case "remove":
            cluster.remove("Node", node)
        case "release" if State.EVICTING in here:
            cluster.release(here[State.EVICTING].name)
        case "crash" if admitted:
            cluster.finish(admitted.name, admitted.attempt)
        case "ready" | "requeue" | "deactivate" if admitted:
            getattr(cluster, event)(admitted.name)


def finish_jobs(cluster):
    for each in list(cluster.workloads.values()):
        if not each.terms.system_workload:
            cluster.finish(each.name)


def mid_rollout(update, grace, steps_at_once):
    cluster, manifest = Cluster(NODES).roll_out(agent("v1", spec=grace)), agent("v2", 2, spec=grace, **update)
    cluster.steps_at_once = steps_at_once
    cluster.apply(manifest)
    return cluster, manifest


@settings(max_examples=40, deadline=None)
@given(updates, graces, st.sampled_from([1, None]), st.lists(st.tuples(st.sampled_from(UNRELATED), nodes), max_size=20))
def test_no_events_start_more_than_max_parallel_replacements(update, grace, steps_at_once, events):
    cluster, manifest = mid_rollout(update, grace, steps_at_once)
    healthy = set()
    for number, (event, node) in enumerate(events):
        happen(cluster, manifest, event, node, number)
        new = [each for each in cluster.instances() if cluster.image_of(each) == "v2"]
        healthy |= {each.run.labels[NODE] for each in new if each.run.ready}
        # The feed, not the planner's own books, says where a running instance was stopped.
        stopped = {
            each.name.split("-")[2]
            for each in cluster.events
            if each.type == "Evicting" or (each.outcome == "Cancelled" and each.reservation)
        }
        assert len(stopped - healthy) <= update["maxParallel"]


@settings(max_examples=40, deadline=None)
@given(updates, graces, st.sampled_from([1, None]), st.lists(st.tuples(st.sampled_from(ANY), nodes), max_size=15))
def test_no_node_runs_two_instances_and_every_rollout_can_end_and_then_rests(update, grace, steps_at_once, events):
    cluster, manifest = mid_rollout(update, grace, steps_at_once)
    for number, (event, node) in enumerate(events):
        happen(cluster, manifest, event, node, number)
        holding = Counter(each.run.labels[NODE] for each in cluster.instances() if each.state in HOLDING)
        assert set(holding.values()) <= {1}

    finish_jobs(cluster)
    cluster.apply(machines(*NODES))
    for _ in range(30):
        cluster.wait(300)
        if cluster.status["state"] == "AwaitingPromotion":
            cluster.promote()
        elif not cluster.start_all():
            break
    assert cluster.running() == {manifest["spec"]["podSets"][0]["image"]: sorted(cluster.catalog.fleet.machines)}
    assert (cluster.status["state"], cluster.due_at, cluster.look()) == ("Succeeded", None, False)
    assert len(cluster.instances()) == len(cluster.slots) == len(cluster.catalog.fleet.machines)
