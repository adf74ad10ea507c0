"""Owners, what only admins may do to a workload, and what a token need not say."""

import pytest

from queueing.client import Client
from tests.api.tenants.acting import acting, job
from tests.support.quota_builders import local_queue
from tests.support.tenant import problem


@pytest.fixture
def team(site):
    return site.tenant().open(2)


@pytest.fixture
def ann(site, team):
    return acting(team, site.token("submitter", team))


def test_the_owner_is_the_token_unless_an_admin_names_another(site, team, ann):
    assert ann.submit("hers")["owner"] == ann.submit("named", owner=ann.http.name)["owner"] == ann.http.name
    assert (team.submit("ours")["owner"], team.submit("for-bob", owner="bob")["owner"]) == ("admin", "bob")
    refusal = problem(ann.http.post("/v1/workloads", json=team.workload("forged", owner="bob")), 403, "only an admin")
    assert refusal["field"] == "owner"
    assert (team.names(owner=ann.http.name), ann.names(owner="bob")) == (["hers", "named"], ["for-bob"])


def test_usage_by_owner_counts_running_and_deleted_work(site, team, ann):
    ann.submit("hers")
    team.submit("for-bob", owner="bob")
    site.settle()
    team.http.delete(team.path("for-bob"))
    items = ann.http.get("/v1/usage", params={"by": "owner", "since": "2020-01-01"}).json()["items"]
    assert [each["owner"] for each in items] == ["bob", ann.http.name]


def test_states_and_outcomes_add_up_in_a_list(site, team):
    for name in ("failed", "succeeded", "running", "large"):
        team.submit(name, cpu=9 if name == "large" else 1)
    team.do("failed", "finish", outcome="Failed")
    team.do("succeeded", "finish")
    site.settle()
    assert team.names(state=["Failed", "Pending"]) == ["failed", "large"]
    assert team.names(state=["Finished", "Admitted"]) == ["failed", "succeeded", "running"]


@pytest.mark.parametrize("stopped_before", [False, True])
def test_a_submitter_cannot_resume_what_an_admin_stopped(team, ann, stopped_before):
    ann.submit("w")
    if stopped_before:
        ann.do("w", "deactivate")
    assert team.do("w", "deactivate")["stoppedBy"] == "admin"
    ann.do("w", "deactivate")
    problem(ann.post("w", "activate"), 403, "stopped by the admin token admin")
    assert team.do("w", "activate")["stoppedBy"] is None
    ann.do("w", "deactivate")
    assert ann.do("w", "activate")["active"]


@pytest.mark.parametrize(
    ("method", "route", "state"),
    [("POST", "/finish", "Finished"), ("POST", "/deactivate", "Inactive"), ("DELETE", "", "Finished")],
)
def test_only_an_admin_may_skip_a_grace_period(site, team, ann, method, route, state):
    ann.submit("w", gracePeriodSeconds=600)
    site.settle()
    url = team.path("w") + route
    problem(ann.http.request(method, url, json={"force": True}), 403, "without its grace period")
    assert ann.batch([{"name": "w", "force": True}], "finish")[0]["status"] == 403
    assert ann.http.request(method, url).json()["state"] == "Evicting"
    assert team.http.request(method, url, json={"force": True}).json()["state"] == state


def test_a_token_with_one_namespace_need_not_name_it(site, team, ann):
    manifest = job(team, "manifest")
    del manifest["metadata"]["namespace"]
    ann.http.post("/v1/apply", json=manifest).raise_for_status()
    with Client(str(ann.http.base_url), ann.http.token) as client:
        assert client.submit({"name": "short", "queue": team.name, "requests": {"cpu": 1}}).namespace == team.name
        assert client.get_workload("manifest").namespace == client.deactivate("short").namespace == team.name
        assert client.pending(queue=team.name)[0]["name"] == "manifest"
        assert [each.status for each in client.finish_many([{"name": "short"}])] == [200]
    problem(ann.http.post("/v1/workloads", json=team.workload("w") | {"namespace": "default"}), 403)


def test_a_checker_can_be_bound_to_checks(site):
    team = site.tenant()
    team.open(checks=[team.check]).submit("w")
    site.settle()
    other, own = (acting(team, site.token("checker", checks=[name])) for name in ("other", team.check))
    assert own.http.get("/v1/whoami").json()["checks"] == [team.check]
    problem(other.post("w", f"checks/{team.check}", state="Ready"), 403, "bound to other")
    assert own.do("w", f"checks/{team.check}", state="Ready")["state"] == "Admitted"
    problem(site.http.post("/v1/tokens", json={"name": "v", "role": "viewer", "checks": ["a"]}), 422, "only a checker")


@pytest.mark.parametrize("shared_by", ["nobody", "cohort", "namespaces"])
def test_where_teams_share_quota_priorities_are_capped_at_the_highest_class(own_site, shared_by):
    site = own_site()
    spec = {"cohortName": "all"} if shared_by == "cohort" else {}
    team = site.tenant().open(**spec)
    if shared_by == "namespaces":
        team.apply(local_queue("theirs", team.name, "other"))
    ann = acting(team, site.token("submitter", team))

    def allowed(*priorities):
        return [ann.http.post("/v1/workloads", json=team.workload(priority=each)).status_code for each in priorities]

    refused = 201 if shared_by == "nobody" else 403
    assert allowed(0, 1, 2**31 - 1) == [201, refused, refused]
    kind = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass"}
    team.apply([kind | {"metadata": {"name": name}, "value": value} for name, value in (("low", -5), ("high", 50))])
    assert allowed(50, 51) == [201, refused]
    ann.submit("w")
    assert ann.http.patch(team.path("w"), json={"priority": 51}).status_code == (200 if refused == 201 else 403)
    assert team.submit("by-admin", priority=999)["priority"] == 999
    team.open(**spec, maxSubmitterPriority=100)
    assert allowed(100, 101) == [201, 403]


def test_a_submission_is_told_of_terms_that_another_team_can_cut_short(site):
    alone, shared = site.tenant().open(), site.tenant().open(cohortName="told")
    assert "warnings" not in alone.submit("w", gracePeriodSeconds=901) | shared.submit("w", leaseSeconds=900)
    (warning,) = shared.submit("slow", gracePeriodSeconds=901)["warnings"]
    assert "gracePeriodSeconds is 901" in warning and "at most 900 s" in warning
