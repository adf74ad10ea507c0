import re

import pytest
from playwright.sync_api import expect

from tests.api.web.test_pages import MARKUP
from tests.service.reporting.timed import AGEING, BY_USAGE, HOUR, LIMIT
from tests.support import quota_builders as build
from tests.support.tenant import Tenant


@pytest.fixture(scope="module")
def team(stack):
    """Of 10 cores, 6 are held for 2 hours, and 8 are reserved for then. Of 40 core-hours, 12 are held."""
    team = Tenant(stack.http)
    name = team.name
    queue = build.queue(name, {name: 10}, minimum=600, queueingStrategy="Backfill", **AGEING | BY_USAGE)[:-1]
    team.apply([*queue, build.local_queue(name, name, name), build.budget(name, 40, "Total", namespace=name)])
    for workload, cpu, hours in (("running", 6, 2), ("large", 8, 1), ("long", 3, 3), ("dear", 1, 99)):
        team.submit(workload, queue=name, cpu=cpu, gracePeriodSeconds=0, **{LIMIT: hours * HOUR})
        team.states()
    yield team
    # The overview of other tests is without budgets.
    stack.http.delete(f"/v1/budgets/{name}")


def fact(panel, name):
    return panel.locator("dl div").filter(has=panel.page.get_by_text(name, exact=True)).locator("dd")


def test_a_budget_shows_on_the_overview_and_its_queues_and_nowhere_else(visitor, team, tenant):
    for address in ("/", f"/queues/{team.name}"):
        visitor.open(address)
        row = visitor.panel("Budgets").get_by_role("row").filter(has_text=team.name)
        expect(row.locator("td")).to_have_text(
            [team.name, f"namespace {team.name}", "cpu", "", "0 h", "12 h", "28 h", "40 h", "Total"]
        )
        expect(row.get_by_role("img")).to_have_accessible_name("cpu: 0 h spent and 12 h held of 40 h")
        expect(row.locator("i")).to_have_attribute("style", re.compile("width: 30%"))

    tenant.apply([*build.queue(tenant.name, {tenant.name: 1})[:-1], build.local_queue("q", tenant.name, tenant.name)])
    page = visitor.open(f"/queues/{tenant.name}")
    expect(visitor.panel("LocalQueues")).to_contain_text(tenant.name)
    expect(page.get_by_text(re.compile("Budgets|Past use|Ageing|Minimum runtime|Reservation"))).to_have_count(0)


def test_a_queue_shows_its_reservation_and_its_rules_about_time(visitor, team):
    visitor.open(f"/queues/{team.name}")

    policy = visitor.panel("Policy")
    expect(fact(policy, "Order")).to_have_text("Backfill")
    expect(fact(policy, "Reservation")).to_have_text(re.compile(rf"{team.name}/largeStarts by .*\(in (2 h|1 h 5. min)"))
    expect(fact(policy, "Ageing")).to_have_text("+2 every 1 min, up to 50")
    expect(fact(policy, "Minimum runtime")).to_have_text("10 min")
    expect(
        visitor.panel("LocalQueues").get_by_title(re.compile(r"On average 0\.00\d cpu, at weight 1"))
    ).to_be_visible()


def test_a_workload_shows_when_it_may_start_what_stops_it_and_what_protects_it(visitor, team):
    why = visitor.panel("Why it waits")
    for name, wanted in (
        ("large", r"Has the reservation.*Estimated start.*\(in (2 h|1 h 5. min)\)If work runs to its time limits"),
        ("long", f"Behind a reservation.*reserved for .*{team.name}/large at [0-9]+ [A-Z]"),
    ):
        visitor.open(f"/workloads/{team.name}/{name}")
        expect(why).to_contain_text(re.compile(wanted))
    visitor.open(f"/workloads/{team.name}/dear")
    expect(visitor.panel("Why it can never start")).to_contain_text(
        re.compile(f"Budget exceeded{team.name}.*Estimated")
    )

    visitor.open(f"/workloads/{team.name}/running")
    expect(fact(visitor.panel("Details"), "Protected until")).to_contain_text(re.compile(r"\(in \d+ min"))
    expect(why).to_have_count(0)


def test_aged_priority_shows_and_names_stay_text(visitor, team):
    def altered(route):
        answer = route.fetch()
        body = answer.text().replace('"checks":', '"agedPriority":14,"checks":')
        route.fulfill(response=answer, body=body.replace('"cpu"', f'"{MARKUP}"').replace('"large"', f'"{MARKUP}"'))

    visitor.page.route(re.compile(r"/v1/(budgets|clusterqueues/[^/]+|.*/workloads/long)$"), altered)
    page = visitor.open(f"/queues/{team.name}")
    for title in ("Budgets", "Policy"):
        expect(visitor.panel(title)).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)
    visitor.open(f"/workloads/{team.name}/long")
    expect(fact(visitor.panel("Details"), "Aged priority")).to_have_text("14")


def test_the_line_shows_the_priority_that_orders_it(visitor, tenant):
    name, ageing = tenant.name, {"intervalSeconds": 1, "step": 7, "maxPriority": 7}
    tenant.apply([*build.queue(name, {name: 1}, priorityAgeing=ageing)[:-1], build.local_queue(name, name, name)])
    tenant.submit("aged", cpu=2)
    tenant.submit("urgent", cpu=2, priority=9)

    visitor.open(f"/queues/{name}")

    expect(visitor.panel("Line").locator("tbody td:nth-child(5)")).to_have_text(["9", "7 (from 0)"], timeout=20_000)
