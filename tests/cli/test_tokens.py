import json
import os
from unittest.mock import patch

import pytest

from tests.support.waiting import wait_until


def using(token, **environment):
    return patch.dict(os.environ, QUEUEING_TOKEN=token, **environment)


def test_a_team_gets_a_token_works_in_its_namespace_and_loses_it_again(run, team, name):
    (secret,) = run("token", "create", name, "--role", "submitter", "-n", name, "--expires-in", "90d").lines

    listed = run("token", "list")
    assert [name, "submitter", name] in [row[:3] for row in listed.cells]
    assert secret not in listed.stdout + run("token", "list", "-o", "json").stdout
    with using(secret, QUEUEING_NAMESPACE=name):
        assert run("whoami").cells[:3] == [["Name:", name], ["Role:", "submitter"], ["Namespaces:", name]]
        assert run("submit", "--queue", "team", "--name", "mine", "--request", "cpu=1").returncode == 0
        assert run("wait", "mine", "--timeout", "1m").returncode == 0
        assert [row[1:4] for row in run("events", "mine").cells[1:]] == [
            ["Submitted", "-", name],
            ["Admitted", "-", "-"],
        ]
        for refused in (("get", "workloads", "-n", "other"), ("stop", "clusterqueue", name), ("token", "list")):
            ran = run(*refused)
            assert (ran.returncode, ran.stdout) == (1, ""), refused
            assert ran.stderr.startswith("error: ")

    assert run("token", "revoke", name).lines == [f"token/{name} revoked"]
    with using(secret):
        wait_until(lambda: run("whoami").returncode == 1, message="the token to be refused")


def test_a_name_is_given_once_and_one_unknown_name_does_not_save_the_others(run, name):
    created = json.loads(run("token", "create", name, "--role", "viewer", "-n", "a,b", "-n", "c", "-o", "json").stdout)
    assert (created["namespaces"], created["expiresAt"]) == (["a", "b", "c"], None)
    again = run("token", "create", name, "--role", "viewer")
    assert (again.returncode, again.stdout) == (1, "")

    revoked = run("token", "revoke", f"{name}-unknown", name)

    assert (revoked.returncode, revoked.stdout) == (1, f"token/{name} revoked\n")
    assert f"{name}-unknown" in revoked.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--role", "submitter"], "--namespace"),
        (["--role", "boss"], "--role"),
        (["--role", "viewer", "--expires-in", "soon"], "--expires-in"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(offline, arguments, cause):
    ran = offline("token", "create", "ci", *arguments)

    assert ran.returncode == 2
    assert cause in ran.stderr


def test_an_empty_namespace_never_gives_a_token_for_all(run, name):
    ran = run("token", "create", name, "--role", "viewer", "-n", "")

    assert (ran.returncode, ran.stdout) == (1, "")


def test_an_empty_token_is_never_replaced_by_the_admins(offline):
    with using(""):
        ran = offline("whoami")

    assert (ran.returncode, "set but empty" in ran.stderr) == (1, True)


def test_a_checker_can_describe_a_workload_that_waits(run, submit, name):
    submit("waits", cpu=99)
    (secret,) = run("token", "create", name, "--role", "checker").lines

    with using(secret):
        assert "History:" in run("describe", "waits", "-n", name).lines


def test_a_file_that_meets_a_full_queue_is_told_to_come_again_and_no_more(run, name, queues):
    run("apply", "-f", "-", input=queues.replace("{clusterQueue:", "{maxPendingWorkloads: 1, clusterQueue:"))
    lines = "".join(json.dumps({"queue": "team", "requests": {"cpu": 10 + n}}) + "\n" for n in range(3))

    for _ in range(2):
        ran = run("submit", "-f", "-", "-n", name, input=lines)

        assert (ran.returncode, ran.stderr.count("is full")) == (1, 1)
        assert "run the same command again" in ran.stderr
        assert "idempotency" not in ran.stderr
