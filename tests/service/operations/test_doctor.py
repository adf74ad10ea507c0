import json
import re
import socket

import psycopg
import pytest

from queueing.local.folder import Addresses, DataFolder
from queueing.local.ports import free_port
from queueing.service.operations import health
from queueing.service.operations.doctor import postgres
from queueing.store.locks import CONFIGURATION_GATE
from queueing.store.operations import diagnostics
from tests.support.commands import ROOT
from tests.support.queues import whole_queue
from tests.support.service import InProcess


def test_a_sound_service_passes_every_check_that_the_docs_list(stack, doctor, tmp_path):
    folder = DataFolder(tmp_path)
    with folder.locked():
        folder.publish(Addresses(stack.url, stack.token, None, stack.database_url, stack.redis_url))
        table = doctor("--data-dir", tmp_path, output="table", database_url="postgresql://named-less-plainly")
    report = doctor(database_url=stack.database_url, redis_url=stack.redis_url, url=stack.url, token=stack.token)

    assert (report.code, json.loads(report.output)["healthy"]) == (0, True), report.output
    assert report.checks("ok") >= {"postgres", "notifications", "workers", "invariants", "redis", "tasks", "api"}
    assert "warning: fsync is off" in report.of("settings")
    assert table.code == 0 and re.search(r"^ok +workers +2 alive: 2 for admission, 2 for hooks", table.output, re.M)
    secrets = stack.token, *(re.search(r":(\w+)@", url)[1] for url in (stack.database_url, stack.redis_url))
    assert [each for each in secrets if each in report.output + table.output] == []
    section = (ROOT / "docs/reference/doctor.md").read_text()
    assert re.findall(r"^\| `([a-z]+)` \|", section, re.M) == list(
        dict.fromkeys(each["check"] for each in json.loads(report.output)["findings"])
    )


def test_many_faults_at_once_are_each_named_with_a_remedy(database_url, doctor, redis, stack, monkeypatch):
    service = InProcess(database_url)
    service.apply([*whole_queue("team", {"spot": 1}), *whole_queue("broken", {"rare": 1})])
    service.submit("a", leaseSeconds=60)
    service.settle()
    service.submit("b")
    health.sign(service, "deaf@here", ["admission"], "0.1.0")
    health.sign(service, "old@here", ["admission"], "0.0.9")
    service.database.close()
    service.sql(
        f"""
        INSERT INTO workers VALUES ('frozen@here', '{{hooks}}', '0.1.0', now(), now() - interval '5 minutes');
        UPDATE wakeups SET created_at = now() - interval '10 minutes';
        UPDATE leases SET expires_at = now() - interval '3 hours';
        UPDATE domains SET failures = 3, error = 'KeyError: ' || chr(27) || '[2J' WHERE name = 'queue/broken';
        UPDATE cluster_queues SET usage = '{{}}';
        UPDATE feed SET head = 1000000000, trimmed = 1000000000;
        INSERT INTO hook_calls (reservation, check_name, body, error) VALUES (1, 'machine', '{{}}', 'answered 500');
        ALTER DATABASE {database_url.rpartition("/")[2]} SET synchronous_commit = off
        """
    )
    for module, name in (postgres, "OLD_SECONDS"), (postgres, "HELD_SECONDS"):
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(postgres, "NOTIFY_SECONDS", 0.01)
    monkeypatch.setattr("queueing.service.operations.doctor.redis.TASK_SECONDS", 0.01)

    with psycopg.connect(database_url, application_name="notebook") as other:
        other.execute(f"SELECT pg_advisory_xact_lock({CONFIGURATION_GATE}), 'a private statement'")
        session = f"pid {other.info.backend_pid} (user queueing, application notebook)"
        report = doctor(
            database_url=database_url,
            database_listen_url=stack.database_url,
            redis_url=redis.url(9),
            url=stack.url,
            token=stack.token,
        )

    assert report.code == 1
    for check, expected in [
        ("notifications", "warning: NOTIFY does not reach LISTEN"),
        ("settings", "warning: synchronous_commit is off"),
        ("transactions", session),
        ("locks", f"failed: The configuration gate is held by {session}"),
        ("workers", "No live worker serves the queue hooks"),
        ("workers", "frozen@here for 5 min"),
        ("workers", "different releases: 0.0.9, 0.1.0"),
        ("wakeups", "failed: Domains are waiting for a pass: queue/team for 10 min"),
        ("timers", "failed: Overdue: the end of a lease by 3 h"),
        ("webhooks", "check machine answered 500"),
        ("domains", "failed: Domain queue/broken admits nothing"),
        ("invariants", "ClusterQueue team, spot/cpu: counted 0, held 1000"),
        ("invariants", "AdmissionCheck machine"),
        ("tasks", "No worker took a task from the queue admission"),
        ("api", "failed: The API uses another database"),
    ]:
        assert expected in report.of(check)
    assert all(each["remedy"] for each in json.loads(report.output)["findings"] if each["status"] in "warning failed")
    assert "a private statement" not in report.output
    assert "KeyError: \\x1b[2J" in doctor(database_url=database_url, output="table").output


def test_a_lease_that_stands_still_in_an_outage_is_not_overdue(service, doctor):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a", leaseSeconds=60)
    service.settle()
    service.sql("UPDATE leases SET expires_at = now() - interval '1 hour'")

    for last_note, expected in (("now() - interval '2 hours'", "ok: "), ("now() + interval '1 hour'", "failed: ")):
        service.sql(f"UPDATE contact SET reachable_at = {last_note}")
        assert doctor(database_url=service.database.url).of("timers").startswith(expected)


def test_a_locked_table_fails_only_the_checks_that_read_it(service, doctor, monkeypatch):
    monkeypatch.setattr(diagnostics, "LOCK_SECONDS", 0.01)
    health.sign(service, "worker@here", ["admission", "hooks"], "0.1.0")

    with psycopg.connect(service.database.url) as other:
        other.execute("LOCK TABLE leases")
        report = doctor(database_url=service.database.url)

    assert report.checks("failed") == {"timers", "invariants"}
    assert "stayed locked" in report.of("timers")


def test_another_schema_is_named_and_its_rows_are_not_judged(empty_database_url, doctor):
    assert "no schema. Run `queueing migrate`" in doctor(database_url=empty_database_url).of("schema")

    with psycopg.connect(empty_database_url) as connection:
        connection.execute("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
    report = doctor(database_url=empty_database_url)

    assert "has schema 9999" in report.of("schema") and "Upgrade queueing" in report.of("schema")
    assert (report.code, report.checks("failed")) == (1, {"schema"})
    assert "invariants" in report.checks("skipped")


@pytest.mark.parametrize("password", ["hunter2", "hunter2/hunter3", "hunter2%zz"])
def test_servers_that_are_away_are_all_reported_and_no_password_is(doctor, password):
    place = f"user:{password}@127.0.0.1:{free_port()}"

    report = doctor(database_url=f"postgresql://{place}/db", redis_url=f"redis://{place}/0", url=f"http://{place}")

    assert (report.code, report.checks("failed")) == (3, {"postgres", "redis", "api"})
    assert "hunter" not in report.output


def test_wrong_passwords_and_a_wrong_token_are_named(stack, doctor):
    database_url, redis_url = (re.sub(r":\w+@", ":hunter2@", url) for url in (stack.database_url, stack.redis_url))

    report = doctor(database_url=database_url, redis_url=redis_url)
    refused = doctor(database_url=stack.database_url, url=stack.url, token="hunter2")

    assert "password authentication failed" in report.of("postgres")
    assert "password" in report.of("redis")
    assert "warning: The API refuses the token" in refused.of("api")
    assert "hunter2" not in report.output + refused.output


def test_a_server_that_never_answers_does_not_hold_up_the_rest(doctor, redis):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/db"
        report = doctor("--timeout", 1, database_url=url, redis_url=redis.url(9))

    assert "No answer within 1 s" in report.of("postgres")
    assert (report.code, report.checks("ok")) == (3, {"redis"})


def test_without_servers_to_check_it_says_how_to_name_them(doctor):
    report = doctor()

    assert report.code == 1
    assert "Set QUEUEING_DATABASE_URL" in report.output
