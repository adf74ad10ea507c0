from playwright.sync_api import expect

from tests.support.queues import local_queue


def test_a_workload_is_edited_while_it_waits_and_while_it_runs(visitor, tenant):
    tenant.open(2, executionTime={"maximumSeconds": 7200}).apply([local_queue("other", tenant.name, tenant.name)])
    tenant.submit("train", cpu=2, count=4, maximumExecutionTimeSeconds=100)
    page = visitor.open(f"/workloads/{tenant.name}/train")
    dialog = page.get_by_role("dialog")
    visitor.expected += ["422"]

    visitor.press("Edit")
    dialog.get_by_label("LocalQueue").select_option("other")
    dialog.get_by_label("Pods").fill("2")
    dialog.get_by_label("cpu per pod").fill("500m")
    visitor.press("Save")
    expect(page.locator(".heading .badge")).to_have_text(["Admitted"])
    edited = tenant.get("train")
    assert (edited["queue"], edited["count"], edited["requests"]) == ("other", 2, {"cpu": "500m"})
    assert edited["maximumExecutionTimeSeconds"] == 100

    visitor.press("Edit")
    expect(dialog.locator("label")).to_have_text(["Priority", "Time limit in minutes"])
    dialog.get_by_label("Time limit").fill("121")
    visitor.press("Save")
    expect(dialog).to_contain_text("allows at most 7200")
    dialog.get_by_label("Time limit").fill("120")
    visitor.press("Save")
    expect(page.locator("dialog")).to_have_count(0)
    assert tenant.get("train")["maximumExecutionTimeSeconds"] == 7200
