"""What the page says after an action, and of work that is stopping, is what happened."""

import pytest
from playwright.sync_api import expect


def toast(visitor):
    return expect(visitor.page.locator("#toast"))


def status(visitor):
    return expect(visitor.page.locator(".heading .badge").last)


def start(tenant, name):
    """Its runner has claimed it, so it has a grace period."""
    tenant.submit(name)
    tenant.wait_for(name, "Admitted")
    tenant.do(name, "heartbeat", attempt=1, runner="runner")


@pytest.mark.parametrize(("outcome", "fence"), [("Succeeded", {"attempt": 1}), ("Failed", {})])
def test_cancelling_what_has_just_ended_says_how_it_did(visitor, tenant, outcome, fence):
    start(tenant.open(), "train")
    visitor.open(f"/workloads/{tenant.name}/train")
    visitor.press("Cancel")

    tenant.do("train", "finish", outcome=outcome, **fence)
    visitor.press("Cancel workload")

    toast(visitor).to_have_text(f"train had already {outcome.lower()}, so it was not cancelled.")
    status(visitor).to_have_text(outcome if fence else "Stopping")


def test_work_that_is_stopped_or_cancelled_is_never_shown_as_evicted(visitor, tenant):
    start(tenant.open(), "train")
    page = visitor.open(f"/workloads/{tenant.name}/train")

    visitor.press("Stop")
    visitor.press("Stop workload")
    toast(visitor).to_have_text("train was told to stop.")
    status(visitor).to_have_text("Stopping")
    tenant.do("train", "release", attempt=1)
    status(visitor).to_have_text("Inactive")
    visitor.press("Resume")
    toast(visitor).to_have_text("train waits for its turn again.")
    tenant.wait_for("train", "Admitted")
    tenant.do("train", "heartbeat", attempt=2, runner="runner")

    visitor.press("Cancel")
    visitor.press("Cancel workload")
    toast(visitor).to_have_text("train was told to stop, and is cancelled once it has.")
    status(visitor).to_have_text("Cancelling")
    expect(visitor.panel("Why it is stopping")).to_contain_text("It was told to stop (Cancelled)")
    expect(page.locator(".heading button")).to_have_count(0)
    expect(visitor.panel("Events").get_by_text("Told to stop")).to_have_count(2)
    assert "Evicting" not in page.locator("main").text_content()
    assert "Evicted" not in page.locator("main").text_content()
    visitor.open(f"/queues/{tenant.name}")
    expect(page.get_by_role("link", name="Told to stop 1")).to_be_visible()
    visitor.open(f"/workloads?namespace={tenant.name}")
    expect(page.locator("td .badge")).to_have_text("Cancelling")
    tenant.do("train", "release", attempt=2)
    expect(page.locator("td .badge")).to_have_text("Cancelled")


def test_a_victim_is_evicting_until_it_is_cancelled(visitor, tenant):
    start(tenant.open(1, preemption={"withinClusterQueue": "LowerPriority"}), "low")
    tenant.submit("high", priority=5)
    visitor.open(f"/workloads/{tenant.name}/low")
    status(visitor).to_have_text("Evicting")

    visitor.press("Cancel")
    visitor.press("Cancel workload")

    status(visitor).to_have_text("Cancelling")


def test_an_array_is_edited_stopped_and_resumed_and_a_late_cancel_says_how_it_ended(visitor, tenant):
    tenant.open().submit("sweep", array={"indexes": "0-2"}, notBefore="2099-01-01T00:00:00Z")
    page = visitor.open(f"/arrays/{tenant.name}/sweep")
    visitor.expected.append("422")

    visitor.press("Edit")
    visitor.press("Save")
    toast(visitor).to_have_text("Nothing was changed.")
    visitor.press("Edit")
    page.get_by_label("At once").fill("2")
    page.get_by_label("cpu per pod").fill("many")
    visitor.press("Save")
    expect(page.get_by_label("cpu per pod")).to_be_focused()
    page.get_by_label("cpu per pod").fill("500m")
    visitor.press("Save")
    expect(visitor.panel("Details")).to_contain_text("At most 2")
    assert tenant.get("sweep-2")["requests"] == {"cpu": "500m"}

    visitor.press("Stop")
    visitor.press("Stop array")
    status(visitor).to_have_text("Inactive")
    visitor.press("Resume")
    status(visitor).to_have_text("Pending")

    visitor.press("Cancel")
    for index, outcome in enumerate(("Succeeded", "Failed", "Succeeded")):
        tenant.do(f"sweep-{index}", "finish", outcome=outcome)
    tenant.settle()
    visitor.press("Cancel array")
    toast(visitor).to_have_text("sweep has ended: 2 succeeded, 1 failed.")
    visitor.press("Run failed again")
    visitor.press("Run elements")
    toast(visitor).to_have_text("Put 1 element of sweep back in the queue.")


def test_elements_that_are_cancelled_again_at_once_are_not_said_to_be_queued(newcomer, tenant):
    pair, after = {"indexes": "0-1"}, [{"name": "prepare", "elementwise": True}]
    tenant.open().submit("prepare", array=pair, active=False)
    tenant.submit("sweep", array=pair, after=after, owner=f"{tenant.name}-submitter")
    for name in ("prepare-0", "prepare-1"):
        tenant.do(name, "finish", outcome="Failed")
    tenant.settle()
    newcomer.sign_in_as("submitter", tenant).get_by_role("link", name="My work").click()

    newcomer.press("Run cancelled again sweep")
    newcomer.press("Run elements")

    toast(newcomer).to_have_text("2 elements of sweep ended again at once. The list of elements says why.")


def test_a_node_does_not_call_cancelled_work_evicting(visitor, site):
    site.submit("train", nodeName=site.a1, gracePeriodSeconds=60)
    site.wait_for("train", "Admitted")
    site.do("train", "finish", outcome="Cancelled")

    page = visitor.open(f"/nodes/{site.a1}")

    expect(page.locator("td .badge")).to_have_text("Told to stop")
    site.do("train", "release", attempt=1)


def test_a_drain_counts_those_that_it_did_evict(visitor, site):
    site.submit("train", nodeName=site.a1)
    site.wait_for("train", "Admitted")
    visitor.open(f"/nodes/{site.a1}")
    visitor.press("Drain")

    site.do("train", "finish")
    visitor.press("Drain node")

    toast(visitor).to_have_text(f"Cordoned {site.a1}, and evicted 0 workloads.")
