"""A token is revoked while work runs under it."""

from contextlib import closing

from queueing.client import Client, Unauthenticated, Unavailable
from queueing.client import lease as leases
from tests.client.teams import Team
from tests.client.test_lease import answer
from tests.execution.runners import Runners


def test_a_runner_warns_long_before_it_must_stop_its_command(stack, tmp_path):
    with Client(stack.url, stack.token) as admin, closing(Runners(team := Team(admin).open(), tmp_path)) as runners:
        made = stack.http.post("/v1/tokens", json={"name": team.name, "role": "submitter", "namespaces": [team.name]})
        runners.environment["QUEUEING_TOKEN"] = made.json()["token"]
        run = runners.start("job", "--lease 1h").started()

        admin.revoke_token(team.name)

        run.says("warning: The lease cannot be renewed, so the command will be stopped within 3")
        assert run.complete() == 0
        assert run.errors.read_text().count("cannot be renewed") == 1


def test_the_reason_to_stop_names_the_refusal_unless_a_heartbeat_has_got_through_since(monkeypatch):
    refused, recovered = (leases.Lease(answer(), sent=1000, runner="me") for _ in range(2))
    for lease in (refused, recovered):
        lease.note_failure(Unauthenticated("The token ci was revoked"))
        lease.note_failure(Unavailable("Postgres is not reachable"))
    recovered.renew(answer(), sent=1000)
    monkeypatch.setattr(leases, "now", lambda: 1060)

    assert refused.must_stop() and "(The token ci was revoked)" in refused.message
    assert recovered.must_stop() and "revoked" not in recovered.message
