"""One's own work, as a submitter sees it."""

import re

from playwright.sync_api import expect

from tests.service.reporting.fleet import agent
from tests.support import quota_builders as build

LIMIT, HOUR = "maximumExecutionTimeSeconds", 3600


def test_own_work_is_grouped_explained_and_acted_on(newcomer, tenant):
    tenant.open(2).apply([build.budget(tenant.name, 100, namespace=tenant.name)])
    own = {"owner": f"{tenant.name}-submitter", LIMIT: HOUR}
    for number in range(21):
        tenant.submit(f"done-{number}", **own, active=False)
    tenant.batch([{"namespace": tenant.name, "name": f"done-{number}"} for number in range(21)], "finish")
    tenant.submit("sweep", array={"indexes": "0-29"}, **own)
    tenant.do("sweep-29", "finish", outcome="Failed")
    tenant.settle()
    tenant.submit("waits", **own)
    tenant.submit("dear", **own | {LIMIT: 101 * HOUR})
    tenant.submit("dear-ones", array={"indexes": "3-4"}, **own | {LIMIT: 101 * HOUR})
    tenant.submit("held", active=False, **own)
    tenant.submit("theirs", **{LIMIT: HOUR})
    page = newcomer.sign_in_as("submitter", tenant)

    def names(group):
        return expect(newcomer.panel(group).locator("td.name"))

    page.get_by_role("link", name="My work").click()
    names("Running").to_have_text(["sweep array"])
    expect(newcomer.panel("Running").get_by_role("img")).to_have_accessible_name("1 failed, 2 running, 27 pending")
    names("Waiting").to_have_text(["dear-ones array", "dear", "waits"])
    expect(newcomer.panel("Waiting").locator(".badge")).to_have_text(["Can never start", "Can never start", "Pending"])
    expect(newcomer.panel("Waiting").locator("td.note")).to_contain_text(["whole limit", "whole limit", "needs 1 cpu"])
    names("Inactive").to_have_text(["held"])
    # The array has an element that has ended, so it takes one of the twenty places.
    names("Ended").to_have_text([f"done-{number}" for number in range(20, 1, -1)])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    newcomer.press("Resume held")
    newcomer.press("Cancel waits")
    newcomer.press("Cancel workload")
    names("Waiting").to_have_text(["held", "dear-ones array", "dear"])
    newcomer.press("Run again waits")
    newcomer.press("Run workload")
    names("Waiting").to_have_count(4)
    page.get_by_role("link", name="All ended").click()
    expect(page.locator("td.name").last).to_have_text("done-0")
    expect(page.get_by_label("Owner")).to_have_value(own["owner"])

    # Another namespace in the filter is refused below the form, which stays.
    newcomer.expected.append("403")
    page.get_by_label("Namespace").fill("elsewhere")
    expect(page.locator(".empty")).to_contain_text(re.compile("This token may not see that.*elsewhere"))
    expect(page.get_by_label("Namespace")).to_be_focused()
    page.get_by_label("Namespace").fill(tenant.name)
    expect(page.locator("td.name").last).to_have_text("done-0")

    for address, subject in (
        (f"arrays/{tenant.name}/dear-ones", "dear-ones-3"),
        (f"workloads/{tenant.name}/dear", "it"),
    ):
        page.goto(f"{newcomer.stack.url}/#/{address}")
        expect(newcomer.panel(f"Why {subject} can never start")).to_contain_text("more than its whole limit of 100")
        expect(page.locator(".heading .badge").last).to_have_text("Can never start")
    newcomer.press("Edit")
    page.get_by_label("Time limit").fill("60")
    newcomer.press("Save")
    expect(page.locator(".heading .badge")).to_have_text(["Pending"])

    page.goto(f"{newcomer.stack.url}/#/queues/{tenant.name}")
    newcomer.press("Try a workload")
    page.get_by_label("cpu per pod").fill("1")
    page.get_by_label("Time limit").fill(str(101 * 60))
    newcomer.press("Try")
    expect(page.locator(".outcome .badge")).to_have_text("Would never start")
    tenant.http.delete(f"/v1/budgets/{tenant.name}")


def test_the_instances_of_system_workloads_do_not_crowd_out_an_admins_work(visitor, site):
    site.submit("train")
    site.apply([agent(site.name, site.name)])
    site.settle()
    assert len(site.names(state="Admitted", owner="admin")) == 4

    visitor.open("/mine")

    expect(visitor.panel("Running").locator(f"a[href*='/{site.name}/']")).to_have_text(["train"])
