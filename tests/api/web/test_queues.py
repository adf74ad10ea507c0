"""What the overview and a queue's page say of who waits, and of whether a queue admits."""

from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.api.web.phone import assert_fits_a_phone
from tests.maintenance.windows import window
from tests.support.queues import local_queue
from tests.support.tenant import Tenant


def sharing_the_queue_of(tenant):
    neighbour = Tenant(tenant.http)
    tenant.apply([local_queue(neighbour.name, tenant.name, neighbour.name)])
    return neighbour


def test_a_racing_line_has_states_and_explains_only_what_is_pending(visitor, tenant):
    tenant.open({tenant.reserved: 1, tenant.spot: 1}, mode="TryPreferredFlavors")
    for name in ("best", "second"):
        tenant.submit(name)
        tenant.wait_for(name, "Admitted")

    visitor.open(f"/queues/{tenant.name}")

    line = visitor.panel("Line")
    expect(line.locator("tbody tr")).to_contain_text(["secondAdmitted Waits for a better flavor"])
    expect(line.locator(".aside")).to_have_count(0)
    tenant.submit("third")
    expect(line.locator(".badge")).to_have_text(["Admitted", "Pending"])
    expect(line.locator(".aside")).to_contain_text("third: ")
    assert_fits_a_phone(visitor.page)


def test_an_empty_line_does_not_hide_work_that_waits(visitor, newcomer, stack, tenant):
    page = newcomer.sign_in_as("submitter", tenant)
    expect(page.get_by_text("No queue serves your namespaces")).to_be_visible()
    neighbour = sharing_the_queue_of(tenant.open(0))
    tenant.submit("later", notBefore="2100-01-01T00:00:00Z")
    visitor.open(f"/queues/{tenant.name}")
    expect(visitor.panel("Line")).to_contain_text("Nothing is in line1 workload is pending outside it")

    neighbour.batch([neighbour.workload() for _ in range(2)])
    page.goto(f"{stack.url}/#/queues/{tenant.name}")

    expect(newcomer.panel("Line")).to_contain_text("None of yours is in line")
    expect(newcomer.panel("Line")).to_contain_text("2 workloads of other namespaces are pending")
    expect(page.get_by_text("These counts include other namespaces' work")).to_be_visible()
    assert neighbour.name not in page.content()


def test_a_queue_says_that_it_admits_only_if_it_can(visitor, newcomer, stack, tenant):
    neighbour = sharing_the_queue_of(tenant.open())

    def set_local_queue(owner, verb):
        stack.http.post(f"/v1/namespaces/{owner.name}/localqueues/{owner.name}/{verb}", json={}).raise_for_status()

    def badges(reader=visitor):
        reader.page.goto(f"{stack.url}/#/nowhere")
        return reader.open(f"/queues/{tenant.name}").locator(".heading .badge")

    set_local_queue(tenant, "stop")
    expect(visitor.open(f"/queues/{tenant.name}").locator(".heading .badge")).to_have_text(
        ["Admitting", "1 of 2 LocalQueues stopped"]
    )
    expect(newcomer.sign_in_as("viewer", tenant).get_by_text("(viewer)")).to_be_visible()
    expect(badges(newcomer)).to_have_text(["Stopped for your namespaces"])
    newcomer.open("/nowhere")  # The selector below hides the queue from it, and its page would get 404.

    set_local_queue(neighbour, "stop")
    expect(badges()).to_have_text(["LocalQueues stopped"])
    visitor.open(f"/?find={tenant.name}&show=stopped")
    expect(visitor.panel("Quota").locator("tbody th")).to_have_text([f"{tenant.name}LocalQueues stopped"])

    set_local_queue(tenant, "resume")
    tenant.apply([window(0, 3600, tenant.name, since=datetime.now(UTC), flavors=[tenant.spot])])
    expect(badges()).to_have_text(["Under maintenance"])
    stack.http.delete(f"/v1/maintenancewindows/{tenant.name}").raise_for_status()
    tenant.open(namespaceSelector={"matchLabels": {"team": "nobody"}})
    expect(badges()).to_have_text(["No namespace selected"])


def test_the_overview_is_sorted_and_names_the_team_that_has_waited_longest(newcomer, stack):
    first, second, idle = sorted((Tenant(stack.http) for _ in range(3)), key=lambda each: each.name, reverse=True)
    first.open(0).submit("old")
    second.open(1).batch([second.workload() for _ in range(3)])
    idle.open(1)
    guest = sharing_the_queue_of(first)
    guest.submit("new")
    second.settle()

    page = newcomer.sign_in_as("viewer", first, namespaces=[each.name for each in (first, second, idle, guest)])

    teams = newcomer.panel("Longest waits")
    expect(teams.locator("td.name")).to_have_text([first.name, second.name, guest.name])
    queues = newcomer.panel("Quota").locator("tbody th")
    expect(queues).to_have_text([idle.name, second.name, first.name])
    for order, expected in {
        "Longest wait first": (first, second, idle),
        "Most pending first": (second, first, idle),
        "Fullest first": (second, idle, first),
    }.items():
        page.get_by_label("Sort").select_option(order)
        expect(queues).to_have_text([each.name for each in expected])
    page.reload()
    expect(queues.first).to_have_text(second.name)
    teams.get_by_role("link", name=guest.name).click()
    expect(page.locator("td.name")).to_have_text(["new"])


def test_on_a_laptop_the_bars_of_three_resources_stand_side_by_side(visitor, site):
    visitor.open(f"/?find={site.name}")

    bars = visitor.panel("Quota").get_by_role("img")
    expect(bars).to_have_count(3)
    assert len({bar.bounding_box()["y"] for bar in bars.all()}) == 1
