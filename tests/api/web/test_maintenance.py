from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.maintenance.windows import window


def test_a_window_shows_on_the_overview_and_in_what_it_keeps_waiting(visitor, tenant):
    tenant.open(2).submit("running")
    tenant.settle()
    tenant.apply([window(3600, 7200, tenant.name, since=datetime.now(UTC), flavors=[tenant.spot])])
    tenant.submit("waiting")

    visitor.open("/")
    cells = visitor.panel("Maintenance").get_by_role("row").filter(has_text=tenant.name).locator("td")
    expect(cells).to_contain_text([tenant.name, "Scheduled", tenant.spot, ", in "])
    expect(cells.last).to_have_text("1")
    page = visitor.open(f"/workloads/{tenant.name}/waiting")
    expect(page.get_by_text(f"MaintenanceWindow {tenant.name} closes flavor").first).to_be_visible()
    tenant.http.delete(f"/v1/maintenancewindows/{tenant.name}")
