"""Nodes through the API."""

import pytest

from queueing import schemas
from tests.support.racks import RACK, node, racks
from tests.support.tenant import Tenant, answer, problem


def get_node(tenant, name, http=None):
    return answer((http or tenant.http).get(f"/v1/nodes/{tenant.name}-{name}"), schemas.Node)


def drain(tenant, name):
    drained = answer(tenant.http.post(f"/v1/nodes/{tenant.name}-{name}/drain"), schemas.Drained)
    return [(each["name"], each["action"], each["state"]) for each in drained["items"]]


def nodes_of(tenant, name):
    tenant.settle()
    placed = tenant.get(name)["admission"]["podSets"]["main"]["nodes"]
    return {each.removeprefix(f"{tenant.name}-"): pods for each, pods in placed.items()}


def test_a_node_says_what_is_on_it_and_applies_again_unchanged(tenant):
    tenant.apply(racks(tenant.name, a1=4, b1=1))
    tenant.submit("pair", count=2, cpu="1500m", topologyRequest={"required": RACK})
    assert nodes_of(tenant, "pair") == {"a1": 2}

    busy, idle = get_node(tenant, "a1"), get_node(tenant, "b1")

    status = busy["status"]
    assert (status["allocated"]["cpu"], status["pods"], status["flavors"]) == ("3", 2, [tenant.name])
    assert [(each["name"], each["podSets"], each["attempt"]) for each in status["workloads"]] == [
        ("pair", {"main": 2}, 1)
    ]
    assert (idle["status"]["allocated"], idle["status"]["workloads"]) == ({"cpu": "0"}, [])
    listed = answer(tenant.http.get("/v1/nodes"), schemas.NodeList)["items"]
    assert busy | {"status": {field: status[field] for field in status if field != "workloads"}} in listed
    applied = tenant.apply([busy, idle])
    assert ([each["action"] for each in applied["results"]], applied["warnings"]) == (2 * ["unchanged"], [])


def test_a_cordoned_node_keeps_its_pods_and_gets_no_more_until_it_is_uncordoned(tenant):
    tenant.apply(racks(tenant.name, a1=2))
    tenant.submit("first")
    tenant.settle()
    url = f"/v1/nodes/{tenant.name}-a1"

    for _ in range(2):
        assert answer(tenant.http.post(f"{url}/cordon"), schemas.Node)["spec"]["unschedulable"]
    tenant.submit("second")
    assert tenant.states() == {"first": "Admitted", "second": "Pending"}

    assert not answer(tenant.http.post(f"{url}/uncordon"), schemas.Node)["spec"]["unschedulable"]
    assert tenant.states() == {"first": "Admitted", "second": "Admitted"}
    for verb in ("cordon", "uncordon", "drain"):
        problem(tenant.http.post(f"{url}x/{verb}"), 404, f"Node {tenant.name}-a1x")


@pytest.mark.parametrize("verb", ["cordon", "drain"])
def test_an_apply_keeps_a_cordon_and_says_so(tenant, verb):
    manifests, url = racks(tenant.name, a1=2, b1=2), f"/v1/nodes/{tenant.name}-a1"
    assert tenant.apply(manifests)["warnings"] == []
    tenant.http.post(f"{url}/{verb}").raise_for_status()
    cordoned = get_node(tenant, "a1")
    assert tenant.apply([cordoned | {"spec": cordoned["spec"] | {"availability": "0.9"}}])["warnings"] == []

    tried = tenant.apply(manifests, dryRun=True)

    (warning,) = tried["warnings"]
    assert warning.startswith(f"Node {tenant.name}-a1 is still cordoned")
    assert tenant.apply(manifests) == tried
    assert get_node(tenant, "a1")["spec"]["unschedulable"]
    tenant.apply([cordoned | {"spec": {"unschedulable": False}}])
    assert not get_node(tenant, "a1")["spec"]["unschedulable"]
    assert tenant.apply(manifests)["warnings"] == []
    tenant.http.post(f"{url}/{verb}").raise_for_status()
    assert "warnings" not in answer(tenant.http.post(f"{url}/uncordon"), schemas.Node)


def test_a_drain_evicts_gracefully_and_is_safe_to_repeat(tenant):
    tenant.apply(racks(tenant.name, a1=2))
    tenant.submit("quick")
    tenant.submit("slow", gracePeriodSeconds=600)
    tenant.settle()
    tenant.apply([node(tenant.name, "b1", 2)])

    assert drain(tenant, "a1") == [("quick", "evicted", "Pending"), ("slow", "evicted", "Evicting")]
    assert drain(tenant, "a1") == [("slow", "leaving", "Evicting")]
    tenant.do("slow", "release", attempt=1)
    assert drain(tenant, "a1") == []

    assert [nodes_of(tenant, name) for name in ("quick", "slow")] == 2 * [{"b1": 1}]
    evicted = [each for each in tenant.events()["items"] if each["type"] == "Evicted"]
    assert [(each["reason"], each["actor"]) for each in evicted] == 2 * [("NodeDrained", "admin")]
    assert [each["evictions"] for each in tenant.page()["items"]] == [1, 1]


def test_pods_on_a_failing_node_are_replaced_once_they_are_reported_as_stopped(tenant, pool):
    tenant.apply(racks(tenant.name, a1=1, a2=1))
    tenant.submit("a", gracePeriodSeconds=600)
    assert nodes_of(tenant, "a") == {"a1": 1}
    failing, history = f"{tenant.name}-a1", f"{tenant.path('a')}/events"
    assert problem(tenant.post("a", "stopped", attempt=1, node=failing), 409, "not known")["field"] == "node"
    cursor = answer(tenant.http.get(history), schemas.History)["items"][-1]["cursor"]
    assert tenant.http.get(history, params={"after": cursor}).json()["items"] == []
    news = pool.submit(tenant.http.get, history, params={"after": cursor, "wait": 30})

    tenant.apply([node(tenant.name, "a1", ready=False)])

    (event,) = answer(news.result(), schemas.History)["items"]
    assert (event["type"], event["reason"], event["node"]) == ("NodeFailing", "NodeNotReady", failing)
    assert tenant.get("a")["admission"]["failingNodes"][failing]["podSets"] == ["main"]
    problem(tenant.post("a", "stopped", attempt=2, node=failing), 409, "attempt 2")
    problem(tenant.post("a", "stopped", attempt=1), 422, "node")
    for _ in range(2):
        tenant.do("a", "stopped", attempt=1, node=failing)
        assert nodes_of(tenant, "a") == {"a2": 1}


def test_a_tenant_sees_the_nodes_of_its_flavors_and_others_pods_only_as_totals(stack, tenant):
    sharer, stranger = Tenant(tenant.http), Tenant(tenant.http)
    shared = racks(tenant.name, a1=4)
    theirs = racks(sharer.name)
    theirs[1]["spec"]["nodeLabels"] = shared[1]["spec"]["nodeLabels"]
    tenant.apply([*shared, *theirs, *racks(stranger.name, a1=1)])
    tenant.submit("ours")
    sharer.submit("theirs", cpu=2)
    tenant.settle()
    sharer.settle()
    wanted = {"name": tenant.name, "role": "submitter", "namespaces": [tenant.name]}
    http = stack.http_for(stack.apis[0])
    http.headers["Authorization"] = f"Bearer {tenant.http.post('/v1/tokens', json=wanted).json()['token']}"

    seen = get_node(tenant, "a1", http)

    assert get_node(tenant, "a1")["status"]["flavors"] == sorted([tenant.name, sharer.name])
    assert (seen["status"]["allocated"]["cpu"], seen["status"]["pods"]) == ("3", 2)
    assert [each["name"] for each in seen["status"]["workloads"]] == ["ours"]
    assert seen["metadata"]["labels"][RACK] == "a" and sharer.name not in str(seen)
    for plural, own, hidden in (("nodes", "-a1", stranger), ("topologies", "", sharer)):
        assert [each["metadata"]["name"] for each in http.get(f"/v1/{plural}").json()["items"]] == [tenant.name + own]
        problem(http.get(f"/v1/{plural}/{hidden.name}{own}"), 404)
