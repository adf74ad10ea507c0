"""What is sent again when the way to the service is unreliable, and what is not."""

import asyncio
import json

import pytest

from queueing.client import AsyncClient, QueueingError, Unavailable, Unreachable, connection


def test_an_unnamed_submission_whose_answer_is_lost_is_made_once(team, relay):
    team.open()
    relay.mishaps += ["lost answer", 502]
    submitted = relay.client.submit(team.workload())
    relay.mishaps += ["lost answer"]
    (batched,) = relay.client.submit_many([team.workload()])
    assert len(relay.seen) == 5
    assert [each.name for each in team.all()] == [submitted.name, batched.name]


def test_the_async_client_retries_alike(team, relay):
    async def submit():
        async with AsyncClient(relay.client.url, relay.client.token) as client:
            return await client.submit(team.workload())

    team.open()
    relay.mishaps += ["lost answer", 503]
    assert [asyncio.run(submit()).name] == [each.name for each in team.all()]


def test_a_retry_after_beyond_the_clients_patience_is_not_waited_for(relay):
    relay.mishaps += [503]
    with pytest.raises(Unavailable, match="Postgres is away"):
        relay.client.with_options(retry_seconds=0.9).cursor()
    assert len(relay.seen) == 1


def test_other_errors_are_not_retried(relay):
    relay.mishaps += [500]
    with pytest.raises(QueueingError, match="not as the queueing API does"):
        relay.client.cursor()
    assert len(relay.seen) == 1


def test_a_check_report_is_repeated_only_with_its_reservation(team, relay):
    team.open({"plain": 2}, checked=True)
    for name in "ab":
        team.submit(name)
    team.reaches("a", "QuotaReserved")
    for mishap, error in ((503, Unavailable), ("lost answer", Unreachable)):
        relay.mishaps += [mishap]
        with pytest.raises(error):
            relay.client.report_check("a", team.name, "Ready", namespace=team.name)
    assert len(relay.seen) == 2
    reservation = team.reaches("b", "QuotaReserved").variants[0].reservation
    relay.mishaps += ["lost answer"]
    answer = relay.client.report_check("b", team.name, "Ready", namespace=team.name, reservation=reservation)
    assert (answer.state, len(relay.seen)) == ("Admitted", 4)


def test_every_call_of_an_attempt_is_fenced(team, relay):
    with relay.client.admitted(team.open().workload("a")):
        pass
    calls = {path.rpartition("/")[2]: json.loads(body) for path, body in relay.seen if "/a/" in path and body}
    assert list(calls) == ["heartbeat", "ready", "finish"]
    assert all(body.keys() >= {"uid", "attempt", "reservation", "runner"} for body in calls.values())


def test_once_the_service_has_answered_submissions_waits_and_results_ride_out_an_outage(team, relay, monkeypatch):
    team.open()
    monkeypatch.setattr(connection, "RETRY_SECONDS", 0)
    client, where = relay.client, {"namespace": team.name}
    relay.mishaps += [502]
    with pytest.raises(Unreachable):
        client.submit(team.workload("w"))
    client.cursor()

    for call in (
        lambda: client.submit(team.workload("w", leaseSeconds=60)),
        lambda: client.wait("w", **where),
        lambda: next(client.events(**where)),
    ):
        relay.mishaps += [502, 502]
        call()
    # Running work must not wait that long to learn that it has to stop.
    for impatient in (lambda: client.heartbeat("w", attempt=1, **where), lambda: client.wait("w", timeout=0, **where)):
        relay.mishaps += [502]
        with pytest.raises(Unreachable):
            impatient()
    relay.mishaps += [502, 502]
    assert client.finish("w", attempt=1, **where).outcome == "Succeeded"
