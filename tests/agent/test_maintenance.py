from datetime import UTC, datetime

from tests.maintenance.windows import window
from tests.support.agents import is_running, until
from tests.support.node_builders import HOST


def test_a_command_that_ignores_its_signal_is_killed_for_a_window_and_runs_again_afterwards(lab):
    agent = lab.agent().start()
    lab.run("w", f"trap '' TERM; echo $$ >> pids; {until('end')}", gracePeriodSeconds=600)
    (pid,) = lab.wait_for_lines("pids")

    lab.apply([window(2, 3600, lab.name, since=datetime.now(UTC), **{HOST: agent.name})])

    assert lab.wait_for("w", "Pending")["reason"] == "MaintenanceWindow"
    assert not is_running(int(pid))
    (lab.shared / "end").touch()
    lab.http.delete(f"/v1/maintenancewindows/{lab.name}")
    assert [lab.finished("w")[each] for each in ("outcome", "attempts")] == ["Succeeded", 2]
