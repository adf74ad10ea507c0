import re

from playwright.sync_api import expect

from tests.api.web.phone import assert_fits_a_phone
from tests.api.web.test_pages import MARKUP


def test_the_fleet_shows_how_full_each_domain_is_and_what_is_out_of_service(visitor, site):
    site.submit("train", count=3, cpu=2, topologyRequest={"required": "rack"})
    site.wait_for("train", "Admitted")
    site.apply([site.node(site.a2, unschedulable=True), site.node(site.b1, ready=False)])

    page = visitor.open(f"/nodes?find={site.name}&topology={site.name}")

    rows = visitor.panel("Fleet").locator("tbody tr")
    block = f"{site.name}1 not ready1 cordoned"
    expect(rows.locator("th")).to_have_text(
        [block, "a1 cordoned", site.a1, f"{site.a2}Cordoned", "b1 not ready", f"{site.b1}Not ready"]
    )
    expect(rows.nth(1).get_by_role("img")).to_have_accessible_name("cpu: 6 of 8 allocated")
    expect(page.locator(".stats strong")).to_have_text(["3", "1", "1", "1", "3", "50%"])
    expect(page.get_by_role("navigation").get_by_role("link", name="Nodes")).to_have_attribute("aria-current", "page")

    page.get_by_label("Show").select_option("Not ready")
    expect(rows).to_have_count(3)
    page.get_by_label("Labels").fill("rack=a")
    expect(page.get_by_text("No node matches")).to_be_visible()
    visitor.expected.append("422")
    page.get_by_label("Labels").fill("odd in (")
    expect(page.get_by_text("That filter cannot be read")).to_be_visible()
    expect(page.get_by_label("Labels")).to_be_focused()

    visitor.open(f"/nodes?flavor={site.spot}&topology={site.name}")
    visitor.press("a")
    page.get_by_role("link", name=f"{site.a2}: cordoned, 50% full, 1 pod").click()
    expect(visitor.panel("Pods").locator("tbody td")).to_have_text(
        [f"{site.name}/train", "Admitted", "2 cpu", "0", "1"]
    )


def test_a_node_is_cordoned_uncordoned_and_drained_but_only_by_an_admin(visitor, newcomer, stack, site):
    site.submit("serve", nodeName=site.b1)
    site.wait_for("serve", "Admitted")
    page = visitor.open(f"/nodes/{site.b1}")
    status = page.locator(".heading .badge")

    visitor.press("Cordon")
    visitor.press("Cordon node")
    expect(status).to_have_text("Cordoned")
    assert site.states() == {"serve": "Admitted"}
    visitor.press("Uncordon")
    expect(status).to_have_text("Ready")

    visitor.press("Drain")
    expect(page.get_by_role("dialog")).to_contain_text("1 workload now")
    visitor.press("Drain node")
    expect(visitor.panel("Pods")).to_contain_text("Nothing is placed here")
    assert site.states() == {"serve": "Pending"}

    body = {"name": site.name, "role": "submitter", "namespaces": [site.name]}
    newcomer.page.goto(f"{stack.url}/#token={stack.http.post('/v1/tokens', json=body).json()['token']}")
    newcomer.page.get_by_role("link", name="Nodes").click()
    expect(newcomer.page.locator(".stats strong").first).to_have_text("3")
    newcomer.page.get_by_role("link", name=site.b1).click()
    expect(newcomer.panel("Details")).to_contain_text(site.spot)
    expect(newcomer.page.locator(".heading button")).to_have_count(0)


def test_a_workload_shows_its_nodes_one_failing_and_its_replacement(visitor, site):
    site.submit("train", count=1, cpu=3, topologyRequest={"required": "block"}, gracePeriodSeconds=3600)
    (first,) = site.wait_for("train", "Admitted")["admission"]["podSets"]["main"]["nodes"]
    site.apply([site.node(first, ready=False)])
    site.submit("large", count=3, cpu=4)
    site.settle()

    page = visitor.open(f"/workloads/{site.name}/large")
    expect(visitor.panel("Why it waits").locator(".tally .badge")).to_contain_text(["Not ready: 1"])
    expect(visitor.panel("Why it waits")).not_to_contain_text("1 not ready")

    visitor.open(f"/workloads/{site.name}/train")
    expect(page.locator(".notice")).to_contain_text(f"Node {first} is failing")
    expect(visitor.panel("Nodes").locator("tbody td")).to_have_text([first, re.compile("^Node not ready Counts"), "1"])
    expect(visitor.panel("Nodes")).to_contain_text(f"Within {site.name}")
    expect(visitor.panel("Details")).to_contain_text("3 cpu · within one block")

    site.http.delete(f"/v1/nodes/{first}").raise_for_status()
    expect(visitor.panel("Nodes").locator("tbody td")).to_have_text([site.a1, "1"])
    expect(visitor.panel("Events").get_by_role("row", name="Replaced")).to_contain_text(f"Node failed · {first}")


def test_a_workload_on_many_nodes_shows_the_first_ten_and_then_more(visitor, site):
    site.apply([site.node(f"{site.name}-c{number}") for number in range(8)])
    site.submit("wide", count=11, cpu=3)
    site.wait_for("wide", "Admitted")
    visitor.open(f"/workloads/{site.name}/wide")
    nodes = visitor.panel("Nodes")
    expect(nodes.locator("footer")).to_contain_text("10 of 11 rows")

    visitor.press("Show more")

    expect(nodes.locator("tbody tr")).to_have_count(11)


def test_nodes_are_counted_in_each_of_their_states_and_sorted_by_how_full_they_are(visitor, site):
    site.submit("slow", cpu=3, nodeName=site.b1, gracePeriodSeconds=3600)
    site.submit("small", nodeName=site.a2)
    site.settle()
    site.apply([site.node(site.a1, unschedulable=True, ready=False), site.node(site.a2, unschedulable=True)])
    site.http.post(f"/v1/nodes/{site.b1}/drain", json={}).raise_for_status()
    a1, a2, b1 = f"{site.a1}Not readyCordoned", f"{site.a2}Cordoned", f"{site.b1}Draining"

    page = visitor.open(f"/nodes?find={site.name}&topology={site.name}")

    rows = visitor.panel("Fleet").locator("tbody th")
    expect(page.locator(".stats > *")).to_contain_text(["Ready0", "Cordoned3", "Not ready1"])
    block, a, b = f"{site.name}1 not ready3 cordoned1 draining", "a1 not ready2 cordoned", "b1 cordoned1 draining"
    expect(rows).to_have_text([block, a, a1, a2, b, b1])
    page.get_by_label("Sort").select_option("Fullest first")
    expect(rows).to_have_text([block, b, b1, a, a2, a1])
    page.get_by_label("Topology").select_option("No grouping")
    page.get_by_label("Sort").select_option("Emptiest first")
    expect(rows).to_contain_text(["All nodes", a1, a2, b1])
    page.get_by_label("Show").select_option("Draining")
    expect(rows).to_have_text(["All nodes1 cordoned1 draining", b1])

    page.get_by_role("link", name=site.b1).click()
    expect(page.locator(".heading .badge")).to_have_text("Draining")
    site.do("slow", "release", attempt=1)
    expect(page.locator(".heading .badge")).to_have_text("Cordoned")


def test_back_returns_to_the_same_place_in_the_fleet(visitor, site):
    more = [f"{site.name}-{n}-a0" for n in range(60)]
    site.apply([site.node(name) for name in more])
    page = visitor.open(f"/nodes?flavor={site.spot}&topology={site.name}")
    visitor.press("a")
    visitor.press("Show more")
    link = page.get_by_role("link", name=more[55], exact=True)
    link.scroll_into_view_if_needed()
    place = link.bounding_box()

    link.click()
    expect(visitor.panel("Resources")).to_be_visible()
    assert page.evaluate("scrollY") == 0
    page.go_back()

    expect(link).to_be_focused()
    assert link.bounding_box() == place


def test_five_thousand_nodes_are_a_few_rows_of_cells(visitor):
    def figures(n):
        domain = {"block": f"block-{n // 500}", "rack": f"rack-{n // 20 % 25}"}
        state = "NotReady" if n == 4321 else "Ready"
        load = {"pods": 1, "allocatable": {"cpu": 8}, "allocated": {"cpu": n % 9}}
        return {"name": f"node-{n}", "state": state, "cordoned": False, "flavors": [], "domain": domain, **load}

    fleet = {"topologies": [{"name": "racks", "levels": ["block", "rack"]}], "nodes": [figures(n) for n in range(5000)]}
    visitor.page.route("**/v1/overview/nodes", lambda route: route.fulfill(json=fleet))
    page = visitor.open("/nodes")

    rows = page.locator("tbody tr")
    expect(rows).to_have_count(10)
    expect(page.locator("a.cell")).to_have_count(5000)
    expect(page.locator("a.cell.unready")).to_have_attribute("href", "#/nodes/node-4321")
    page.locator("input").first.fill("NODE-4321")
    expect(rows.locator("th")).to_have_text(["block-81 not ready", "rack-161 not ready", "node-4321Not ready"])


def test_the_pages_of_nodes_keep_markup_as_text_and_fit_a_phone(visitor, site):
    site.submit("train", topologyRequest={"required": "rack"}, nodeName=site.a1)
    site.wait_for("train", "Admitted")
    odd = f"{MARKUP}{'x' * 60}"

    # The API refuses such names and labels, so they are put into its answers.
    def with_markup(route):
        answer = route.fetch()
        route.fulfill(response=answer, body=answer.text().replace(site.name, odd))

    page = visitor.page
    page.route(re.compile(r"/v1/(?!events)"), with_markup)
    for address, shown in {
        "/nodes?find=<img": f"{odd}-a1",
        f"/nodes/{site.a1}": f"block={odd}",
        f"/workloads/{site.name}/train": f"{odd} / a",
    }.items():
        visitor.open(address)
        expect(page.get_by_role("link", name=shown, exact=True)).to_be_visible()
        assert page.locator("main img, main b").count() == 0
        assert_fits_a_phone(page)
