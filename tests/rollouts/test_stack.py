"""A rollout over HTTP, with two workers."""

from concurrent.futures import ThreadPoolExecutor

from tests.rollouts.systems import agent, machines
from tests.support.node_builders import flavor, topology
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until


def test_workers_replace_max_parallel_at_a_time_amid_other_events_and_revert_at_the_deadline(stack):
    tenant = Tenant(stack.http)
    name, own = tenant.name, {"owner": tenant.name}
    nodes = [f"{name}-{number}" for number in range(6)]

    def apply(image, **update):
        manifest = agent(image, spec={"queue": name, "gracePeriodSeconds": 60}, **update)
        tenant.apply([manifest | {"metadata": {"namespace": name, "name": "agent"}}])

    def instances(state, **wanted):
        tenant.settle()
        found = tenant.page(state=state, labelSelector="queueing/system-workload=agent")["items"]
        return [each for each in found if wanted.items() <= each.items()]

    def running():
        placed = [(each["admission"]["podSets"]["main"]["nodes"], each["podSets"][0]) for each in instances("Admitted")]
        return {node: pod_set["image"] for nodes, pod_set in placed for node in nodes}

    def tell(verb, found):
        with ThreadPoolExecutor(8) as pool:
            calls = [pool.submit(tenant.do, each["name"], verb, attempt=1) for each in found]
            calls += [pool.submit(tenant.apply, machines(node, labels=own | {"n": verb})) for node in nodes[-2:]]
            for call in calls:
                call.result()

    placing = flavor(tenant.spot, topologyName=name, nodeLabels=own)
    tenant.apply([placing, topology(name), *tenant.manifests(100)[1:], *machines(*nodes, labels=own)])
    apply("v1")
    tell("ready", instances("Admitted"))
    assert running() == dict.fromkeys(nodes, "v1")

    apply("v2", maxParallel=2)
    for done in (2, 4, 6):
        leaving = instances("Evicting")
        assert sorted(each["labels"]["queueing/node"] for each in leaving) == nodes[done - 2 : done]
        tell("release", leaving)
        assert running() == dict.fromkeys(nodes, "v1") | dict.fromkeys(nodes[:done], "v2")
        tell("ready", instances("Admitted", ready=False))

    tenant.settle()
    apply("v3", autoRevert=True, progressDeadlineSeconds=1)
    path = f"/v1/namespaces/{name}/systemworkloads/agent"
    wait_until(lambda: stack.http.get(path).json()["spec"]["podSets"][0]["image"] == "v2")
    tell("release", instances("Evicting"))
    assert running() == dict.fromkeys(nodes, "v2")

    assert stack.http.delete(path).status_code == 200
    tell("release", instances("Evicting"))
    assert tenant.states() == {}
