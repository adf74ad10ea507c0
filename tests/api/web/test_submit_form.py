"""Submitting a command, and an edited copy of one."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.api.web.test_pages import MARKUP
from tests.support.agents import Lab, until
from tests.support.tenant import Tenant

SUBMISSIONS = re.compile(r"/v1/workloads$")


@pytest.fixture(scope="module")
def team(stack, tmp_path_factory):
    lab = Lab(stack, tmp_path_factory.mktemp("agent")).open(executionTime={"maximumSeconds": 7200})
    agent = lab.agent().start()
    yield lab
    lab.close()
    stack.http.delete(f"/v1/nodes/{agent.name}")


@pytest.fixture
def page(visitor, team):
    """A blank form."""
    page = visitor.open("/submit")
    page.get_by_label("LocalQueue").select_option(f"{team.name}/{team.name}")
    page.get_by_label("nvidia.com/gpu per pod").wait_for()
    yield page
    page.evaluate(
        """() => document.querySelectorAll(".submission :is(input, textarea)").forEach((field) => {
            Object.assign(field, { value: field.name === "requests.cpu" ? "1" : "", checked: false });
            field.dispatchEvent(new Event("input", { bubbles: true }));
        })"""
    )


def field(page, label):
    return page.get_by_label(label, exact=True)


def fill(page, fields):
    for label, value in fields.items():
        field(page, label).fill(value)


def title(page):
    return page.get_by_role("heading", level=1)


def test_a_researcher_submits_follows_and_runs_an_edited_copy_by_keyboard(newcomer, team):
    page = newcomer.sign_in_as("submitter", team)
    keyboard, output = page.keyboard, newcomer.panel("Output").locator("pre")

    def use(role, name, key="Enter"):
        newcomer.tab_to(page.get_by_role(role, name=name, exact=True).first)
        keyboard.press(key)

    use("link", "My work")
    expect(page.get_by_text("Nothing yet")).to_be_visible()
    use("link", "Submit a command")
    use("textbox", "Command", "End")
    keyboard.type(f"""printf '[%s]' "a b" '$HOME; id' "" {shlex.quote(MARKUP)}""")
    keyboard.press("Control+Enter")
    expect(title(page)).to_have_text(re.compile(r"printf-\w{5}"))
    expect(output).to_have_text(f"[a b][$HOME; id][][{MARKUP}]")

    use("link", "Edit a copy")
    use("textbox", "Command", "Control+a")
    keyboard.type(f"echo $GREETING | tr a-z A-Z; {until('copy')}; echo done")
    use("checkbox", "Run in a shell", "Space")
    for label, text in {"Folder": str(team.shared), "Variables": "GREETING='hello there'", "Name": "copy"}.items():
        use("textbox", label, "End")
        keyboard.type(text)
    keyboard.press("Enter")
    expect(output).to_have_text("HELLO THERE")
    (team.shared / "copy").touch()
    expect(page.locator(".heading .badge")).to_have_text("Succeeded")
    with page.expect_download() as saved:
        use("button", "Download")
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("copy.1.0.log", "HELLO THERE\ndone\n")
    assert team.get("copy")["owner"] == f"{team.name}-submitter"


def test_words_are_split_as_a_shell_would_and_what_needs_one_is_refused(page, visitor):
    command, words = field(page, "Command"), page.get_by_role("group", name="As it will run").locator("li")
    for text in (
        """  run --tag='a b'  "c 'd'"e\\ f\n""",
        r"""run "a\"b\\c\d" 'e\f' \$g "h$" i#j k~ --l=~ https://m/?n=1""",
        f"run {shlex.quote(MARKUP)} 'two\nlines'",
    ):
        command.fill(text)
        assert words.all_text_contents() == shlex.split(text)
    command.fill('run \\\n  "\\$a" $(QUEUEING_INDEX) "" b\u00a0c')
    assert words.all_text_contents() == ["run", "$a", "$(QUEUEING_INDEX)", "empty", r"b\u{a0}c"]
    assert page.locator("main img, main b").count() == 0

    refused = {
        f"run {each}": "Only a shell" for each in ("a|b", ">out", "a && b", '"$A"', "`a`", "*.txt", "~/a", "# a")
    }
    refused |= {"a\nb": "A new line", "run 'a": "not closed", "run \\": "Nothing follows", "A=1 run": "Variables"}
    for text, complaint in refused.items():
        command.fill(text)
        assert complaint in page.locator(".fault").text_content(), text
    command.fill("run > out")
    visitor.press("Submit")
    expect(command).to_be_focused()
    assert not list(filter(SUBMISSIONS.search, visitor.requests))

    field(page, "Run in a shell").check()
    expect(words).to_have_text(["sh", "-c", "run > out"])
    expect(page.locator(".fault")).to_have_count(0)


def test_a_refusal_is_shown_at_its_field_and_what_was_typed_stays(page, visitor, team):
    visitor.expected += ["409", "422"]
    team.submit("taken")
    typed = {"Command": "true", "Variables": "A=1"}
    fill(page, typed)

    for label, wrong, complaint in (
        ("memory per pod", "4096", "'4096' is counted in bytes"),
        ("Time limit", "90", "Give it a unit"),
        ("Time limit", "2h1s", "ClusterQueue .* allows at most 7200, not 7201"),
        ("Folder", "here", "must be an absolute path"),
        ("Labels", "two words", "Word 1 is not NAME=value"),
        ("Name", "taken", ".*already exists"),
        ("Name", MARKUP, ".*<img"),
        ("Pods", "1.5", "Give a whole number"),
        ("Array", "9-1", ""),
        ("After", "taken, nothing", "nothing"),
        ("After the same index of", "taken", "is only for an array"),
    ):
        field(page, label).fill(wrong)
        visitor.press("Submit")
        expect(field(page, label)).to_have_accessible_description(re.compile(f"^{label}: {complaint}"))
        expect(field(page, label)).to_be_focused()
        expect(field(page, label)).to_have_value(wrong)
        field(page, label).fill("")

    page.get_by_role("link", name="Workloads").click()
    expect(title(page)).to_have_text("Workloads")
    page.go_back()
    for label, value in typed.items():
        expect(field(page, label)).to_have_value(value)
    visitor.press("Try")
    expect(page.locator(".outcome")).to_contain_text("Would be admitted")
    assert team.names(nameContains="true") == []
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_double_click_submits_once(page, visitor, team):
    field(page, "Command").fill("python3 twice.py")

    page.get_by_role("button", name="Submit").dblclick()

    expect(title(page)).to_have_text(re.compile(r"twice-\w{5}"))
    assert team.names(nameContains="twice") == [title(page).text_content()]


@pytest.mark.parametrize("array", ["", "0-1"])
def test_a_retry_after_a_lost_answer_submits_once_even_if_it_was_edited(page, visitor, team, array):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    visitor.expected += ["ERR_FAILED", "409"]
    script = f"lost{len(array)}"
    fill(page, {"Command": f"sh {script}.sh", "Array": array})
    page.route(SUBMISSIONS, lose_the_answer, times=1)
    visitor.press("Submit")
    expect(page.locator(".outcome")).to_contain_text("may have been submitted")

    field(page, "Command").fill("sh other.sh")
    visitor.press("Submit")
    expect(field(page, "Name")).to_have_accessible_description(re.compile(f"{script}-.* already exists"))
    field(page, "Command").fill(f"sh {script}.sh")
    visitor.press("Submit")

    expect(title(page)).to_have_text(re.compile(rf"{script}-\w{{5}}"))
    assert team.names(nameContains=script, foldArrays=True) == [title(page).text_content()]
    assert team.names(nameContains="other") == []


def test_an_unedited_copy_asks_for_the_same_and_needs_a_name_of_its_own(visitor, stack):
    team = Tenant(stack.http).open(0)
    team.submit("prepare")
    team.submit("map", array={"indexes": "0-9"})
    submitted = {
        "command": ["run", "it's", "", "$(A)", "two\nlines"],
        "env": {"A": "b 'c'\nd", "EMPTY": ""},
        "expandEnv": True,
        "workingDir": "/data",
        "count": 2,
        "priority": -3,
        "labels": {"project": "vision"},
        "nodeSelector": {"zone": "a"},
        "gracePeriodSeconds": 5,
        "maximumExecutionTimeSeconds": 90_061,
        "array": {"indexes": "0-8:2", "maxParallel": 3},
        "after": [{"name": "prepare", "outcome": "Any"}, {"name": "map", "elementwise": True}],
        "retries": 2,
        "retryOnExitCodes": [3],
    }
    team.submit("sweep", **submitted)
    page = visitor.open(f"/arrays/{team.name}/sweep")

    page.get_by_role("link", name="Edit a copy").click()
    expect(page.locator(".aside")).to_contain_text("nodeSelector, expandEnv, gracePeriodSeconds, retryOnExitCodes")
    expect(field(page, "Time limit")).to_have_value("1d1h1m1s")
    field(page, "Name").fill("sweep")
    visitor.press("Submit")
    expect(field(page, "Name")).to_have_accessible_description(re.compile("sweep was submitted before"))
    field(page, "Name").fill("again")
    visitor.press("Submit")

    expect(title(page)).to_have_text("again")
    original, copy = (team.http.get(f"/v1/namespaces/{team.name}/arrays/{each}").json() for each in ("sweep", "again"))
    assert {key for key in original | copy if original.get(key) != copy.get(key)} == {"name", "uid", "createdAt"}

    visitor.open(f"/submit?namespace={team.name}&workload=sweep-4")
    expect(field(page, "Array")).to_have_value("4")
    expect(field(page, "Labels")).to_have_value("project=vision")
