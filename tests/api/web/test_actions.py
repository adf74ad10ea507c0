from playwright.sync_api import expect


def test_a_workload_is_found_stopped_resumed_and_cancelled_by_keyboard_alone(visitor, tenant):
    tenant.open().batch([tenant.workload("train"), tenant.workload("other", 2)])
    tenant.wait_for("train", "Admitted")
    page = visitor.open(f"/workloads?namespace={tenant.name}")
    keyboard, status, dialog = page.keyboard, page.locator(".heading .badge"), page.get_by_role("dialog")

    def activate(name, role="button"):
        visitor.tab_to(page.get_by_role(role, name=name, exact=True))
        keyboard.press("Enter")

    expect(page.locator("td.name")).to_have_count(2)
    keyboard.type("/tra")
    expect(page.locator("td.name")).to_have_text(["train"])
    activate("train", "link")

    visitor.tab_to(page.get_by_role("button", name="Stop"))
    for way_out in ("Escape", "Enter"):
        keyboard.press("Enter")
        expect(dialog).to_contain_text("It is running, and must stop within 30 s")
        keyboard.press(way_out)
        expect(page.locator("dialog")).to_have_count(0)
    assert [url for url in visitor.requests if url.endswith("/deactivate")] == []

    keyboard.press("Enter")
    activate("Stop workload")
    expect(status).to_have_text("Inactive")
    assert tenant.get("train")["state"] == "Inactive"

    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    keyboard.press("Enter")
    expect(status).to_have_text("Admitted")

    activate("Cancel")
    activate("Cancel workload")
    expect(status).to_have_text("Cancelled")
    assert tenant.get("train")["outcome"] == "Cancelled"


def test_an_answer_does_not_reach_a_later_workload_of_the_same_name(visitor, tenant):
    tenant.open().submit("train")
    page = visitor.open(f"/workloads/{tenant.name}/train")
    visitor.expected += ["409", "404"]
    visitor.press("Cancel")

    tenant.http.delete(tenant.path("train"))
    tenant.submit("train")
    visitor.press("Cancel workload")

    expect(page.get_by_role("dialog")).to_contain_text("That was refused")
    assert tenant.get("train")["outcome"] is None


def test_queues_are_stopped_drained_and_resumed_and_keep_the_rest_of_their_spec(visitor, tenant):
    tenant.open(2).submit("runs")
    tenant.wait_for("runs", "Admitted")
    page = visitor.open(f"/queues/{tenant.name}")
    status = page.locator(".heading .badge")

    visitor.press(f"Stop {tenant.name}")
    tenant.open(3, queueingStrategy="StrictFIFO")
    edited = tenant.http.get(f"/v1/clusterqueues/{tenant.name}").json()["spec"]
    visitor.press("Stop admitting")
    expect(status).to_have_text("Stopped")
    tenant.submit("waits")
    assert tenant.states() == {"runs": "Admitted", "waits": "Pending"}

    visitor.press(f"Drain {tenant.name}")
    expect(page.get_by_role("dialog")).to_contain_text("1 workload now")
    visitor.press("Stop and drain")
    expect(status).to_have_text("Stopped and drained")
    assert tenant.states() == {"runs": "Pending", "waits": "Pending"}

    visitor.press(f"Resume {tenant.name}")
    expect(status).to_have_text("Admitting")
    assert tenant.states() == {"runs": "Admitted", "waits": "Admitted"}
    assert tenant.http.get(f"/v1/clusterqueues/{tenant.name}").json()["spec"] == edited

    visitor.press(f"Stop {tenant.name}/{tenant.name}")
    visitor.press("Stop admitting")
    expect(visitor.panel("LocalQueues").locator(".badge")).to_have_text("Stopped")
    tenant.submit("late")
    assert tenant.states()["late"] == "Pending"
