"""What needs a service of its own: the one Configuration, the examples' fixed names, and parts that stop.

The tests share that service, so each leaves it as it found it.
"""

import re
import signal
from collections import defaultdict

import psycopg
import pytest

from queueing import schemas
from queueing.store.scheduling.snapshots import RECONCILE_AT_ONCE
from tests.api.tenants.test_bridges import JOB
from tests.manifests.builders import job
from tests.support import recordings
from tests.support.ledger import peak_holders
from tests.support.node_builders import node, placing_queue, system_workload
from tests.support.queues import configuration, whole_queue
from tests.support.stack import Stack
from tests.support.tenant import Tenant, answer, problem, read_stream
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def _stack(databases, tmp_path_factory):
    url = databases.migrated()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET timezone = 'Asia/Kolkata'")
    # Forks would share one hash seed, and so could agree by accident.
    stack = Stack(tmp_path_factory.mktemp("stack"), url, apis=2, workers=2, forked=False)
    try:
        stack.start()
        yield stack
    finally:
        stack.close()
        databases.drop(url)


@pytest.fixture
def own(_stack):
    yield _stack
    _stack.http.delete("/v1/configurations/default")


def both(own):
    """One tenant, as seen through each API process."""
    first, second = Tenant(own.http), Tenant(None)
    vars(second).update(vars(first), http=own.http_for(own.apis[1]))
    return first, second


def test_two_api_processes_tell_the_same_story(own):
    first, second = both(own)

    with second.http.stream("GET", "/v1/events?after=now", headers={"Accept": "text/event-stream"}) as response:
        first.open()
        second.submit("a")
        first.wait_for("a", "Admitted")
        finished = first.do("a", "finish")
        heard = [event for _, event in read_stream(response.iter_lines(), 3)]

    assert heard == first.events()["items"]
    assert {each["time"][-1] for each in heard} == {finished["createdAt"][-1], finished["finishedAt"][-1]} == {"Z"}


def test_ready_reports_to_two_api_processes_at_once_have_one_winner(own, pool):
    first, second = both(own)
    names = [f"w{number}" for number in range(24)]
    first.open({first.reserved: 24, first.spot: 24}, mode="HoldFirstAdmission", checks=[first.check])
    first.batch([first.workload(name) for name in names])
    first.settle()

    reports = {
        (name, flavor): pool.submit(side.post, name, f"checks/{side.check}", state="Ready", flavor=flavor)
        for name in names
        for side, flavor in ((first, first.reserved), (second, first.spot))
    }

    codes = {key: each.result().status_code for key, each in reports.items()}
    pins = {(each["name"], each["pinnedFlavor"]) for each in second.page()["items"]}
    assert codes == {key: 200 if key in pins else 409 for key in reports}
    assert len(pins) == 24
    assert peak_holders(first.events(limit=1000)["items"]) == {first.reserved: 24, first.spot: 24}


@pytest.mark.parametrize("family", recordings.FAMILIES)
def test_the_whole_service_decides_as_kueue_did(own, family):
    def post(path, body):
        response = own.http.post(path, json=body)
        assert response.is_success, response.text

    def path_of(key):
        return "/v1/namespaces/{}/workloads/{}".format(*key.split("/"))

    def perform(step):
        if "submit" in step:
            post("/v1/workloads", step["submit"])
        elif "apply" in step:
            post("/v1/apply", step["apply"])
        elif check := step.get("check"):
            body = {"state": check["state"], "flavor": check.get("flavor") or None}
            post(f"{path_of(check['workload'])}/checks/{check['name']}", body)
        else:
            (verb,) = {"finish", "deactivate", "activate"} & step.keys()
            post(f"{path_of(step[verb])}/{verb}", {})

    for scenario in recordings.scenarios(family)[:2]:
        post("/v1/apply", [*scenario["manifests"], scenario["configuration"] or configuration()])
        namespaces = {each["metadata"]["namespace"] for each in scenario["manifests"] if each["kind"] == "LocalQueue"}
        evictions = defaultdict(int)
        for number, step in enumerate(scenario["steps"], 1):
            perform(step)
            assert own.http.get("/v1/settled").json()["settled"]
            pages = [own.http.get("/v1/workloads", params={"namespace": each}).json() for each in namespaces]
            seen = observe([each for page in pages for each in page["items"]], evictions)
            assert seen == recordings.expected(step), f"{scenario['id']} step {number}"


def observe(workloads, evictions):
    holding, reserved, evicted = {}, {}, []
    for workload in workloads:
        key = f"{workload['namespace']}/{workload['name']}"
        for variant in workload["variants"]:
            if variant["state"] == "Admitted":
                holding[key] = variant["podSets"]
            elif variant["state"] == "QuotaReserved":
                flavors = {flavor for each in variant["podSets"].values() for flavor in each["flavors"].values()}
                reserved[key] = sorted(flavors.union(reserved.get(key, ())))
        if workload["evictions"] > evictions[key]:
            evicted.append(key)
        evictions[key] = workload["evictions"]
    return {"holding": holding, "reserved": reserved, "evicted": sorted(evicted)}


def await_promotion(http, name):
    http.post(f"/v1/nodes/{name}/uncordon")
    for image in ("v1", "v2"):
        pod_sets = [{"requests": {"cpu": "100m"}, "image": image}]
        http.post(
            "/v1/apply",
            json=[node(name), system_workload(name, "fleet", podSets=pod_sets, update={"canaryPercent": 100})],
        )
        assert http.get("/v1/settled").json()["settled"]
        (instance,) = http.get("/v1/workloads?queue=fleet&state=Admitted").json()["items"]
        http.post(f"/v1/namespaces/default/workloads/{instance['name']}/ready", json={"attempt": 1})
        assert http.get("/v1/settled").json()["settled"]


def test_the_examples_in_the_interactive_docs_work(own):
    page = own.http.get("/docs", headers={"Authorization": ""})
    document = own.http.get(re.search(r"url: '(.*?)'", page.text)[1], headers={"Authorization": ""})
    paths, components = document.json()["paths"], document.json()["components"]
    assert set(re.findall(r'"#/components/schemas/(.*?)"', document.text)) <= components["schemas"].keys()
    assert paths["/v1/apply"]["post"]["security"] == [{"token": []}]
    parameters = [each["name"] for each in paths["/v1/apply"]["post"]["parameters"]]
    assert parameters == ["dryRun", "prune", "labelSelector", "namespace", "Idempotency-Key"]

    example = paths["/v1/apply"]["post"]["requestBody"]["content"]["application/yaml"]["example"]
    assert answer(own.http.post("/v1/apply", content=example), schemas.Applied)["warnings"] == []
    own.http.post("/v1/apply", json=whole_queue("racing", {"spot": 8}, checks=["capacity"]))
    own.http.post("/v1/apply", json=[*placing_queue("fleet"), node("train-7")])
    cloud = whole_queue("cloud", {"spot": 8}, checks=["cloud"])
    cloud[1]["spec"]["controllerName"] = "queueing/provisioner"
    own.http.post("/v1/apply", json=cloud).raise_for_status()
    train = paths["/v1/workloads"]["post"]["requestBody"]["content"]["application/json"]["examples"]["One pod set"]
    # What some routes' examples need to find, beyond the admitted workload of the first example.
    special = {"report_check": {"queue": "racing"}, "release": {"gracePeriodSeconds": 600}}
    special |= {each: {"queue": "cloud", "name": "train"} for each in ("record_machine", "patch_machine")}
    special |= {f"{each}_array": {"array": {"indexes": "0-1"}} for each in ("patch", "cancel", "rerun")}
    machines = "/v1/admissionchecks/cloud/machines"
    record = paths["/v1/admissionchecks/{check}/machines"]["post"]["requestBody"]["content"]["application/json"]

    registration = paths["/v1/nodes/{name}/agent"]["put"]["requestBody"]["content"]["application/json"]["examples"]

    tried = 0
    for path, operations in paths.items():
        for method, operation in operations.items():
            content = operation.get("requestBody", {}).get("content", {})
            for example in content.get("application/json", {}).get("examples", {}).values():
                url = path.format(namespace="default", name="train-7", check="capacity")
                url = url.replace("clusterqueues/train-7", "clusterqueues/racing").replace(
                    "queues/train-7", "queues/racing"
                )
                own.http.post("/v1/workloads", json=train["value"] | special.get(operation["operationId"], {}))
                assert own.http.get("/v1/settled").json()["settled"]
                if operation["operationId"] == "release":
                    own.http.post(url.replace("release", "deactivate"))

                if operation["operationId"] == "patch_workload" and "count" in example["value"]:
                    own.http.post(f"{url}/deactivate")

                if url.endswith("/rerun"):
                    failing = url.replace("arrays/train-7", "workloads/train-7-0").replace("rerun", "finish")
                    own.http.post(failing, json={"attempt": 1, "outcome": "Failed"})

                if url.endswith("/promote"):
                    await_promotion(own.http, "train-7")

                if "/agent" in url:
                    url = url.replace("train-7", "lab-1")
                    own.http.put("/v1/nodes/lab-1/agent", json=registration["Register"]["value"])

                body = example["value"]
                if operation["operationId"] == "bridge_summary":
                    gated = {"namespace": body["namespace"], "name": body["name"], "job": JOB, "digest": "d"}
                    items = [gated | {"manifest": job({"kueue.x-k8s.io/queue-name": "racing"})}]
                    own.http.post(
                        url.replace("summary", "submissions"), json={"cluster": body["cluster"], "items": items}
                    )
                if "/machines" in url:
                    # The service numbers the reservations and names the machines, so no example can know those.
                    (waiting,) = own.http.get(machines).json()["waiting"]
                    machine = record["examples"]["Record"]["value"] | {"reservation": waiting["reservation"]}
                    if method == "post":
                        url, body = machines, machine
                    else:
                        url = f"{machines}/{own.http.post(machines, json=machine).json()['name']}"

                response = own.http.request(method, url, json=body)

                assert response.is_success, (url, response.text)
                assert [each for each in response.json().get("results", ()) if "error" in each] == []
                tried += 1
                if "/arrays/" in url:
                    own.http.delete("/v1/namespaces/default/arrays/train-7").raise_for_status()
                    assert own.http.get("/v1/settled").json()["settled"]
                for each in own.http.get("/v1/workloads?namespace=default").json()["items"]:
                    own.http.delete(f"/v1/namespaces/default/workloads/{each['name']}?force=true")
    for each in own.http.get(machines).json()["items"]:
        own.http.delete(f"{machines}/{each['name']}").raise_for_status()
    assert tried >= 17


def test_the_configuration_reads_as_the_default_until_one_is_applied(own):
    tenant = Tenant(own.http)
    default = answer(own.http.get("/v1/configurations/default"), schemas.Manifest)

    tenant.apply(configuration(fairSharing={}))
    (stored,) = own.http.get("/v1/configurations").json()["items"]
    assert "fairSharing" in stored
    assert tenant.apply(stored)["results"][0]["action"] == "unchanged"

    tenant.apply(default)
    assert own.http.get("/v1/configurations/default").json() == default


def test_old_events_and_finished_workloads_are_dropped_and_an_old_cursor_is_gone(own):
    tenant = Tenant(own.http).open()
    cursor = tenant.events(after="now")["cursor"]
    tenant.batch([tenant.workload("done"), tenant.workload("running")])
    tenant.do("done", "finish")
    tenant.settle()

    tenant.apply(
        configuration(objectRetentionPolicies={"events": {"after": "1s"}, "workloads": {"afterFinished": "1s"}})
    )

    wait_until(lambda: own.http.get("/v1/events", params={"after": cursor}).status_code == 410)
    problem(own.http.get("/v1/events", headers={"Accept": "text/event-stream", "Last-Event-ID": cursor}), 410)
    wait_until(lambda: tenant.names() == ["running"] and tenant.events()["items"] == [])


def test_settled_is_false_while_a_pass_is_outstanding_and_only_for_its_namespace(own, pool):
    tenant, other = Tenant(own.http).open(), Tenant(own.http).open()
    tenant.settle()

    with psycopg.connect(own.database_url) as long_pass:
        long_pass.execute("SELECT FROM domains WHERE name = %s FOR NO KEY UPDATE", [f"queue/{tenant.name}"])
        tenant.submit("a")
        waiting = pool.submit(tenant.states)
        assert own.http.get("/v1/settled?timeout=0.05").json() == {"settled": False}
        other.settle()

    assert waiting.result(30) == {"a": "Admitted"}


def test_without_postgres_requests_get_503_and_afterwards_all_is_well(own, postgres):
    tenant = Tenant(own.http).open()
    name = own.database_url.rpartition("/")[2]

    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            admin.execute("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s", [name])
            refused = own.http.post("/v1/workloads", json=tenant.workload("a"))
            probes = [own.http.get(path).status_code for path in ("/healthz", "/readyz")]
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    problem(refused, 503, "Postgres")
    assert (refused.headers["retry-after"], probes) == ("1", [200, 503])
    tenant.submit("a")
    tenant.wait_for("a", "Admitted")


def test_with_redis_frozen_or_stopped_submissions_succeed_and_are_admitted(own):
    tenant = Tenant(own.http).open(3)

    own.redis.send(signal.SIGSTOP)
    try:
        tenant.submit("frozen")
        tenant.wait_for("frozen", "Admitted")
    finally:
        own.redis.kill()
    try:
        tenant.submit("stopped")
        tenant.wait_for("stopped", "Admitted")
    finally:
        own.redis.start()
    tenant.submit("back")
    tenant.wait_for("back", "Admitted")


# Last, because the check of the invariants after each later test would read its workloads again.
def test_flavors_come_and_go_on_a_queue_with_more_workloads_than_a_pass_reconciles(own):
    tenant = Tenant(own.http)
    tenant.open({tenant.reserved: 1}, mode="HoldFirstAdmission")
    items = [tenant.workload(f"w{number}") for number in range(RECONCILE_AT_ONCE + 10)]
    for start in range(0, len(items), 1000):
        tenant.batch(items[start : start + 1000])
    tenant.settle()

    def flavors(quotas):
        tenant.open(quotas, mode="HoldFirstAdmission").settle()
        assert [each["name"] for each in tenant.get(items[-1]["name"])["variants"]] == list(quotas)
        return {each["name"]: each["pinnedFlavor"] for each in tenant.page(state="Admitted")["items"]}

    assert flavors({tenant.reserved: 1, tenant.spot: 1}) == {"w0": tenant.reserved, "w1": tenant.spot}
    assert flavors({tenant.spot: 2}) == {"w0": tenant.spot, "w1": tenant.spot}
