"""The pages of a real agent, and of the commands that it runs."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.api.web.phone import assert_fits_a_phone
from tests.api.web.test_pages import MARKUP
from tests.support.agents import Lab, until


@pytest.fixture(scope="module")
def lab(stack, tmp_path_factory):
    with closing(Lab(stack, tmp_path_factory.mktemp("agent")).open()) as lab:
        agent = lab.agent().start()
        yield lab
    stack.http.delete(f"/v1/nodes/{agent.name}")


def test_output_is_followed_as_text_and_a_failure_is_shown(visitor, lab):
    script = rf"""echo "$TEXT"; printf '10%%\r\033[32m99%%\033[0m\n\303'; {until("fails")}; printf '\251'; exit 3"""
    lab.run("fails", script, env={"TEXT": MARKUP, "KEY": "secret"})

    page = visitor.open(f"/workloads/{lab.name}/fails")

    lines, command = visitor.panel("Output").locator("pre span"), visitor.panel("Command")
    expect(lines).to_have_text([MARKUP, "99%"])
    expect(visitor.panel("Output")).to_contain_text("Following")
    expect(visitor.panel("Pods")).to_contain_text("Running")
    (lab.shared / "fails").touch()
    expect(lines).to_have_text([MARKUP, "99%", "é"])
    expect(page.locator(".notice.bad")).to_have_text(f"Failed: the command exited with 3 on node {lab.agents[0].name}")
    expect(visitor.panel("Output")).not_to_contain_text("Following")
    expect(visitor.panel("Details")).to_contain_text("Exit code3")
    expect(visitor.panel("Pods").locator("td")).to_have_text(["0", lab.agents[0].name, "Exited", "3"])
    expect(command).to_contain_text(f"Folder{lab.shared}")
    expect(command).to_contain_text("sh -c 'echo")
    assert "secret" not in page.content()
    visitor.press("Show variables")
    expect(command).to_contain_text(f"KEY=secretTEXT={MARKUP}")
    assert page.locator("main img, main b").count() == 0
    assert_fits_a_phone(page)


def test_characters_that_hide_or_reorder_text_are_spelled_out(visitor, lab):
    command = ["echo", "é\u00a0b", "\u202ehs.lru\n\x1b"]
    lab.submit("hidden", command=command, workingDir="/tmp\r", env={"A": "\u200b"})

    visitor.open(f"/workloads/{lab.name}/hidden")
    visitor.press("Show variables")

    shown = visitor.panel("Command").locator("code")
    expect(shown).to_have_count(3)
    assert shown.all_text_contents() == ["echo 'é\\u{a0}b' '\\u{202e}hs.lru\n\\u{1b}'", r"/tmp\u{d}", r"A=\u{200b}"]


def test_it_goes_on_with_a_new_attempt_and_any_attempt_and_pod_can_be_chosen(visitor, lab):
    lab.run("gang", f"echo attempt $QUEUEING_ATTEMPT rank $QUEUEING_RANK; {until('gang')}", count=2)
    page = visitor.open(f"/workloads/{lab.name}/gang")
    shown = visitor.panel("Output").locator("pre")
    expect(shown).to_have_text("attempt 1 rank 0")
    page.get_by_label("Pod", exact=True).select_option("Pod 1")
    expect(shown).to_have_text("attempt 1 rank 1")

    lab.do("gang", "deactivate")
    lab.wait_for("gang", "Inactive")
    (lab.shared / "gang").touch()
    lab.do("gang", "activate")

    expect(shown).to_have_text("attempt 2 rank 1")
    page.get_by_label("Attempt", exact=True).select_option("Attempt 1")
    expect(shown).to_contain_text("attempt 1 rank 1")
    assert page.url.endswith("/gang?pod=1&attempt=1")


def test_only_the_end_of_a_long_output_is_held(visitor, lab):
    script = f"printf start; {until('a')}; seq 50000; {until('b')}; seq 50001 50010; {until('c')}; printf %0900000d 7"
    lab.run("long", script)
    visitor.open(f"/workloads/{lab.name}/long")
    lines = visitor.panel("Output").locator("pre span")
    expect(lines).to_have_text(["start"])

    for file, last in (("a", 50000), ("b", 50010)):
        (lab.shared / file).touch()
        expect(lines.last).to_have_text(str(last))
        assert visitor.panel("Output").locator("pre").text_content().split() == [
            str(each) for each in range(last - 1999, last + 1)
        ]
    expect(lines.last).to_be_in_viewport()
    expect(visitor.panel("Output")).to_contain_text(f"queueing logs long -n {lab.name}")
    (lab.shared / "c").touch()
    expect(visitor.panel("Output")).not_to_contain_text("Following")
    assert lines.all_text_contents() == ["0" * 499_999 + "7\n"]


def test_an_agents_node_needs_no_topology_and_says_when_it_is_silent(visitor, lab):
    agent = lab.agent("b").start()
    enforced = lab.node(agent)["status"]["agent"]["limitsEnforced"]

    def without_topologies(route):
        """Other tests leave theirs in the service."""
        route.fulfill(json=route.fetch().json() | {"topologies": []})

    visitor.page.route("**/v1/overview/nodes", without_topologies)
    page = visitor.open(f"/nodes?flavor={lab.spot}")

    row = visitor.panel("Fleet").locator("tbody th").filter(has_text=agent.name)
    expect(row).to_have_text(f"{agent.name}Agent{'' if enforced else 'Limits not enforced'}for {lab.name}")
    row.get_by_role("link").click()
    expect(visitor.panel("Agent")).to_contain_text(f"In touchNamespaces{lab.name}")
    expect(visitor.panel("Agent")).to_contain_text("Limits enforced" if enforced else "Not enforced")
    expect(visitor.panel("Details")).to_contain_text(lab.spot)
    expect(page.get_by_text("No flavor places pods on it")).to_have_count(0)
    agent.stop()
    expect(visitor.panel("Agent")).to_contain_text("Silent for")
    expect(page.get_by_text("Not ready")).to_be_visible()
    assert f'queueing_flavor_nodes{{flavor="{lab.spot}",state="NotReady"}} 1.0' in lab.http.get("/metrics").text
    lab.http.delete(f"/v1/nodes/{agent.name}")


def test_an_agents_token_is_turned_away_and_a_viewer_gets_output_but_no_variables(newcomer, lab, stack):
    lab.run("seen", "echo hello", env={"KEY": "secret"})
    page = newcomer.page
    newcomer.expected.append("403")

    page.goto(f"{stack.url}/#token={lab.token(f'{lab.name}-agent', 'agent')}")

    expect(page.get_by_role("alert").filter(has_text="That is an agent's token")).to_be_visible()
    page.goto(f"{stack.url}/#/workloads/{lab.name}/seen")
    page.get_by_label("Token").fill(lab.token(f"{lab.name}-viewer", "viewer", namespaces=[lab.name]))
    page.keyboard.press("Enter")
    expect(newcomer.panel("Output").locator("pre")).to_have_text("hello")
    expect(page.get_by_role("button", name="Show variables")).to_have_count(0)


def test_lines_that_one_has_scrolled_back_to_stay_put_while_more_come(visitor, lab):
    lab.run("scrolled", f"seq 300; {until('scrolled')}; seq 301 600")
    visitor.open(f"/workloads/{lab.name}/scrolled")
    lines = visitor.panel("Output").locator("pre span")
    expect(lines).to_have_count(300)
    lines.nth(100).scroll_into_view_if_needed()
    expect(lines.last).not_to_be_in_viewport()

    (lab.shared / "scrolled").touch()

    expect(lines).to_have_count(600)
    expect(lines.nth(100)).to_be_in_viewport()
