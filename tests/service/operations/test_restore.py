"""The backup and the restore of docs/how-to/back-up.md, onto a server that has none of the roles."""

import os
import subprocess
from contextlib import closing
from functools import partial
from unittest.mock import patch

from queueing.cli.main import exit_code_of
from queueing.local.stack import login_url
from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.service.workloads import events
from queueing.store.operations.migrate import DASHBOARD_ROLE, migrate
from tests.end_to_end.docs.pages import blocks_of
from tests.support import quota_builders as build
from tests.support.queues import whole_queue
from tests.support.servers import new_postgres, running
from tests.support.service import InProcess, finish
from tests.support.stack import Stack

W = "/v1/namespaces/default/workloads"


def follow(first_word, postgres, folder, **variables):
    """Runs the lines of a block of the page that call Postgres's own programs."""
    (block,) = [each for each in blocks_of("docs/how-to/back-up.md") if each.text.startswith(first_word)]
    script = "\n".join(line for line in block.text.splitlines() if not line.startswith("queueing "))
    environment = os.environ | variables | {"PATH": f"{postgres.programs}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=180
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_backup_restores_on_a_new_server_and_nothing_of_the_lost_history_is_handed_out_again(
    service, postgres, doctor, tmp_path
):
    migrate(service.database.url, "only-for-tests")
    service.apply([*whole_queue("team", {"spot": 2}), build.webhook("machine")])
    service.apply(build.queue("hooked", {"cloud": 9}, checks={"machine": None}))
    service.submit("survivor", "ended", "waiting", leaseSeconds=3600)
    service.settle()
    service.change("survivor", partial(runner_reports.heartbeat, fence=Fence(attempt=1, runner="first")))
    told = service.events()
    service.sql("UPDATE leases SET expires_at = now()")  # As it will look, hours later.
    follow("pg_dump", postgres, tmp_path, QUEUEING_DATABASE_URL=service.database.url)

    service.change("ended", finish)
    service.submit("forgotten", queue="hooked")
    service.settle()
    lost = {"attempt": 1, "reservation": service.get("waiting")["variants"][0]["reservation"]}
    lost_cursor = events.catch_up(service, None, 0)[0].head
    ((lost_number, lost_call),) = service.sql("SELECT (SELECT last_value FROM numbers), max(id) FROM hook_calls")

    with running(new_postgres(tmp_path)) as new:
        url = login_url(new.url("restored"), "queueing_owner", "PASSWORD")
        follow("psql", new, tmp_path, ADMIN_URL=new.url(), QUEUEING_DATABASE_URL=url)
        with patch.dict(os.environ, QUEUEING_DATABASE_URL=url, QUEUEING_DASHBOARD_PASSWORD="new-password"):
            assert exit_code_of(["migrate", "--restored"]) == 0

        with closing(Stack(tmp_path, url)) as stack:
            stack.start()
            http = stack.http
            report = doctor(database_url=url, redis_url=stack.redis_url, url=stack.url, token=stack.token)
            assert (report.code, report.checks("skipped")) == (0, set()), report.output
            dashboard = InProcess(login_url(url, DASHBOARD_ROLE, "new-password"))
            assert dashboard.sql("SELECT count(*) FROM workloads") == [(3,)]
            kept = http.get("/v1/events").json()
            assert [each | {"cursor": None} for each in kept["items"]] == [each | {"cursor": None} for each in told]
            assert http.post(f"{W}/survivor/heartbeat", json={"attempt": 1, "runner": "first"}).status_code == 200

            http.post(f"{W}/ended/finish", json={"attempt": 1}).raise_for_status()
            again = http.get(f"{W}/waiting", params={"waitFor": "Admitted", "timeout": 30}).json()

            assert again["admission"]["attempt"] == lost["attempt"]
            assert again["variants"][0]["reservation"] > lost_number
            assert http.post(f"{W}/waiting/heartbeat", json=lost).status_code == 409
            for cursor in (len(told), lost_cursor):
                assert http.get("/v1/events", params={"after": cursor}).status_code == 410
            news = http.get("/v1/events", params={"after": kept["cursor"]}).json()["items"]
            assert [each["type"] for each in news] == ["Finished", "Admitted"]
            assert InProcess(url).sql("SELECT nextval(pg_get_serial_sequence('hook_calls', 'id'))")[0][0] > lost_call
            assert stack.new_damage() == []


def test_a_database_that_is_empty_or_in_use_is_not_taken_for_a_restored_one(service, empty_database_url, capsys):
    service.apply(whole_queue("team", {"spot": 1}))

    for url, cause in ((empty_database_url, "Nothing of queueing's"), (service.database.url, "service is connected")):
        with patch.dict(os.environ, QUEUEING_DATABASE_URL=url):
            assert exit_code_of(["migrate", "--restored"]) == 1
        assert cause in capsys.readouterr().err

    assert service.sql("SELECT head FROM feed") == [(0,)]
