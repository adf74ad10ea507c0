"""Two teams share a ClusterQueue, and a third shares only its cohort."""

import json
import re
from types import SimpleNamespace

import pytest

from queueing import schemas
from queueing.api.auth.permissions import rights
from queueing.manifests import read_submission
from queueing.model.access import Caller, Role
from queueing.model.errors import Forbidden
from queueing.model.lifecycle import commands
from queueing.schemas import ClusterQueueOverview, Explanation, Overview
from queueing.service.workloads import changes, submissions
from queueing.store.reporting import samples
from tests.api.tenants.acting import acting, job
from tests.support.queues import PREEMPTS, configuration, local_queue, manifest
from tests.support.tenant import answer, problem, read_stream

SECRET = "whsec_" + 32 * "S"


@pytest.fixture(scope="module")
def teams(site):
    """Our `evicted` and `leaving` were preempted by the neighbour, who has more in line than we do."""
    ours, neighbour, distant = site.tenant(), site.tenant(), site.tenant()
    cohort = f"{ours.name}-cohort"
    selector = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [ours.name, neighbour.name]}
    shared = ours.manifests(
        2,
        cohortName=cohort,
        namespaceSelector={"matchExpressions": [selector]},
        queueingStrategy="StrictFIFO",
        maxSubmitterPriority=4,
        **PREEMPTS,
    )
    shared[1]["metadata"]["annotations"] = {"shared-with": neighbour.name}
    ours.apply([*shared, local_queue(neighbour.name, ours.name, neighbour.name), manifest("Cohort", cohort)])
    distant.open({ours.spot: 1, distant.spot: 1}, cohortName=cohort, checks=[distant.check])
    ours.apply([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": each.name}} for each in (ours, distant)])
    ours.apply(manifest("Cohort", f"{distant.name}-cohort"))
    ours.apply(manifest("AdmissionCheck", ours.check, spec={"controllerName": "queueing/provisioner"}))
    us = acting(ours, site.token("submitter", ours))
    for step in (
        lambda: distant.submit("theirs-far"),
        lambda: us.submit("evicted"),
        lambda: neighbour.submit("theirs-1", priority=-1),
        lambda: neighbour.do("theirs-1", "finish"),
        lambda: us.submit("leaving", gracePeriodSeconds=600),
        lambda: neighbour.submit("theirs-2", cpu=2, priority=9),
        lambda: neighbour.batch([neighbour.workload(f"theirs-{each}", priority=each) for each in (3, 5)]),
        lambda: us.submit("urgent", priority=4),
    ):
        step()
        site.settle()
    assert [us.get(name)["state"] for name in ("evicted", "leaving")] == ["Pending", "Evicting"]
    assert site.service.database.transaction(samples.take)
    return SimpleNamespace(us=us, admin=ours, neighbour=neighbour, distant=distant, cohort=cohort)


def all_that_can_be_read(site, teams, http):
    us, texts = teams.us, []
    names = {"workloads": ["evicted", "leaving", "urgent"], "resourceflavors": [us.spot], "cohorts": [teams.cohort]}
    for route, right in rights(site.app):
        if right and "GET" in route.methods:
            plural = re.search(r"(\w+)/\{name\}", route.path)
            for name in names.get(plural and plural[1], [us.name]):
                url = route.path.format(namespace=us.name, name=name, check=us.check)
                texts.append(http.get(url, params={"timeout": 0, "limit": 1000}).text)
    texts.append(http.get(us.path("evicted"), params={"waitFor": "Pending"}).text)
    texts.append(http.post("/v1/workloads", json=us.workload("evicted")).text)
    texts.append(http.patch(us.path("leaving"), json={}).text)
    texts.append(http.post("/v1/workloads", json=us.workload("x", queue=f"{us.name}x")).text)
    count = len(us.events()["items"])
    with http.stream("GET", "/v1/events", headers={"Accept": "text/event-stream"}) as response:
        texts.append(json.dumps(read_stream(response.iter_lines(), count)))
    return "\n".join(texts)


@pytest.mark.parametrize("role", ["submitter", "viewer", "checker"])
def test_nothing_that_a_team_can_read_names_another(site, teams, role):
    text = all_that_can_be_read(site, teams, site.token(role, teams.us))

    assert "preempted by a workload of another namespace" in text
    assert [each for each in (teams.neighbour.name, teams.distant.name, "theirs") if each in text] == []


def test_a_viewer_of_everything_is_told_it_all(site, teams):
    text = all_that_can_be_read(site, teams, site.token("viewer"))

    assert f"preempted by workload {teams.neighbour.name}/theirs-2" in text
    assert teams.distant.check in text


def test_a_preemptor_is_named_to_whoever_may_see_it(site, teams):
    both = acting(teams.us, site.token("viewer", teams.us, teams.neighbour))

    (event,) = [each for each in both.events()["items"] if each["type"] == "Evicted"]

    assert event["preemptor"]["name"] == "theirs-2"
    assert both.get("evicted")["message"] == event["message"] == teams.admin.get("evicted")["message"]
    assert "theirs-2" in event["message"]


def test_what_is_hidden_is_answered_as_what_does_not_exist(teams):
    http, far = teams.us.http, teams.distant
    hidden = [f"clusterqueues/{far.name}{part}" for part in ("", "/pending", "/overview")]
    hidden += [f"overview/history?clusterQueue={far.name}", f"cohorts/{far.name}-cohort", f"namespaces/{far.name}"]
    hidden += [f"resourceflavors/{far.spot}", f"admissionchecks/{far.check}", far.path("theirs-far")[4:]]

    for path in hidden:
        assert teams.admin.http.get(f"/v1/{path}").status_code == 200
        real, invented = http.get(f"/v1/{path}"), http.get(f"/v1/{path.replace(far.name, 'nobody')}")
        assert real.status_code in (403, 404)
        assert real.text.replace(far.name, "nobody") == invented.text


def test_a_local_queue_shows_nothing_of_a_cluster_queue_that_leaves_its_namespace_out(site, teams):
    outsider, queue = site.tenant(), teams.us.name
    outsider.apply(local_queue("door", queue, outsider.name))
    http = site.token("viewer", outsider)
    hidden = [f"clusterqueues/{queue}{part}" for part in ("", "/pending", "/overview")]
    hidden += [f"overview/history?clusterQueue={queue}", f"cohorts/{teams.cohort}", f"resourceflavors/{teams.us.spot}"]

    assert [path for path in hidden if http.get(f"/v1/{path}").status_code != 404] == []
    for path in ("clusterqueues", "cohorts", "overview", "overview/history", "metrics"):
        assert queue not in http.get(f"/v1/{path}").raise_for_status().text
    assert "NamespaceNotSelected" in http.get(f"/v1/namespaces/{outsider.name}/localqueues/door").text


def test_a_team_gets_a_useful_page_with_others_as_totals(teams):
    us, http = teams.us, teams.us.http

    overview = answer(http.get("/v1/overview"), Overview)
    queue = answer(http.get(f"/v1/clusterqueues/{us.name}/overview"), ClusterQueueOverview)
    line = f"/v1/clusterqueues/{us.name}/pending"

    assert [(each["name"], each["workloads"]["pending"]) for each in overview["clusterQueues"]] == [(us.name, 5)]
    assert [each["name"] for each in overview["namespaces"]] == [us.name]
    ((quota,),) = [each["quotas"] for each in overview["cohorts"]]
    assert (quota["flavor"], quota["effectiveTotal"], quota["used"]) == (us.spot, 3, 2)
    assert [(each["name"], each["workloads"]["pending"]) for each in queue["localQueues"]] == [(us.name, 2)]
    own = [each for each in teams.admin.http.get(line).json()["items"] if each["namespace"] == us.name]
    assert [(each["name"], each["position"]) for each in own] == [("urgent", 3), ("evicted", 5)]
    assert http.get(line).json()["items"] == own
    assert [http.get(line, params={"offset": at, "limit": 1}).json()["items"] for at in range(3)] == [
        own[:1],
        own[1:],
        [],
    ]
    history = http.get("/v1/overview/history").json()
    assert [(each["flavor"], each["points"][-1]["used"]) for each in history["utilisation"]] == [(us.spot, 1)]
    assert history["depth"][-1]["pending"] == 5
    assert f'queueing_pending_workloads{{cluster_queue="{us.name}"' in http.get("/metrics").text
    assert [each["metadata"]["name"] for each in http.get("/v1/resourceflavors").json()["items"]] == [us.spot]


def test_an_explanation_gives_other_queues_as_one_amount(teams):
    us = teams.us
    us.submit("large", cpu=3, priority=-5)

    found = answer(us.http.get(f"{us.path('large')}/explain"), Explanation)
    us.http.delete(us.path("large"))

    behind, quota = found["blockers"]
    assert (found["position"], behind["reason"]) == (6, "BehindPreemptor")
    assert (quota["usedBy"], quota["usedByOthers"]) == ([{"clusterQueue": us.name, "amount": "1"}], "1")
    assert [each["name"] for each in quota["holders"]] == ["leaving"]


def test_a_failing_pass_does_not_show_its_error_to_a_team(site, teams):
    fail = "UPDATE domains SET failures = %s, error = %s WHERE name = %s"
    site.service.sql(fail, 1, "theirs-2 broke it", f"cohort/{teams.cohort}")
    try:
        ours, admins = (each.http.get(f"/v1/clusterqueues/{teams.us.name}").text for each in (teams.us, teams.admin))
    finally:
        site.service.sql(fail, 0, None, f"cohort/{teams.cohort}")

    assert ("PassFailed" in ours, "theirs" in ours, "theirs" in admins) == (True, False, True)


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_lists_and_the_feed_page_through_several_namespaces(site, order):
    tenants = first, _, third = [site.tenant().open(0) for _ in range(3)]
    items = [tenants[at % 5 % 3].workload(f"w{at}", labels={"odd": str(at % 2)}) for at in range(20)]
    first.batch(items)
    http = site.token("viewer", first, third)
    own = [each["name"] for each in items if each["namespace"] in (first.name, third.name)]

    def listed(**query):
        page = {"next": "0"}
        while page["next"]:
            page = http.get("/v1/workloads", params={"limit": 3, "order": order, "after": page["next"], **query}).json()
            yield from (each["name"] for each in page["items"])

    def followed():
        page = {"cursor": "0", "items": True}
        while page["items"]:
            page = http.get("/v1/events", params={"limit": 5, "after": page["cursor"]}).json()
            yield from (each["name"] for each in page["items"])

    ordered = own if order == "oldest" else own[::-1]
    assert list(listed()) == ordered
    assert list(listed(labelSelector="odd=1", state="Pending")) == [each for each in ordered if int(each[1:]) % 2]
    assert list(followed()) == own
    site.backend.watcher._recent = []  # As on a process that has just started, which must read the table.
    assert list(followed()) == own


def test_a_long_poll_and_settled_heed_only_the_tokens_namespaces(site, pool):
    first, other, third = (site.tenant().open(0) for _ in range(3))
    site.settle()
    http = site.token("viewer", first, third)
    cursor = http.get("/v1/events?after=now").json()["cursor"]
    poll = pool.submit(http.get, "/v1/events", params={"after": cursor, "wait": 25})

    other.submit("theirs")
    assert http.get("/v1/settled?timeout=0").json() == {"settled": True}
    third.submit("ours")

    assert http.get("/v1/settled?timeout=0").json() == {"settled": False}
    assert [each["name"] for each in poll.result().json()["items"]] == ["ours"]


def test_each_item_of_a_batch_is_judged_alone_and_tells_nothing_of_what_exists(site):
    ours, other = site.tenant().open(0), site.tenant().open(0)
    other.submit("real")
    us = acting(ours, site.token("submitter", ours))
    unnamed = {"name": "a", "queue": ours.name, "requests": {"cpu": 1}}

    submitted = us.batch([ours.workload("a"), other.workload("real"), other.workload("new"), job(other, "b"), unnamed])
    named = [(ours, "a"), (other, "real"), (other, "invented")]
    finished = us.batch([{"namespace": each.name, "name": name} for each, name in named], "finish")

    assert [each["status"] for each in submitted + finished] == [201, 403, 403, 403, 200, 200, 403, 403]
    assert submitted[1]["error"] == submitted[2]["error"] == finished[1]["error"] == finished[2]["error"]
    both = site.token("submitter", ours, site.tenant())
    problem(both.post("/v1/workloads", json=unnamed), 403, "default", "none is named", ours.name)
    assert [(each["name"], each["state"]) for each in other.page()["items"]] == [("real", "Pending")]


def test_callers_who_share_a_transaction_keep_their_own_scope_and_name(site):
    tenants = site.tenant().open(0), site.tenant().open(0)
    callers = [Caller(f"{each.name}-ci", Role.SUBMITTER, frozenset({each.name})) for each in tenants]
    pairs = list(zip(tenants, callers, strict=True))

    submissions.submit(site.service, [submissions.named(read_submission(t.workload("a")), None, c) for t, c in pairs])
    attempts = [changes.Change(t.name, "a", commands.finish, caller=c) for t, c in [(tenants[1], callers[0]), *pairs]]
    results = changes.change(site.service, attempts)

    assert list(map(isinstance, results, [Forbidden, schemas.Workload, schemas.Workload])) == [True] * 3
    for tenant, caller in pairs:
        assert [each["actor"] for each in tenant.events()["items"]] == 2 * [caller.name]


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_submitter_applies_only_its_own_workloads_all_or_nothing(site, dry_run):
    ours, other = site.tenant().open(0), site.tenant().open(0)
    us = acting(ours, site.token("submitter", ours))
    settings = {"controller_manager_config.yaml": json.dumps(configuration())}
    wrapped = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": settings}

    for extra in (job(other, "b"), local_queue("mine", other.name, ours.name), wrapped, *ours.manifests(0)):
        problem(us.http.post("/v1/apply", json=[job(ours, "a"), extra], params={"dryRun": dry_run}), 403)
    assert ours.names() == other.names() == []

    assert [each["action"] for each in us.apply([job(ours, "a")], dryRun=dry_run)["results"]] == ["created"]
    assert [each["actor"] for each in us.events()["items"]] == ([] if dry_run else [us.http.name])


def test_the_same_idempotency_key_in_two_teams_makes_two_workloads(site):
    for tenant in (site.tenant().open(0), site.tenant().open(0)):
        http, key = site.token("submitter", tenant), {"Idempotency-Key": "run-1"}
        answers = [http.post("/v1/workloads", json=tenant.workload(), headers=key) for _ in range(2)]

        assert [each.status_code for each in answers] == [201, 200]


def test_no_one_is_shown_a_webhooks_secret_and_only_admins_its_url(site):
    tenant = site.tenant()
    webhook = {"url": "http://127.0.0.1/hook?key=in-the-url", "secret": SECRET}
    check = manifest("AdmissionCheck", tenant.check, spec={"controllerName": "queueing/webhook", "webhook": webhook})
    said = [site.http.post("/v1/apply", json=check).text]
    path = f"/v1/admissionchecks/{tenant.check}"
    shown = answer(site.http.get(path), schemas.Manifest)
    others = [site.token(role).get(url).text for role in ("viewer", "checker") for url in (path, "/v1/admissionchecks")]
    check["spec"]["webhook"]["url"] = "http://user:in-the-url@127.0.0.1/"
    others.append(str(problem(site.http.post("/v1/apply", json=check), 422, "password")))
    said += [site.http.get("/v1/admissionchecks").text, site.http.delete(path).text]

    assert "in-the-url" in shown["spec"]["webhook"]["url"]
    assert all(tenant.check in each and "in-the-url" not in each for each in others)
    assert SECRET not in str([shown, said, others])
