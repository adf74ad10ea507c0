"""The page Usage, and what a command's own page says of its use."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.api.web.phone import assert_fits_a_phone
from tests.support.agents import Lab, until
from tests.support.measured import measure


@pytest.fixture
def lab(stack, tmp_path):
    """Name it before the visitor, who must have left before the workloads are deleted."""
    with closing(Lab(stack, tmp_path).open()) as lab:
        yield lab
        for name in lab.names():
            stack.http.delete(lab.path(name), params={"force": True})
    for suffix in ("a", "gpus"):
        stack.http.delete(f"/v1/nodes/{lab.name}-{suffix}")


def test_from_a_teams_use_to_the_gpus_that_a_workload_leaves_idle(lab, visitor):
    node = measure(lab)
    idle, use = visitor.panel("Idle GPUs"), visitor.panel("Asked and used")

    page = visitor.open("/")
    page.get_by_role("link", name="Usage", exact=True).click()
    expect(use.get_by_role("row").filter(has_text=lab.name)).to_contain_text("20%6 / 30 GPU·hand 10 GPU·h not measured")
    use.get_by_role("link", name=lab.name).click()

    expect(page.locator("h1")).to_have_text(lab.name)
    expect(idle.locator("td")).to_have_text([f"{lab.name}/notebook", "ada", lab.name, node.name, "2 of 4", "15 min"])
    expect(idle).to_contain_text("The use of 1 held GPU is unknown")
    expect(use.locator("tbody tr").last.locator("td")).to_have_text(
        [f"{lab.name}/blink", "eve", "", "50%<0.001 / <0.001 core·h", "Not measured", "Not measured"]
    )
    page.get_by_label("Idle for").select_option("For an hour")
    expect(idle).to_contain_text("1 of 4")
    page.get_by_label("Grouping").select_option("By owner")
    expect(use.locator("td.name")).to_have_text(["ada", "eve"])
    assert_fits_a_phone(page)

    idle.get_by_role("link", name="notebook").click()
    expect(use).to_contain_text("13%0.5 / 4 cores25%2 / 8 GiB50%GPU 00%GPU 1 Idle for 2 h")
    expect(use).to_contain_text("GPU 3 Not measured")
    assert_fits_a_phone(page)


def test_a_real_command_is_not_measured_until_its_agent_has_reported(lab, visitor):
    lab.agent("a", "--report-every", "2m").start()
    lab.run("brief", until("end"))
    use = visitor.panel("Asked and used")

    visitor.open(f"/workloads/{lab.name}/brief")

    expect(use).to_contain_text("Not measured: its agents have not reported on it yet.")
    (lab.shared / "end").touch()
    expect(use).to_contain_text("/ 1 cores")
