import re

import pytest
from playwright.sync_api import expect

from queueing.local.folder import Addresses
from tests.support.queues import local_queue
from tests.support.tenant import Tenant


def heading(page):
    return page.get_by_role("heading", level=1)


def test_the_link_signs_in_every_tab_until_one_signs_out(newcomer, stack):
    page = newcomer.page
    page.goto(Addresses(stack.url, stack.token, None, "", "").sign_in_link)

    expect(heading(page)).to_have_text("Overview")
    assert page.url == f"{stack.url}/#/"
    assert stack.token not in str(page.context.storage_state())

    other = page.context.new_page()
    other.goto(f"{stack.url}/#/workloads")
    expect(heading(other)).to_have_text("Workloads")

    newcomer.press("Sign out")
    expect(heading(other)).to_have_text("Sign in")
    page.reload()
    expect(heading(page)).to_have_text("Sign in")


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_tab_that_was_on_another_site_is_signed_out_too(newcomer, stack, is_cached):
    page, away = newcomer.page, newcomer.page.context.new_page()
    link = Addresses(stack.url, stack.token, None, "", "").sign_in_link
    for tab in (page, away):
        tab.goto(link)
        expect(heading(tab)).to_have_text("Overview")
    # A page that holds a lock is not put in the back-forward cache.
    away.evaluate(
        "window.wasKept = true" if is_cached else "void navigator.locks.request('a', () => new Promise(Date))"
    )
    away.goto("about:blank")

    newcomer.press("Sign out")
    expect(heading(page)).to_have_text("Sign in")
    away.go_back(wait_until="commit")

    expect(heading(away)).to_have_text("Sign in")
    assert away.evaluate("[Boolean(window.wasKept), sessionStorage.getItem('queueing.token')]") == [is_cached, None]
    page.goto(link)
    expect(heading(page)).to_have_text("Overview")


def test_tokens_that_may_read_nothing_are_told_so_and_a_checker_gets_the_workloads(newcomer, stack, tenant):
    tenant.open(checks=[tenant.check]).submit("train", labels={"a": "b"})
    tenant.wait_for("train", "QuotaReserved")
    newcomer.expected.append("403")
    for role, fields in {"agent": {}, "bridge": {"flavors": [tenant.spot]}}.items():
        page = newcomer.sign_in_as(role, tenant, **fields)
        expect(page.get_by_role("alert").last).to_contain_text(f"{role}'s token")
        expect(page.get_by_label("Token")).to_be_focused()

    refusals = len(newcomer.errors)
    page = newcomer.sign_in_as("checker", tenant)
    expect(heading(page)).to_have_text("Workloads")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Workloads", "API"])
    page.get_by_role("link", name="train").click()
    expect(newcomer.panel("Variants")).to_contain_text(f"{tenant.check} Pending")
    addresses = page.locator("main a").evaluate_all("links => links.map(link => link.hash)")
    assert {re.split("[/?]", each)[1] for each in addresses} == {"workloads"}

    page.goto(f"{stack.url}/#/queues/{tenant.name}")
    expect(page.get_by_text("A checker's token shows only workloads")).to_be_visible()
    page.get_by_role("link", name="Go to the workloads").click()
    expect(heading(page)).to_have_text("Workloads")
    assert newcomer.errors[refusals:] == []


def test_a_wrong_token_is_refused_and_the_right_one_leads_to_the_page_asked_for(newcomer, stack):
    page = newcomer.page
    newcomer.expected.append("401")
    page.goto(f"{stack.url}/#/workloads?state=Pending")

    for wrong in ("wrong", "not-latin-\N{SNOWMAN}"):
        page.get_by_label("Token").fill(wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is not valid.")).to_be_visible()
        expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.insert_text(f" {stack.token} ")
    page.keyboard.press("Enter")

    expect(page.get_by_label("State")).to_have_value("Pending")


def test_try_it_out_works_in_the_api_reference(newcomer, stack, tenant):
    tenant.open()
    page = newcomer.page
    page.goto(f"{stack.url}/docs#/Overview/read_overview")

    page.locator(".auth-wrapper .authorize").click()
    page.locator(".modal-ux input").fill(stack.token)
    page.locator(".modal-ux button[type=submit]").click()
    page.locator(".modal-ux .btn-done").click()
    page.locator(".try-out__btn").click()
    page.locator("button.execute").click()

    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")
    expect(page.locator(".live-responses-table")).to_contain_text(tenant.name)


@pytest.mark.parametrize("path", ["/", "/static/index.html", "/static/main.js", "/docs"])
def test_the_files_need_no_token_and_forbid_other_hosts_and_framing(stack, path):
    response = stack.http.get(path, headers={"Authorization": ""})

    assert response.status_code == 200
    policy = dict(each.split(" ", 1) for each in response.headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["connect-src"] == "'self'"
    assert "unsafe" not in policy["script-src"]


@pytest.mark.parametrize(
    "path", ["/static/..%2Fapp.py", "/docs/..%2Fcore.py", "/static/%00", "/static/parts", "/static/"]
)
def test_nothing_but_the_files_is_served(stack, path):
    assert stack.http.get(path).status_code == 404


def test_a_tenant_sees_its_own_work_and_is_offered_only_what_its_role_may_do(newcomer, stack, tenant):
    neighbour = Tenant(stack.http)
    tenant.open().submit("ours")
    tenant.apply([local_queue("shared", tenant.name, neighbour.name)])
    neighbour.submit("theirs", queue="shared", priority=5)
    tenant.submit("waits")
    page = newcomer.page

    def open_as(role, address):
        body = {"name": f"{tenant.name}-{role}", "role": role, "namespaces": [tenant.name]}
        page.goto(f"{stack.url}/#token={stack.http.post('/v1/tokens', json=body).json()['token']}")
        expect(page.get_by_text(f"{tenant.name}-{role} ({role})")).to_be_visible()
        page.goto(f"{stack.url}/#{address}")

    open_as("submitter", f"/queues/{tenant.name}")
    expect(newcomer.panel("Line").locator("td.name")).to_contain_text(["waits"])
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    expect(page.get_by_role("button", name="Try a workload")).to_be_visible()
    assert not any(hidden in page.content() for hidden in (neighbour.name, "theirs"))
    page.get_by_role("link", name="waits").click()
    expect(newcomer.panel("Why it waits")).to_be_visible()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    assert not any(hidden in page.content() for hidden in (neighbour.name, "theirs"))

    open_as("viewer", f"/workloads/{tenant.name}/waits")
    expect(heading(page)).to_have_text("waits")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    page.goto(f"{stack.url}/#/queues/{tenant.name}")
    expect(newcomer.panel("Line")).to_be_visible()
    expect(page.get_by_role("button", name="Try a workload")).to_have_count(0)
