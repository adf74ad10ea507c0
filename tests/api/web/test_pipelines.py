from playwright.sync_api import expect


def fail(tenant, name, **fields):
    attempt = tenant.wait_for(name, "Admitted")["admission"]["attempt"]
    tenant.do(name, "finish", attempt=attempt, outcome="Failed", **fields)


def test_an_array_is_one_row_of_the_list(visitor, tenant):
    tenant.open(2).submit("before", cpu=3)
    tenant.submit("sweep", array={"indexes": "0-119"})
    tenant.submit("after", cpu=3)
    fail(tenant, "sweep-0")
    page = visitor.open(f"/workloads?namespace={tenant.name}")
    names = page.locator("td.name")

    expect(names).to_have_text(["after", "sweep array", "before"])
    expect(page.get_by_role("img", name="1 failed, 2 running, 117 pending")).to_have_text("1 / 120")
    page.get_by_label("State").select_option("Finished")
    expect(names).to_have_text(["sweep array"])
    page.get_by_label("Arrays").select_option("Every element")
    expect(names).to_have_text(["sweep-0"])
    visitor.press("Clear")
    page.get_by_label("Namespace").fill(tenant.name)
    expect(names).to_have_text(["after", "sweep array", "before"])
    page.get_by_role("link", name="sweep").click()

    expect(names).to_have_text([f"sweep-{index}" for index in range(50)])
    visitor.press("Next")
    expect(names.first).to_have_text("sweep-50")
    page.get_by_role("link", name="sweep-50").click()
    expect(visitor.panel("Details")).to_contain_text("sweep, index 50")
    expect(visitor.panel("Timeline")).to_contain_text("Pending")


def test_an_array_runs_its_failed_elements_again_and_is_cancelled(visitor, tenant):
    tenant.open(5).submit("sweep", array={"indexes": "0-3", "maxParallel": 1})
    fail(tenant, "sweep-0", exitCode=3)
    tenant.wait_for("sweep-1", "Admitted")
    page = visitor.open(f"/workloads/{tenant.name}/sweep-2")
    expect(visitor.panel("Why it waits")).to_contain_text("Its array's limit")
    page.locator(".trail").get_by_role("link", name="sweep").click()
    counts = page.locator(".stats strong")

    expect(counts).to_have_text(["2", "1", "0", "0", "1", "0"])
    page.locator(".stats").get_by_role("link", name="Failed").click()
    expect(visitor.panel("Elements").locator("td")).to_have_text(["sweep-0", "Failed", "3", ""])
    visitor.press("Run failed again")
    visitor.press("Run elements")
    expect(counts).to_have_text(["3", "1", "0", "0", "0", "0"])

    visitor.press("Cancel")
    expect(page.get_by_role("dialog")).to_contain_text("4 elements now")
    visitor.press("Cancel array")
    expect(page.locator(".heading .badge")).to_have_text(["Array", "Cancelled"])
    expect(page.locator(".heading button")).to_have_text(["Run cancelled again"])
    assert tenant.names(state="Cancelled") == [f"sweep-{index}" for index in range(4)]


def test_dependencies_lead_to_the_very_workloads_and_arrays_that_they_mean(visitor, tenant):
    tenant.open(5).batch([tenant.workload("gone"), tenant.workload("prepare")])
    tenant.submit("map", array={"indexes": "0-1"})
    tenant.submit("reduce", array={"indexes": "0-1"}, after=[{"name": "map", "elementwise": True}])
    after = [{"name": "gone", "outcome": "Any"}, {"name": "reduce"}, {"name": "prepare"}]
    tenant.submit("summary", after=after, notBefore="2099-01-01T00:00:00Z")
    tenant.http.delete(tenant.path("gone"))
    tenant.submit("gone")
    page = visitor.open(f"/workloads/{tenant.name}/summary")
    listed = visitor.panel("Dependencies")

    expect(listed.locator("td.name")).to_have_text(["reduce array", "prepare", "gone no longer kept"])
    expect(listed.get_by_role("link")).to_have_text(["reduce", "prepare"])
    expect(visitor.panel("Why it waits").locator("strong")).to_have_text(["Waiting for a dependency", "Not before"])
    expect(visitor.panel("Details")).to_contain_text("2099")

    fail(tenant, "prepare")
    expect(page.locator(".notice")).to_have_text("Dependency not met: it needed prepare to succeed, and that failed")
    expect(listed.locator(".badge")).to_have_text(["Not met", "Waiting", "Met"])
    visitor.expected += ["409"]
    visitor.press("Run again")
    visitor.press("Run workload")
    expect(page.get_by_role("dialog")).to_contain_text("run prepare again first")
    visitor.press("Close")

    listed.get_by_role("link", name="reduce").click()
    expect(listed.locator("td")).to_have_text(["map array", "Succeed", "", "Element by element"])


def test_a_workload_shows_its_retries_and_runs_again(visitor, tenant):
    tenant.open().submit("flaky", retries=1, retryBackoffSeconds=0, retryOnExitCodes=[3, 4])
    fail(tenant, "flaky", exitCode=3)
    page = visitor.open(f"/workloads/{tenant.name}/flaky")

    expect(visitor.panel("Details")).to_contain_text("1 of 1 used, on exit code 3 or 4")
    expect(visitor.panel("Events").get_by_role("row").filter(has_text="retry 1 of 1")).to_contain_text("Failed")
    expect(page.locator(".heading button")).to_have_text(["Edit", "Stop", "Cancel"])

    fail(tenant, "flaky", exitCode=3)
    visitor.press("Run again")
    visitor.press("Run workload")
    expect(page.locator(".heading .badge")).to_have_text("Admitted")
    expect(visitor.panel("Details")).to_contain_text("0 of 1 used")
    assert tenant.get("flaky")["admission"]["attempt"] == 3


def test_work_that_is_not_in_line_is_not_the_oldest_pending(visitor, tenant):
    tenant.open().submit("later", notBefore="2099-01-01T00:00:00Z")
    page = visitor.open(f"/queues/{tenant.name}")

    expect(page.locator(".stats strong")).to_have_text(["1", "0", "0", "0", "0", "\N{EN DASH}"])
