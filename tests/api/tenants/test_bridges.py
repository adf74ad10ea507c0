"""The service's side of the Kubernetes bridge. The test is the bridge; `make test-kubernetes` runs the real one."""

from datetime import UTC, datetime, timedelta

import pytest

from bench.kubernetes.control_plane import job
from queueing import schemas
from queueing.service.bridges.registration import notice_silent_bridges
from queueing.service.config import apply as applying
from queueing.service.operations import upkeep
from queueing.service.operations.doctor import bridges as doctor
from queueing.store.transaction import Transaction
from tests.api.tenants.acting import acting
from tests.manifests.test_job_kind_table import sample
from tests.support.queues import PREEMPTS, manifest
from tests.support.service import bundle
from tests.support.tenant import answer, problem

JOB = {"kind": "Job", "namespace": "in-cluster", "name": "a", "uid": "uid-1"}


class Bridge:
    def __init__(self, site, tenant, *flavors, namespaces=None):
        self.tenant, self.http = tenant, site.token("bridge", tenant, **({"flavors": flavors} if flavors else {}))
        self.name = self.http.name
        self.registration = {"flavors": flavors, "namespaces": [tenant.name] if namespaces is None else namespaces}
        answer(self.call("", "PUT", **self.registration), schemas.Bridge)

    def call(self, route, method="POST", **body):
        return self.http.request(method, f"/v1/bridges/{self.name}{route}", json={"cluster": self.name, **body})

    def look_up(self, name):
        found = answer(self.call("/lookups", items=[self._named(name)]), schemas.BridgeWorkloads)["items"]
        return found[0] if found else None

    def gate(self, name, body):
        item = self._named(name) | {"job": JOB, "digest": "d", "manifest": body}
        return answer(self.call("/submissions", items=[item]), schemas.BatchResults)["results"][0]

    def report(self, name, action, attempt=1, **fields):
        item = self._named(name) | {"uid": self.tenant.get(name)["uid"], "attempt": attempt, "action": action}
        body = self.call("/reports", items=[item | {"job": JOB} | fields])
        return answer(body, schemas.BatchResults)["results"][0]["status"]

    def _named(self, name):
        return {"namespace": self.tenant.name, "name": name}


def dispatched(tenant, name, annotations=None, **spec):
    body = job(name, tenant.name, **spec)
    body["metadata"] |= {"namespace": tenant.name, "annotations": {"queueing/run": "kubernetes", **(annotations or {})}}
    body["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": "hunter2"}]
    return body


def submit(tenant, name, annotations=None, **spec):
    return answer(
        tenant.http.post("/v1/workloads", json=dispatched(tenant, name, annotations, **spec)), schemas.Workload, 201
    )


def explained(tenant, name):
    return answer(tenant.http.get(f"{tenant.path(name)}/explain"), schemas.Explanation)["summary"]


def test_neither_time_nor_a_submitter_frees_the_quota_of_a_claimed_job(own_site, monkeypatch):
    site = own_site()
    tenant = site.tenant().open(4, **PREEMPTS)
    bridge, user = Bridge(site, tenant, tenant.spot), acting(tenant, site.token("submitter", tenant))
    names = ["preempted", "limited", "deleted", "finished"]
    for name in names:
        submit(user, name, {"queueing/grace-period-seconds": "0"})
    user.http.patch(user.path("limited"), json={"maximumExecutionTimeSeconds": 600, "priority": 1}).raise_for_status()
    site.settle()
    assert [bridge.report(name, "Claim") for name in names] == [200] * 4

    tenant.submit("urgent", cpu=3, priority=1)
    site.settle()
    user.http.delete(user.path("deleted")).raise_for_status()
    user.do("finished", "finish", attempt=1)
    user.do("preempted", "requeue", attempt=1)
    for verb in ("release", "heartbeat", "abandon", "ready"):
        problem(user.post("preempted", verb, attempt=1, runner=f"bridge {bridge.name}"), 409, "a bridge reports")
    problem(user.http.patch(user.path("limited"), json={"reclaimablePods": {"main": 1}}), 409, "its bridge")
    problem(user.http.patch(user.path("limited"), json={"requests": {"cpu": "1m"}}), 409, "its Job says")
    for days in (1, 2):
        later = datetime.now(UTC) + timedelta(days=days)
        monkeypatch.setattr(Transaction, "now", property(lambda _, it=later: it, lambda *_: None), raising=False)
        upkeep.fire_timers(site.service)
        upkeep.expire_leases(site.service)
        site.settle()

    assert [tenant.get(name)["state"] for name in [*names, "urgent"]] == ["Evicting"] * 4 + ["Pending"]
    assert tenant.get("preempted")["eviction"]["awaitsBridge"]
    assert "a bridge has seen the pods gone" in explained(tenant, "urgent")
    assert bridge.report("preempted", "Claim") == 409

    assert [bridge.report(name, "Release") for name in ("preempted", "deleted")] == [200, 200]
    tenant.do("finished", "finish", force=True)
    site.settle()
    assert tenant.get("urgent")["state"] == "Admitted"


def test_a_report_counts_only_from_the_bridge_and_the_job_of_the_live_attempt(site):
    tenant = site.tenant()
    tenant.open({tenant.reserved: 2, tenant.spot: 2}, mode="HoldFirstAdmission")
    east, west = Bridge(site, tenant, tenant.reserved), Bridge(site, tenant, tenant.spot)
    submit(tenant, "a", parallelism=2)
    site.settle()
    assert tenant.do("a", "requeue", attempt=1)["state"] == "Pending", "nothing can run before the claim"
    site.settle()

    assert [east.report("a", "Claim", 1), west.report("a", "Claim", 2), east.report("a", "Claim", 2)] == [409, 409, 200]
    assert east.report("a", "Claim", 2, job=JOB | {"uid": "uid-2"}) == 409
    assert east.report("a", "Finish", None) == east.report("a", "Release", 2) == 409

    assert east.report("a", "Reclaim", 2, reclaimablePods={"main": 1}) == 200
    assert [east.report("a", "Requeue", 2), east.report("a", "Release", 2)] == [200, 200]
    site.settle()
    assert east.look_up("a")["podSets"]["main"]["count"] == 2, "a new Job starts from the beginning"


def test_only_its_owner_admins_and_the_admitted_bridge_read_a_manifest(site):
    tenant = site.tenant()
    tenant.open({tenant.reserved: 1, tenant.spot: 1})
    east, west = Bridge(site, tenant, tenant.reserved), Bridge(site, tenant, tenant.spot)
    owner, *others = (
        acting(tenant, site.token(role, tenant)) for role in ("submitter", "submitter", "viewer", "checker")
    )
    submit(owner, "a")
    assert east.look_up("a") is None
    site.settle()

    assert all("hunter2" in str(each) for each in (owner.get("a"), owner.page(), tenant.get("a"), east.look_up("a")))
    assert west.look_up("a") is None
    assert "hunter2" not in str([(each.get("a"), each.page(), each.events()) for each in others])
    problem(others[0].http.post("/v1/workloads", json=dispatched(tenant, "a")), 409, "belongs to")
    problem(east.http.get(tenant.path("a")), 403)
    assert owner.http.post("/v1/workloads", json=dispatched(tenant, "a")).status_code == 200


def test_a_short_form_cannot_ask_for_less_than_its_manifest(site):
    tenant = site.tenant().open()
    shown = submit(tenant, "a", cpu="4")
    form = {field: shown[field] for field in ("namespace", "queue", "podSets", "manifest")}

    assert tenant.http.post("/v1/workloads", json=form).status_code == 201
    for less in ({"requests": {"cpu": "1"}}, {"count": 0}, {"minCount": 1}, {"command": ["true"]}):
        problem(tenant.http.post("/v1/workloads", json=form | {"podSets": [form["podSets"][0] | less]}), 422, "podSets")
    problem(tenant.http.post("/v1/workloads", json=form | {"manifest": form}), 422, "manifest")
    problem(tenant.http.post("/v1/workloads", json=form | {"array": {"indexes": "1-2"}}), 422, "Indexed Job")
    problem(tenant.http.post("/v1/workloads", json=form | {"leaseSeconds": 5}), 422, "no lease")
    problem(tenant.http.post("/v1/workloads", json=dispatched(tenant, "b", managedBy="a.b/c")), 422, "managedBy")


def test_work_is_admitted_only_on_flavors_that_its_bridge_serves(site):
    tenant = site.tenant()
    tenant.open({tenant.reserved: 9, tenant.spot: 9})
    Bridge(site, tenant, tenant.reserved, namespaces=[])
    assert "waits until a bridge serves" in submit(tenant, "a")["warnings"][0]
    gating = Bridge(site, tenant)
    on_agents = dispatched(tenant, "b", {"queueing/run": "agent"})
    assert gating.gate("b", on_agents)["status"] == 200
    site.settle()

    assert "no bridge serves it for namespace" in explained(tenant, "a")
    assert gating.look_up("b")["flavors"] == [tenant.spot] and "pods" not in tenant.get("b")

    west = Bridge(site, tenant, tenant.spot)
    site.settle()
    assert west.look_up("a")["flavors"] == [tenant.spot]


def test_the_flavors_of_a_dispatched_job_are_in_one_cluster(site):
    tenant = site.tenant()
    east, west, west_memory = (f"{tenant.name}-{each}" for each in ("east", "west", "west-memory"))
    manifests = tenant.manifests({east: 1, west: 1})
    memory = {"name": west_memory, "resources": [{"name": "memory", "nominalQuota": "1Gi"}]}
    manifests[-2]["spec"]["resourceGroups"].append({"coveredResources": ["memory"], "flavors": [memory]})
    tenant.apply([*manifests, manifest("ResourceFlavor", west_memory)])
    Bridge(site, tenant, east)
    bridge, body = Bridge(site, tenant, west, west_memory), dispatched(tenant, "a")
    body["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1Gi"
    tenant.http.post("/v1/workloads", json=body).raise_for_status()
    site.settle()

    assert bridge.look_up("a")["flavors"] == [west, west_memory]


def test_a_bridge_gets_only_the_name_flavors_and_namespaces_of_its_token(site):
    tenant, other = site.tenant().open(), site.tenant().open()
    bridge, rival = Bridge(site, tenant, tenant.spot), site.token("bridge", flavors=[tenant.spot])
    as_rival = f"/v1/bridges/{rival.name}"

    problem(bridge.call("", "PUT", flavors=[other.spot]), 403, "may not serve")
    problem(bridge.call("", "PUT", namespaces=[other.name]), 403, "no rights")
    problem(bridge.call("", "PUT", cluster="elsewhere"), 409, "another cluster")
    problem(bridge.call("/lookups", cluster="elsewhere", items=[]), 409, "not registered")
    problem(rival.put(f"/v1/bridges/{bridge.name}", json={"cluster": bridge.name}), 403, "its token's name")
    problem(rival.put(as_rival, json={"cluster": bridge.name}), 409, "already")
    problem(rival.put(as_rival, json={"cluster": "own", "flavors": [tenant.spot]}), 409, "serves flavor")
    bridge.tenant = other
    assert bridge.gate("a", job("a", other.name))["status"] == 403

    bridge.tenant = tenant
    assert bridge.gate("a", job("a", tenant.name))["status"] == 200
    problem(site.http.delete(f"/v1/bridges/{bridge.name}"), 409, "--force")
    tenant.do("a", "finish")
    problem(tenant.post("a", "rerun"), 409, "create that again")
    answer(site.http.delete(f"/v1/bridges/{bridge.name}"), schemas.Bridge)
    answer(rival.put(as_rival, json={"cluster": "own", "flavors": [tenant.spot]}), schemas.Bridge)


def test_a_silent_bridge_keeps_what_it_has_claimed_and_gets_no_more(own_site):
    site = own_site()
    tenant = site.tenant()
    tenant.open({tenant.reserved: 9, tenant.spot: 9}, mode="HoldFirstAdmission")
    east, west = Bridge(site, tenant, tenant.reserved), Bridge(site, tenant, tenant.spot)
    submit(tenant, "claimed")
    submit(tenant, "unclaimed")
    site.settle()
    east.report("claimed", "Claim")
    east.gate("gated", job("gated", tenant.name))
    site.service.sql("UPDATE bridges SET seen_at = now() - interval '1 min' WHERE name = %s", east.name)
    site.service.sql("UPDATE contact SET reachable_at = now() + interval '1 min'")

    notice_silent_bridges(site.service)
    site.settle()

    assert (tenant.get("claimed")["bridge"], tenant.get("unclaimed")["bridge"]) == (east.name, west.name)
    assert all(f"bridge {east.name} has been silent" in explained(tenant, each) for each in ("claimed", "gated"))
    (finding,) = doctor.check(site.service.database, 30)
    assert finding.status == "warning" and "wait for it: 2, of which 1 keep their quota" in finding.message
    in_sql = "SELECT alive, flavors, workloads, claimed, evicting FROM dashboard.bridges WHERE bridge = %s"
    assert site.service.sql(in_sql, east.name) == [(False, [tenant.reserved], 2, 1, 0)]
    assert problem(east.call("/changes"), 409)["reason"] == "NotRegistered"

    east.call("", "PUT", **east.registration).raise_for_status()
    site.settle()
    assert tenant.get("gated")["state"] == "Admitted"
    assert [each["name"] for each in answer(east.call("/changes"), schemas.BridgeChanges)["items"]] == [
        "claimed",
        "gated",
    ]


@pytest.mark.parametrize(
    ("name", "labels", "warning"),
    [
        ("taken", {}, "another Node has that name"),
        ("both", {"gpu": "yes"}, "would also belong"),
        ("Bad", {}, "valid name"),
    ],
)
def test_a_bridge_mirrors_only_nodes_of_its_own(own_site, name, labels, warning):
    site = own_site()
    tenant, levels = site.tenant(), [{"nodeLabel": "kubernetes.io/hostname"}]
    tenant.apply(
        [
            manifest("Topology", "flat", spec={"levels": levels}),
            manifest("ResourceFlavor", "own", spec={"nodeLabels": {"site": "east"}, "topologyName": "flat"}),
            manifest("ResourceFlavor", "foreign", spec={"nodeLabels": {"gpu": "yes"}, "topologyName": "flat"}),
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "taken"}},
        ]
    )
    bridge = Bridge(site, tenant, "own")

    def mirror(**nodes):
        items = [{"metadata": {"name": key, "labels": {"site": "east"} | each}} for key, each in nodes.items()]
        warnings = answer(bridge.call("/nodes", "PUT", items=items), schemas.MirroredNodes)["warnings"]
        return warnings, [each["metadata"]["name"] for each in site.http.get("/v1/nodes").json()["items"]]

    (said,), names = mirror(fine={}, **{name: labels})
    assert warning in said and names == ["fine", "taken"]
    assert mirror() == ([], ["taken"])


def test_a_gated_workload_that_was_removed_is_not_submitted_again_for_30_days(own_site, monkeypatch):
    site = own_site()
    tenant = site.tenant().open(0)
    bridge, body = Bridge(site, tenant), job("a", tenant.name)
    for name in ("deleted", "retired"):
        assert bridge.gate(name, body)["status"] == 200

    def after(days):
        later = datetime.now(UTC) + timedelta(days=days)
        monkeypatch.setattr(Transaction, "now", property(lambda _: later, lambda *_: None), raising=False)
        upkeep.retire_workloads(site.service)
        upkeep.clear_leftovers(site.service)
        return [bridge.gate(name, body)["status"] for name in ("deleted", "retired")]

    tenant.http.delete(tenant.path("deleted")).raise_for_status()
    tenant.do("retired", "finish", outcome="Cancelled")
    retention = {"objectRetentionPolicies": {"workloads": {"afterFinished": "1h"}}}
    applying.apply(
        site.service, bundle([{"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"} | retention])
    )

    assert after(days=29) == [410, 410]
    assert after(days=31) == [200, 410]


def test_a_train_job_is_sized_by_the_runtime_that_comes_with_it_and_no_other_is(site):
    tenant = site.tenant().open()
    bridge, (body, runtime) = Bridge(site, tenant), sample("trainjob")
    body["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": tenant.name}
    shared = {"namespace": tenant.name, "job": JOB | {"kind": "TrainJob"}, "digest": "d", "manifest": body}
    runtimes = {"a": runtime, "b": None, "c": {"spec": {"template": {"spec": {"replicatedJobs": 1}}}}}
    items = [shared | {"name": name, "runtime": each} for name, each in runtimes.items()]

    _, without, malformed = answer(bridge.call("/submissions", items=items), schemas.BatchResults)["results"]

    assert [each["count"] for each in tenant.get("a")["podSets"]] == [1, 4]
    assert "no known ClusterTrainingRuntime" in without["error"]["detail"]
    assert "The runtime of workload" in malformed["error"]["detail"]
