import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.api.web.phone import assert_fits_a_phone
from tests.support.queues import cluster_queue, manifest, whole_queue

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


def names(region):
    return region.locator("td.name")


def test_the_tree_shows_who_uses_borrows_and_reserves(visitor, tenant):
    top, team, lender = (f"{tenant.name}-{each}" for each in ("top", "team", "lender"))
    tenant.open(4, cohortName=team, checks=[tenant.check])
    tenant.apply(
        [manifest("Cohort", team, spec={"parentName": top}), cluster_queue(lender, {tenant.spot: 4}, cohortName=top)]
    )
    tenant.batch([tenant.workload("runs", 4), tenant.workload("reserves", 1), tenant.workload("waits", 8)])
    tenant.settle()
    tenant.do("runs", f"checks/{tenant.check}", state="Ready")

    page = visitor.open(f"/?find={tenant.name}")

    rows = visitor.panel("Quota").locator("tbody tr")
    expect(rows.locator("th")).to_have_text([f"{top}2 queues", f"{team}1 queue", tenant.name, lender])
    expect(rows.nth(0).get_by_role("img")).to_have_accessible_name(f"cpu on {tenant.spot}: 5 of 8 used, 1 reserved")
    bar = rows.nth(2).get_by_role("img", name="5 of 4 used, 1 borrowed, 1 reserved")
    width = {
        kind: bar.locator(f".{kind}").bounding_box()["width"] for kind in ("track", "used", "borrowed", "awaiting")
    }
    assert [round(5 * each / width["track"]) for each in width.values()] == [5, 4, 1, 1]

    page.get_by_label("Show").select_option("Borrowing")
    expect(rows).to_have_count(3)
    page.get_by_role("link", name=tenant.name, exact=True).click()
    expect(names(visitor.panel("Line"))).to_have_text(["waits"])
    expect(visitor.panel("Line")).to_contain_text("It needs 8 cpu")


def test_the_list_searches_and_pages_and_keeps_its_filters_in_the_address(visitor, tenant):
    tenant.open(0).batch([tenant.workload(f"job-{n}", labels={"odd": str(n % 2)}) for n in range(55)])
    page = visitor.open(f"/workloads?namespace={tenant.name}")

    expect(names(page)).to_have_text([f"job-{n}" for n in range(54, 4, -1)])
    visitor.press("Older")
    expect(names(page)).to_have_text([f"job-{n}" for n in range(4, -1, -1)])

    page.get_by_label("Search by name").fill("B-5")
    page.get_by_label("Labels").fill("odd=1")
    expect(names(page)).to_have_text(["job-53", "job-51", "job-5"])
    page.reload()
    expect(page.get_by_label("Search by name")).to_have_value("B-5")
    expect(names(page)).to_have_text(["job-53", "job-51", "job-5"])

    page.get_by_label("State").select_option("Admitted")
    expect(page.get_by_text("No workload matches")).to_be_visible()
    visitor.expected.append("422")
    page.get_by_label("Labels").fill("odd in (")
    expect(page.get_by_text("That filter cannot be read")).to_be_visible()
    expect(page.get_by_label("Labels")).to_be_focused()


def test_a_race_is_explained_and_its_timeline_follows_it(visitor, tenant):
    tenant.open({tenant.reserved: 1, tenant.spot: 1}, mode="HoldFirstAdmission", checks=[tenant.check])
    tenant.submit("train")
    tenant.settle()
    page = visitor.open(f"/workloads/{tenant.name}/train")
    expect(visitor.panel("Why it waits").get_by_text("Waiting for check", exact=True)).to_have_count(2)

    tenant.do("train", f"checks/{tenant.check}", state="Ready", flavor=tenant.spot)

    winner, loser = (
        visitor.panel("Timeline").get_by_role("group", name=each) for each in (tenant.spot, tenant.reserved)
    )
    expect(winner.locator(".stretch")).to_have_text([re.compile("^Quota reserved"), re.compile("^Admitted")])
    expect(loser.locator(".stretch")).to_have_text([re.compile("^Quota reserved .* lost race$")])
    expect(winner.get_by_role("img")).to_have_accessible_name(f"{tenant.check}: Ready")
    expect(page.get_by_text(f"Pinned to {tenant.spot}")).to_be_visible()
    assert_fits_a_phone(page)


def test_the_banner_says_once_that_it_was_preempted(visitor, tenant):
    tenant.open(1, preemption={"withinClusterQueue": "LowerPriority"}).submit("low")
    tenant.settle()
    tenant.submit("high", priority=5)
    tenant.settle()

    page = visitor.open(f"/workloads/{tenant.name}/low")

    expect(
        page.get_by_text(f"Preempted within its queue, to make room for workload {tenant.name}/high")
    ).to_be_visible()


def test_markup_stays_text(visitor, tenant):
    tenant.open({tenant.reserved: 1, tenant.spot: 1}, mode="HoldFirstAdmission", checks=[tenant.check])
    tenant.batch([tenant.workload(f"{tenant.name}-{n}", labels={tenant.name: tenant.name}) for n in range(3)])
    tenant.settle()
    first = f"{tenant.name}-0"
    tenant.do(first, f"checks/{tenant.check}", state="Ready", flavor=tenant.spot, message=MARKUP, output={"a": MARKUP})
    tenant.do(first, "heartbeat", attempt=1, runner=MARKUP)
    visitor.expected.append("422")

    page = visitor.open(f"/workloads/{tenant.name}/{first}")
    for title in ("Variants", "Events", "Details"):
        expect(visitor.panel(title)).to_contain_text(MARKUP)
    visitor.open(f"/workloads?labelSelector={quote(MARKUP)}")
    expect(page.get_by_label("Labels")).to_have_value(MARKUP)
    expect(page.locator(".empty")).to_contain_text("<img")

    # The API refuses such names and labels, so they are put into its answers, and taken out of requests.
    def with_markup(route):
        answer = route.fetch(url=route.request.url.replace(quote(MARKUP, safe="()"), tenant.name))
        route.fulfill(response=answer, body=answer.text().replace(tenant.name, MARKUP))

    page.route(re.compile(r"/v1/(?!events)"), with_markup)
    for address, shown in {
        "/?find=<img": MARKUP,
        f"/queues/{tenant.name}": f"{MARKUP}/{MARKUP}",
        f"/workloads?namespace={tenant.name}": f"{MARKUP}-2",
        f"/workloads/{tenant.name}/{first}": f"{MARKUP}={MARKUP}",
    }.items():
        visitor.open(address)
        expect(page.get_by_role("link", name=shown, exact=True).first).to_be_visible()
        assert page.locator("main img, main b").count() == 0
    visitor.press("Cancel")
    expect(page.get_by_role("dialog")).to_contain_text(f"Cancel {MARKUP}-0?")


def test_charts_have_units_and_give_their_values_to_the_keyboard(visitor, tenant):
    tenant.open()
    times = [f"2026-01-05T10:{minute}:00Z" for minute in (10, 20, 30)]
    gib = 2**30
    history = {
        "start": "2026-01-05T05:00:00Z",
        "end": "2026-01-05T11:00:00Z",
        "stepSeconds": 300,
        "depth": [
            {"time": time, "pending": 7 * n, "reserved": 0, "admitted": 2, "evicting": 0}
            for n, time in enumerate(times)
        ],
        "utilisation": [
            {
                "flavor": "spot",
                "resource": "memory",
                "points": [{"time": each, "nominal": 64 * gib, "used": 48 * gib} for each in times],
            }
        ],
        "waits": {
            "workloads": 3,
            "p50Seconds": 90,
            "p95Seconds": 600,
            "points": [{"time": times[0], "p50Seconds": 90, "p95Seconds": 600}],
        },
    }
    visitor.page.route(re.compile("period=6h"), lambda route: route.fulfill(json=history))
    page = visitor.open(f"/queues/{tenant.name}")

    visitor.press("6 h")

    use, depth, waits = (page.get_by_role("figure").nth(n) for n in range(3))
    expect(use).to_contain_text("75% of nominal")
    expect(use.locator(".unit, .gridline")).to_have_text(["GiB", "0", "20", "40", "60", "80"])
    expect(waits.locator(".unit, .gridline")).to_have_text(["minutes", "0", "5", "10"])
    expect(waits).to_contain_text("median1 min 30 s")
    expect(depth).to_contain_text("pending14")
    expect(depth).to_contain_text("told to stop0")
    visitor.tab_to(depth.get_by_role("group"))
    page.keyboard.press("ArrowLeft")
    expect(depth).to_contain_text("pending7")
    assert page.url.endswith("?period=6h")


def test_every_page_fits_a_phone_and_follows_the_theme(visitor, tenant):
    long = "x" * 200
    tenant.apply(whole_queue(f"{tenant.name}-{long}", {f"{tenant.spot}-{long}": 1}, namespace=tenant.name))
    tenant.batch([tenant.workload(name, queue=f"{tenant.name}-{long}") for name in ("first", long)])
    tenant.settle()
    page = visitor.page

    for address, last in {
        f"/?find={tenant.name}": ".meter",
        f"/queues/{tenant.name}-{long}": ".facts",
        f"/workloads?namespace={tenant.name}": "td.name",
        f"/workloads/{tenant.name}/{long}": ".blockers",
    }.items():
        visitor.open(address).locator(last).first.wait_for()
        assert_fits_a_phone(page)

    light, dark = "rgb(245, 246, 248)", "rgb(16, 19, 24)"
    expect(page.locator("html")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", dark)
    page.get_by_label("Theme").select_option("Light")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", light)
