"""Every page at the width of a small phone, with long names and every panel that has a table."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.api.web.phone import assert_fits_a_phone
from tests.api.web.sites import Site
from tests.maintenance.windows import window
from tests.service.reporting.fleet import agent
from tests.support import quota_builders as build
from tests.support.queues import local_queue

LONG = "a-long-name-without-an-end" + "x" * 30


@pytest.fixture(scope="module")
def busy(stack):
    site = Site(stack.http)
    name, limit = site.name, {"maximumExecutionTimeSeconds": 600}
    site.apply([local_queue(LONG, name, name), agent(name, name)])
    site.report_ready()
    site.apply([agent(name, name, LONG, {"canaryPercent": 30})])
    site.report_ready()
    site.apply(
        [
            build.budget(name, 123_456, "Month", namespace=name),
            window(3600, 7200, name, since=datetime.now(UTC), flavors=[site.spot]),
        ]
    )
    stack.http.post(f"/v1/namespaces/{name}/localqueues/{LONG}/stop", json={}).raise_for_status()
    site.submit(LONG, nodeName=site.a1, labels={"a": "b"}, topologyRequest={"required": "rack"}, **limit)
    site.submit("large", cpu=4, priority=1_000_000, **limit)
    site.submit("sweep", array={"indexes": "0-2"}, after=[{"name": LONG}], **limit)
    site.settle()
    yield site
    for kind in ("budgets", "maintenancewindows"):
        stack.http.delete(f"/v1/{kind}/{name}")
    site.close()


@pytest.mark.parametrize(
    ("address", "panels"),
    [
        ("/?find={name}", ["Maintenance", "Longest waits", "Quota", "Budgets"]),
        ("/queues/{name}", ["Budgets", "Line", "LocalQueues"]),
        ("/workloads?namespace={name}", []),
        ("/workloads/{name}/large", ["Why it waits", "Events"]),
        (f"/workloads/{{name}}/{LONG}", ["Nodes", "Events"]),
        ("/arrays/{name}/sweep", ["Dependencies"]),
        ("/nodes?find={name}&topology={name}", ["Maintenance", "Fleet"]),
        ("/nodes/{name}-a1", ["Pods"]),
        ("/rollouts", ["SystemWorkloads"]),
        ("/rollouts/{name}/agent", ["Pod sets"]),
    ],
)
def test_nothing_overflows_and_every_target_is_large_enough(visitor, busy, address, panels):
    page = visitor.open(address.format(name=busy.name))

    expect(page.locator("tbody tr").first).to_be_visible()
    for title in panels:
        expect(visitor.panel(title)).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    assert_fits_a_phone(page)


def test_dialogs_and_signing_in_fit_too(visitor, newcomer, stack, busy):
    for address, button in [
        (f"/queues/{busy.name}", f"Stop {busy.name}"),
        (f"/queues/{busy.name}", "Try a workload"),
        (f"/workloads/{busy.name}/large", "Edit"),
    ]:
        page = visitor.open(address)
        visitor.press(button)
        expect(page.get_by_role("dialog")).to_be_visible()
        assert_fits_a_phone(page)
        page.keyboard.press("Escape")

    newcomer.page.goto(f"{stack.url}/")
    expect(newcomer.page.get_by_label("Token")).to_be_visible()
    assert_fits_a_phone(newcomer.page)


def test_a_little_of_a_large_quota_is_given_in_its_own_unit(visitor, tenant):
    resources = [{"name": "cpu", "nominalQuota": 1024}, {"name": "memory", "nominalQuota": "16Ti"}]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": tenant.spot, "resources": resources}]}
    tenant.open({tenant.spot: 1}, resourceGroups=[group])
    tenant.submit("small", requests={"cpu": "100m", "memory": "50Mi"})

    page = visitor.open(f"/?find={tenant.name}")

    expect(visitor.panel("Quota").locator(".figure")).to_have_text(["0.1 / 1,024", "50 MiB / 16 TiB"])
    assert_fits_a_phone(page)
