from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.api.test_pipeline_graph import after
from tests.support.tenant import Tenant


@pytest.fixture(scope="module")
def team(stack):
    team = Tenant(stack.http).open(0)
    links = [team.workload(f"link-{n}", after=after(f"link-{n - 1}") if n else None) for n in range(30)]
    parts = [team.workload(f"a-part-with-a-long-name-{n}") for n in range(200)]
    team.batch([*links, *parts, team.workload("join", after=after(*(each["name"] for each in parts)))])
    team.batch([team.workload("prepare"), team.workload("gone")])
    team.submit("map", array={"indexes": "0-3"}, after=after("prepare"))
    team.submit("reduce", array={"indexes": "0-3"}, after=[{"name": "map", "elementwise": True}])
    team.submit("alert", after=[{"name": "map", "outcome": "Failed"}])
    team.submit("summary", after=[*after("reduce", "prepare"), {"name": "gone", "outcome": "Any"}])
    team.http.delete(team.path("gone"))
    return team


def places(picture):
    """By name. No two boxes overlap, and no arrow runs behind one."""
    boxes, points = picture.locator(".steps").evaluate(
        """(steps) => [
            [...steps.querySelectorAll(".step")].map((box) =>
                [box.firstChild.textContent, box.offsetLeft, box.offsetTop, box.offsetWidth, box.offsetHeight]),
            [...steps.querySelectorAll("path:not(.head)")].flatMap((path) => Array.from({ length: 30 }, (_, part) =>
                path.getPointAtLength((path.getTotalLength() * part) / 30)).map(({ x, y }) => [x, y])),
        ]"""
    )
    for (_, x, y, width, height), (_, other_x, other_y, _, other_height) in combinations(boxes, 2):
        assert abs(x - other_x) > width or y + height < other_y or other_y + other_height < y
    for name, left, top, width, height in boxes:
        assert not any(left + 1 < x < left + width - 1 and top < y < top + height for x, y in points), name
    return {name: left for name, left, *_ in boxes}


def test_it_draws_both_directions_follows_changes_and_leads_on_by_keyboard(visitor, team):
    page = visitor.open(f"/arrays/{team.name}/map")
    picture = visitor.panel("Pipeline")

    expect(picture.locator("[aria-current] strong")).to_have_text("map")
    left = places(picture)
    assert left["prepare"] < left["map"] < left["reduce"] == left["alert"] == left["gone"] < left["summary"]
    assert sorted(picture.locator(".condition").all_text_contents()) == ["any end", "by index", "if failed"]
    expect(picture.locator(".gone")).to_have_text("goneNo longer kept")
    expect(picture.get_by_role("link", name="summary")).to_have_accessible_description("After reduce, prepare, gone")

    team.do("prepare", "finish")
    team.do("map-0", "finish")
    expect(picture.locator("path.met:not(.head)")).to_have_count(3)
    expect(picture.locator("[aria-current] .figure")).to_have_text("1 / 4")

    visitor.tab_to(picture.get_by_role("link", name="summary"))
    page.keyboard.press("Enter")
    expect(picture.locator("[aria-current] strong")).to_have_text("summary")


def test_a_wide_fan_in_shows_what_failed_and_counts_the_rest(visitor, team):
    team.do("a-part-with-a-long-name-150", "finish", outcome="Failed")
    team.settle()
    visitor.open(f"/workloads/{team.name}/join")
    picture = visitor.panel("Pipeline")

    expect(picture.locator(".more")).to_have_text("194 more before")
    expect(picture.get_by_role("link").first).to_have_text("a-part-with-a-long-name-150Failed")
    assert picture.locator("strong").first.evaluate("name => name.scrollWidth <= name.clientWidth")
    expect(picture.locator("path.unmet:not(.head)")).to_have_count(1)
    assert len(places(picture)) == 8


def test_a_long_chain_scrolls_by_itself_and_starts_at_the_workload_on_a_phone(visitor, team):
    visitor.page.set_viewport_size({"width": 360, "height": 1200})
    page = visitor.open(f"/workloads/{team.name}/link-15")
    picture = visitor.panel("Pipeline")

    expect(picture.locator("[aria-current]")).to_be_in_viewport(ratio=1)
    assert list(places(picture)) == ["1 more before", *(f"link-{n}" for n in range(5, 26)), "1 more after"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
