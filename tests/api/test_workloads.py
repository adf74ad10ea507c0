import pytest

from queueing import schemas
from tests.support.queues import PREEMPTS, local_queue
from tests.support.tenant import answer, problem


def test_pages_follow_one_another_even_if_the_last_one_seen_is_deleted(tenant):
    tenant.open().batch([tenant.workload(name) for name in "edcba"])

    first = tenant.page(limit=2)
    tenant.http.delete(tenant.path("d"))
    second = tenant.page(limit=2, after=first["next"])
    third = tenant.page(limit=1, after=second["next"])

    assert [[each["name"] for each in page["items"]] for page in (first, second, third)] == [
        ["e", "d"],
        ["c", "b"],
        ["a"],
    ]
    assert third["next"] is None


def test_lists_are_filtered_by_queue_state_and_labels(tenant):
    tenant.open().apply(local_queue("second", tenant.name, tenant.name))
    tenant.submit("a", labels={"team": "vision", "size": "10"})
    tenant.submit("b", labels={"team": "speech", "size": "9"}, queue="second")
    tenant.submit("c", labels={"size": "large"})
    tenant.settle()

    assert tenant.names(queue="second") == ["b"]
    assert tenant.names(state="Pending", clusterQueue=tenant.name) == ["b", "c"]
    for selector, names in {
        "team=vision": "a",
        "team!=vision": "bc",
        "team in (speech, vision),size<10": "b",
        "team notin (speech)": "ac",
        "size>9": "a",
        "team": "ab",
        "!team": "c",
        "": "abc",
    }.items():
        assert tenant.names(labelSelector=selector) == list(names), selector


def test_wait_for_returns_when_the_state_comes(tenant, pool):
    tenant.open().batch([tenant.workload(name) for name in "abcde"])
    tenant.settle()
    waits = [pool.submit(tenant.http.get, f"{tenant.path(name)}?waitFor=Admitted&timeout=50") for name in "bcde"]

    assert tenant.get("b", waitFor="Admitted", timeout=0.05)["state"] == "Pending"
    tenant.do("a", "finish")
    tenant.do("c", "finish")
    tenant.do("d", "deactivate")
    tenant.http.delete(tenant.path("e"))

    assert [each.result(30).json()["state"] for each in waits[:3]] == ["Admitted", "Finished", "Inactive"]
    problem(waits[3].result(30), 404, f"{tenant.name}/e")


def test_a_finish_is_fenced_frees_the_quota_and_is_safe_to_repeat(tenant):
    tenant.open().batch([tenant.workload(name) for name in "ab"])
    tenant.settle()

    assert problem(tenant.post("a", "finish", attempt=2), 409)["field"] == "attempt"
    assert problem(tenant.post("a", "finish", uid="another"), 409)["field"] == "uid"
    finished = tenant.do("a", "finish", attempt=1)

    assert (finished["state"], finished["outcome"], finished["evictions"]) == ("Finished", "Succeeded", 0)
    assert tenant.do("a", "finish", attempt=1) == finished == tenant.http.post(f"{tenant.path('a')}/finish").json()
    problem(tenant.post("a", "finish", attempt=1, outcome="Failed"), 409, "already finished")
    problem(tenant.post("a", "activate"), 409, "finished")
    assert tenant.states() == {"a": "Finished", "b": "Admitted"}


def test_a_deactivated_workload_is_evicted_and_comes_back_to_its_old_place(tenant):
    tenant.open().batch([tenant.workload(name) for name in "abc"])
    tenant.settle()

    assert [tenant.do("a", "deactivate")["evictions"] for _ in range(2)] == [1, 1]
    assert tenant.states() == {"a": "Inactive", "b": "Admitted", "c": "Pending"}
    assert [tenant.do("a", "activate")["state"] for _ in range(2)] == ["Pending", "Pending"]
    tenant.do("b", "finish")

    assert tenant.wait_for("a", "Admitted")["admission"]["attempt"] == 2


def test_a_deleted_workload_frees_its_quota_and_its_name(tenant):
    first = tenant.open().submit("a")
    tenant.settle()

    assert answer(tenant.http.delete(tenant.path("a")), schemas.Workload)["outcome"] == "Cancelled"
    problem(tenant.http.get(tenant.path("a")), 404, f"{tenant.name}/a")

    assert tenant.submit("a")["uid"] != first["uid"]
    problem(tenant.http.delete(tenant.path("a"), params={"uid": first["uid"]}), 409, "earlier workload")
    assert tenant.states() == {"a": "Admitted"}


def test_a_preempted_attempt_cannot_finish_the_workload(tenant):
    tenant.open(**PREEMPTS).submit("low")
    tenant.settle()
    urgent = tenant.submit("urgent", priority=1)

    assert tenant.states() == {"low": "Pending", "urgent": "Admitted"}
    problem(tenant.post("low", "finish", attempt=1), 409, "attempt 1 is not live")
    evicted = answer(tenant.http.get(f"{tenant.path('low')}/events?limit=1"), schemas.History)["items"][0]
    assert (evicted["type"], evicted["reason"]) == ("Evicted", "InClusterQueue")
    assert evicted["preemptor"]["uid"] == urgent["uid"]


@pytest.fixture
def race(tenant):
    """Reports on a workload that holds both flavors, with another waiting behind it."""
    tenant.open({tenant.reserved: 1, tenant.spot: 1}, mode="HoldFirstAdmission", checks=[tenant.check])
    tenant.batch([tenant.workload("a"), tenant.workload("b")])
    tenant.settle()
    return lambda state, **body: tenant.post("a", f"checks/{tenant.check}", state=state, **body)


def variants(tenant, name):
    tenant.settle()
    return [each["state"] for each in tenant.get(name)["variants"]]


def test_the_first_ready_pins_and_the_losers_quota_goes_to_the_next(tenant, race):
    output = {"instance": "i-42", "note": 'it\'s "quoted"\n\\ é 😀', "size": 2**70}

    won = answer(race("Ready", flavor=tenant.spot, output=output), schemas.Workload)

    assert (won["state"], won["pinnedVariant"], won["pinnedFlavor"]) == ("Admitted", tenant.spot, tenant.spot)
    assert tenant.get("a")["admission"]["outputs"] == {tenant.check: output}
    problem(race("Ready", flavor=tenant.reserved), 409, "holds no quota")
    assert race("Ready", flavor=tenant.spot).json() == won
    assert variants(tenant, "b") == ["QuotaReserved", "Pending"]
    tenant.do("b", "finish")
    assert variants(tenant, "a") == ["Inactive", "Admitted"]


def test_a_retry_ends_the_reservation_and_a_late_report_for_it_is_refused(tenant, race):
    reservation = tenant.get("a")["variants"][1]["reservation"]

    assert race("Retry", reservation=reservation, message="no\nmachines").status_code == 200

    assert (variants(tenant, "a"), variants(tenant, "b")) == (
        ["QuotaReserved", "Pending"],
        ["Pending", "QuotaReserved"],
    )
    tenant.do("b", "finish")
    assert variants(tenant, "a") == ["QuotaReserved", "QuotaReserved"]
    assert problem(race("Ready", reservation=reservation), 409)["field"] == "reservation"


def test_a_rejected_variant_sits_out_until_the_workload_is_activated(tenant, race):
    tenant.do("b", "finish")

    race("Rejected", variant=tenant.spot)
    assert variants(tenant, "a") == ["QuotaReserved", "Inactive"]

    tenant.do("a", "activate")
    assert variants(tenant, "a") == ["QuotaReserved", "QuotaReserved"]


def test_a_report_that_does_not_count_changes_nothing(tenant, race):
    before = tenant.get("a"), tenant.events()["items"]

    assert problem(race("Ready"), 422, "say which")["field"] == "variant"
    assert problem(race("ready", flavor=tenant.spot), 422)["field"] == "state"
    assert problem(race("Ready", flavor=tenant.spot, output={"a": "x" * 20_000}), 422, "16 KiB")["field"] == "output"
    problem(race("Ready", flavor="unknown"), 409, "no variant matches")
    problem(tenant.post("a", "checks/unknown", state="Rejected", flavor=tenant.spot), 409, "does not need check")
    problem(tenant.post("b", f"checks/{tenant.check}", state="Rejected", flavor=tenant.spot), 409, "holds no quota")
    problem(tenant.post("unknown", f"checks/{tenant.check}", state="Ready"), 404)

    assert (tenant.get("a"), tenant.events()["items"]) == before
