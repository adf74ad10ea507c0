"""Trying a workload on a queue's page."""

import pytest
from playwright.sync_api import expect

from tests.api.web.test_pages import MARKUP
from tests.support import quota_builders as build


@pytest.fixture
def dialog(visitor, tenant):
    """Of 4 cpu, `low` holds 3."""
    name = tenant.name
    tenant.apply([*build.queue(name, {name: 4}, within="LowerPriority")[:-1], build.local_queue(name, name, name)])
    tenant.submit("low", cpu=3)
    tenant.wait_for("low", "Admitted")
    page = visitor.open(f"/queues/{name}")
    visitor.press("Try a workload")
    yield page.get_by_role("dialog")
    page.keyboard.press("Escape")


def attempt(dialog, fields):
    for label, value in fields.items():
        dialog.get_by_label(label).fill(value)
    expect(dialog.locator(".outcome")).to_be_empty()
    dialog.page.keyboard.press("Enter")
    return expect(dialog.locator(".outcome"))


def test_it_says_what_would_happen_and_changes_nothing(dialog, tenant):
    attempt(dialog, {"cpu per pod": " 500m "}).to_have_text(f"Would be admitted on {tenant.name}")
    attempt(dialog, {"Pods": "4"}).to_contain_text("Would waitInsufficient quota")
    attempt(dialog, {"Priority": "1", "Time limit": "30"}).to_contain_text(f"evict 1 workload: {tenant.name}/low.")
    assert tenant.states() == {"low": "Admitted"}

    dialog.get_by_role("link").click()

    expect(dialog).to_have_count(0)
    expect(dialog.page.get_by_role("heading", level=1)).to_have_text("low")


def test_a_refusal_names_its_cause_and_stays_text(dialog, visitor):
    visitor.expected.append("422")
    attempt(dialog, {"cpu per pod": MARKUP}).to_contain_text("requests.cpu")
    expect(dialog.locator("img, b")).to_have_count(0)
