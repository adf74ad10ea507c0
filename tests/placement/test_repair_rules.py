"""The rules of repair, on pods that are put wherever a test wants them."""

import itertools
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from queueing.model.config.rules import HOSTNAME, Machine, RepairPolicy
from queueing.model.matching import PodTerm, Requirement
from queueing.model.states import Reason, State
from queueing.model.submission import PodSet, Terms
from queueing.model.workload import Eviction, PodSetAssignment, Run, Variant, Workload
from queueing.placement.repair import plan

RACKS = {"n1": "r1", "n2": "r1", "n3": "r2", "n4": None, "n5": None}
MACHINES = {
    name: Machine(name, {HOSTNAME: name} | ({"rack": rack} if rack else {}), ready=True) for name, rack in RACKS.items()
}
_numbers = itertools.count(1)


def app(name, key=HOSTNAME, weight=0):
    return PodTerm((Requirement("app", "In", (name,)),), key, weight)


def variant(id, nodes, rank=0, state=State.ADMITTED):
    held = PodSetAssignment(len(nodes), {}, {node: nodes.count(node) for node in nodes})
    fields = {"cluster_queue": "team", "priority": 0, "flavors": None, "queue_number": id, "state": state}
    return Variant(
        workload_id=id, name=f"v{rank}", rank=rank, reservation=next(_numbers), assignment={"main": held}, **fields
    )


def pods(name, *avoids, on=("n1",), labels=None, namespace="default", priority=0, leaving=None, **terms):
    """Unless told otherwise, its `app` is its name."""
    id = next(_numbers)
    return Workload(
        owner="admin",
        id=id,
        uid=str(id),
        namespace=namespace,
        name=name,
        queue="team",
        cluster_queue="team",
        priority=priority,
        pod_sets=(PodSet("main", len(on), {}, anti_affinity=avoids),),
        terms=Terms(**terms),
        run=Run(labels={"app": name} if labels is None else labels, eviction=leaving and Eviction(leaving)),
        created_at=datetime(2030, 1, 1, tzinfo=UTC),
        variants=[variant(id, on, state=State.EVICTING if leaving else State.ADMITTED)],
    )


def outcome(*workloads, **caps):
    evictions, unfixable = plan(workloads, MACHINES, RepairPolicy(**caps))
    return [each.workload.name for each in evictions], {each.workload.name: each.obstacle for each in unfixable}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"priority": 2_000_000_000}, "Critical"),
        ({"protected": True}, "Protected"),
        ({"system_workload": "agent"}, "PerNode"),
        ({"leaving": Reason.DEACTIVATED}, "Stopping"),
    ],
)
def test_a_pod_that_is_never_evicted_is_still_counted(fields, reason):
    assert outcome(pods("a", app("s")), pods("s", **fields)) == (["a"], {})
    assert outcome(pods("a"), pods("s", app("a"), **fields)) == ([], {"s": reason})


def test_a_violation_that_a_later_eviction_ends_is_not_reported():
    assert outcome(pods("s", app("a"), protected=True), pods("a", app("s"), priority=1_999_999_999)) == (["a"], {})


def test_equal_priorities_go_by_name():
    assert outcome(pods("b", app("a")), pods("a", app("b"))) == (["a"], {})


@pytest.mark.parametrize(
    ("one", "other", "clashes"),
    [("n1", "n2", True), ("n1", "n3", False), ("n4", "n4", True), ("n4", "n5", False), ("gone", "n4", False)],
)
def test_different_nodes_are_one_domain_only_if_both_carry_the_same_value(one, other, clashes):
    assert outcome(pods("a", app("s", "rack"), on=[one]), pods("s", on=[other]))[0] == ["a"] * clashes


def test_preferences_and_other_namespaces_do_not_count():
    assert outcome(pods("a", app("s", weight=100)), pods("s"), pods("b", app("s"), namespace="other")) == ([], {})


@pytest.mark.parametrize(("on", "clashes"), [(["n1"], 0), (["n1", "n3"], 0), (["n1", "n2"], 1), (["n1", "n1"], 1)])
def test_a_pod_avoids_its_siblings_but_not_itself(on, clashes):
    assert outcome(pods("a", app("a", "rack"), on=on))[0] == ["a"] * clashes


def test_pod_sets_of_one_variant_are_neighbours_and_other_variants_are_not():
    racing = pods("a", app("a"))
    racing.variants.append(variant(racing.id, ["n1"], 1, State.QUOTA_RESERVED))
    assert outcome(racing) == ([], {})

    split = pods("a", app("worker"))
    split.pod_sets += (replace(split.pod_sets[0], name="worker", labels={"app": "worker"}, anti_affinity=()),)
    split.variants[0].assignment["worker"] = split.variants[0].assignment["main"]
    assert outcome(split) == (["a"], {})


@pytest.mark.parametrize(
    ("cap", "evicted", "left"),
    [
        ({"per_run": 1}, "a", dict.fromkeys("bcd", "RunLimit")),
        ({"per_namespace": 2}, "abd", {"c": "NamespaceLimit"}),
        ({"per_node": 1}, "ac", dict.fromkeys("bd", "NodeLimit")),
        ({"per_node": 0}, "", dict.fromkeys("abcd", "NodeLimit")),
    ],
)
def test_caps_count_workloads_on_every_node_that_they_leave(cap, evicted, left):
    everywhere = [pods("s", on=["n1", "n2", "n3"], namespace=each) for each in ("default", "other")]
    violators = [
        pods("a", app("s"), on=["n1", "n1", "n2"]),
        pods("b", app("s"), on=["n2"]),
        pods("c", app("s"), on=["n3"]),
        pods("d", app("s"), namespace="other"),
    ]
    assert outcome(*everywhere, *violators, **cap) == (list(evicted), left)


_values = st.sampled_from("xy")
_requirements = st.builds(
    Requirement, st.sampled_from("kl"), st.sampled_from(["In", "NotIn"]), st.tuples(_values) | st.just(("x", "y"))
) | st.builds(Requirement, st.sampled_from("kl"), st.sampled_from(["Exists", "DoesNotExist"]))
_terms = st.builds(PodTerm, st.lists(_requirements, max_size=2).map(tuple), st.sampled_from([HOSTNAME, "rack"]))
_drawn = st.tuples(
    st.lists(_terms, max_size=2),
    st.lists(st.sampled_from(list(RACKS)), min_size=1, max_size=2),
    st.dictionaries(st.sampled_from("kl"), _values),
    st.booleans(),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(_drawn, max_size=7))
def test_the_plan_is_that_of_comparing_every_pod_with_every_other(drawn):
    present = {f"w{index}": each for index, each in enumerate(drawn)}
    workloads = [
        pods(name, *terms, on=on, labels=labels, protected=protected)
        for name, (terms, on, labels, protected) in present.items()
    ]

    def violates(name):
        every = [(owner, index, node) for owner, each in present.items() for index, node in enumerate(each[1])]
        return any(
            term.matches(present[other[0]][2])
            and (one[2] == other[2] or (term.topology_key == "rack" and RACKS[one[2]] == (RACKS[other[2]] or "")))
            for one, other in itertools.permutations(every, 2)
            for term in present[name][0]
            if one[0] == name
        )

    evicted = []
    for name in list(present):
        if violates(name) and not present[name][3]:
            evicted.append(name)
            del present[name]
    assert outcome(*workloads) == (evicted, dict.fromkeys(filter(violates, present), "Protected"))


@pytest.mark.parametrize(
    "selector",
    [
        lambda name: (Requirement("app", "In", (name,)),),
        lambda name: (Requirement("team", "In", ("ml",)), Requirement("app", "NotIn", (name,))),
        lambda name: (Requirement("team", "NotIn", ("ml",)),),
    ],
    ids=["each avoids itself", "each avoids all the rest", "all avoid nobody"],
)
def test_a_crowded_domain_costs_a_few_comparisons_a_pod(selector, monkeypatch):
    crowd = [
        pods(name, PodTerm(selector(name), "rack"), labels={"app": name, "team": "ml"})
        for name in map(str, range(1000))
    ]
    compared, matches = itertools.count(), PodTerm.matches
    monkeypatch.setattr(PodTerm, "matches", lambda *arguments: next(compared) >= 0 and matches(*arguments))

    outcome(*crowd)

    assert 1000 <= next(compared) <= 3000
