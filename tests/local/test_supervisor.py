import os
import subprocess

import psutil
import psycopg

from queueing.local.child import Program
from queueing.local.supervisor import Supervisor
from tests.support.servers import new_postgres, running
from tests.support.waiting import wait_until


def test_restarts_slow_down_while_a_child_keeps_dying_and_speed_up_once_it_has_lasted(tmp_path):
    child = Program("api", tmp_path, ["sh", "-c", "exit 3"], os.environ, lambda: True)
    reports = []
    supervisor = Supervisor([child], reports.append, now=0)
    child.launch()

    def restarted_at(now):
        wait_until(lambda: not child.is_running)
        earlier = child.pid
        supervisor.poll(now)
        return child.pid != earlier

    assert [now for now in (0, 0.25, 0.5, 0.75, 1, 1.75, 2, 3, 4, 5, 100) if restarted_at(now)] == [0, 0.75, 2, 5, 100]
    assert [report.partition(". See")[0] for report in reports] == [
        f"api exited with status 3; restarting it {when}" for when in ("now", "in 0.5 s", "in 1 s", "in 2 s", "now")
    ]


def test_a_child_that_cannot_be_launched_does_not_end_the_supervisor(tmp_path):
    reports = []
    child = Program("api", tmp_path, [str(tmp_path / "missing")], os.environ, lambda: True)
    Supervisor([child], reports.append, now=0).poll(0)
    assert reports[-1].startswith("Cannot look after api: [Errno 2]")


def test_a_backend_that_outlives_the_postmaster_is_killed_and_a_stranger_with_the_pid_file_open_is_not(tmp_path):
    with running(new_postgres(tmp_path)) as server, psycopg.connect(server.url(), autocommit=True) as connection:
        backend = psutil.Process(connection.info.backend_pid)
        with server.pid_file.open() as file:
            stranger = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[file.fileno()])
        with stranger:
            backend.suspend()
            psutil.Process(server.pid).kill()
            wait_until(lambda: not server.is_running)

            Supervisor([server], print, now=0).poll(0)

            server.wait_ready()
        assert stranger.returncode == 0
