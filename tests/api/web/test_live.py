from itertools import pairwise

from playwright.sync_api import expect

from tests.support.queues import cluster_queue, manifest
from tests.support.tenant import Tenant


def test_an_update_leaves_focus_and_scroll_alone_and_a_flood_costs_a_few_requests(visitor, tenant):
    tenant.open(0).batch([tenant.workload(f"job-{n}") for n in range(40)])
    visitor.open("/nowhere").evaluate("performance.clearResourceTimings()")
    page = visitor.open(f"/workloads?namespace={tenant.name}&nameContains=job-")
    link = page.get_by_role("link", name="job-3", exact=True)
    link.focus()
    scrolled = page.evaluate("scrollY")
    assert scrolled > 0

    for _ in range(20):
        tenant.batch([tenant.workload() for _ in range(25)])
    tenant.do("job-3", "deactivate")

    expect(page.get_by_role("row").filter(has=link)).to_contain_text("Inactive")
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == scrolled
    timings = page.evaluate("performance.getEntriesByType('resource').map(each => [each.name, each.startTime])")
    readings = [time for url, time in timings if tenant.name in url]
    assert len(readings) >= 2
    # A slow machine only widens these.
    assert min(later - earlier for earlier, later in pairwise(readings)) >= 990


def test_from_an_empty_service_through_an_outage_to_a_thousand_queues(newcomer, new_stack):
    newcomer.stack = stack = new_stack(workers=0)
    page = newcomer.open("/workloads")
    expect(page.get_by_text("No workloads yet")).to_be_visible()
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Overview", "My work", "Workloads", "API"])
    newcomer.open("/nodes")
    expect(page.get_by_text("No nodes", exact=True)).to_be_visible()
    newcomer.open("/")
    expect(page.get_by_text("No queues yet")).to_be_visible()

    newcomer.expected.append("net::ERR_")
    stack.apis[0].kill()
    expect(page.get_by_role("alert")).to_contain_text("The API does not answer. What you see is from")
    expect(page.get_by_text("No queues yet")).to_be_visible()

    stack.apis[0].start()
    cycle = [manifest("Cohort", one, spec={"parentName": other}) for one, other in ("ab", "ba")]
    queues = [cluster_queue(f"queue-{n:03}", {"spot": 1}, cohortName=f"team-{n // 100}") for n in range(1000)]
    Tenant(stack.http).apply([manifest("ResourceFlavor", "spot"), *cycle, *queues])
    page.get_by_role("link", name="Workloads").click()
    expect(page.get_by_role("alert")).to_be_empty()
    newcomer.open("/")

    rows = newcomer.panel("Quota").locator("tbody tr")
    expect(newcomer.panel("Quota")).to_contain_text("1,000 queues, 12 cohorts")
    expect(rows).to_have_count(11)
    newcomer.press("team-3")
    expect(rows).to_have_count(50)
    newcomer.press("Show more")
    expect(rows).to_have_count(100)
    page.get_by_label("Find a queue or cohort").fill("queue-777")
    expect(rows.locator("th")).to_have_text(["team-7100 queues", "queue-777"])
