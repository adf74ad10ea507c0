import re

from playwright.sync_api import expect

from tests.api.web.test_pages import MARKUP
from tests.service.reporting.fleet import agent


def test_a_rollout_is_followed_promoted_and_undone(visitor, site):
    site.apply([agent(site.name, site.name)])
    site.report_ready()
    site.apply([agent(site.name, site.name, MARKUP, {"canaryPercent": 30})])
    site.report_ready()
    page = visitor.open("/workloads")
    page.get_by_role("link", name="Rollouts").click()
    row = page.get_by_role("row", name=site.name)
    expect(row.get_by_role("img")).to_have_accessible_name("1 of 3 healthy, 2 of an earlier version")
    row.get_by_role("link").click()
    expect(page.locator(".heading .badge")).to_have_text("Awaiting promotion")
    expect(visitor.panel("Pod sets")).to_contain_text(MARKUP)

    visitor.press("Promote")
    visitor.press("Promote version")
    expect(visitor.panel("Pod sets").get_by_role("img")).to_have_accessible_name(re.compile("1 not yet healthy"))

    visitor.expected.append("409")
    visitor.press("Undo to version 1")
    site.apply([agent(site.name, site.name, "agent:3")])
    visitor.press("Go back to version 1")
    expect(page.get_by_role("dialog")).to_contain_text("is at version 3, not 2")
    visitor.press("Close")
    expect(visitor.panel("Pod sets")).to_contain_text("agent:3")
    visitor.press("Undo to version 1")
    visitor.press("Go back to version 1")
    expect(visitor.panel("Pod sets")).to_contain_text("agent:1")

    page.get_by_role("link", name="Desired").click()
    page.locator("td.name a").first.click()
    visitor.panel("Details").get_by_role("link", name="agent", exact=True).click()
    expect(visitor.panel("Details")).to_contain_text("Reverted fromVersion 3")


def test_a_revert_is_no_success_and_undo_names_its_target_and_never_restores_what_was_left(visitor, site):
    for image in ("agent:1", "agent:2"):
        site.apply([agent(site.name, site.name, image, {"maxParallel": 3})])
        site.report_ready()
    page = visitor.open(f"/rollouts/{site.name}/agent")
    status, undo = page.locator(".heading .badge"), page.get_by_role("button", name="Undo")
    expect(status).to_have_text("Succeeded")

    site.apply([agent(site.name, site.name, "agent:3", {"autoRevert": True, "progressDeadlineSeconds": 1})])
    expect(status).to_have_text("Reverting")
    expect(undo).to_have_count(0)
    site.report_ready()
    expect(status).to_have_text("Reverted")
    expect(page.locator(".notice.warning")).to_contain_text("Version 3 failed, and was reverted")
    page.get_by_role("navigation").get_by_role("link", name="Rollouts").click()
    expect(page.get_by_role("row", name=site.name).locator(".badge.warning")).to_have_text("Reverted")
    page.go_back()

    visitor.press("Undo to version 1")
    expect(page.get_by_role("dialog")).to_contain_text("has already gone back from version 3 to the spec of version 2")
    visitor.press("Go back to version 1")
    expect(visitor.panel("Pod sets")).to_contain_text("agent:1")
    expect(undo).to_have_count(0)
    site.report_ready()
    expect(status).to_have_text("Reverted")
    expect(undo).to_have_count(0)
