"""Reporting checkpoints, with a heartbeat of one's own and from the block that holds quota."""

from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from queueing.client import Conflict, Evicted, Invalid
from tests.support.waiting import wait_until


def test_a_heartbeat_carries_the_time_and_its_answer_shows_what_was_kept(team, client):
    team.open().submit("a")
    held = team.reaches("a", "Admitted")
    fence = held.fence("me")

    def kept(moment):
        return client.heartbeat("a", checkpointed_at=moment, **fence).checkpointed_at

    assert kept(held.admitted_at - timedelta(seconds=1)) is None
    assert kept(held.admitted_at) == kept(None) == team.get("a").checkpointed_at == held.admitted_at
    assert held.admitted_at < kept(datetime.now(UTC) + timedelta(days=1)) <= datetime.now(UTC)
    with pytest.raises(Invalid, match="checkpointedAt"):
        kept(datetime.now(UTC).replace(tzinfo=None))
    client.requeue("a", **fence)
    with pytest.raises(Conflict):
        kept(datetime.now(UTC))
    assert team.get("a").checkpointed_at is None


def test_a_block_reports_each_checkpoint_once(team, client):
    with client.admitted(team.open().workload("a", gracePeriodSeconds=1)) as attempt:
        attempt.checkpoint()
        first = wait_until(lambda: team.get("a").checkpointed_at and team.get("a"))
        wait_until(lambda: team.get("a").lease_expires_at > first.lease_expires_at)
        assert team.get("a").checkpointed_at == first.checkpointed_at
        attempt.checkpoint()
        wait_until(lambda: team.get("a").checkpointed_at > first.checkpointed_at)


def test_a_checkpoint_just_before_the_release_is_not_lost(team, client, stack):
    with pytest.raises(Evicted), client.admitted(team.open().workload("a")) as attempt:
        team.submit("urgent", priority=10)
        assert attempt.wait_for_stop(30)
        attempt.checkpoint()
    with psycopg.connect(stack.database_url) as connection:
        query = "SELECT checkpointed_at IS NOT NULL FROM dashboard.evictions WHERE uid = %s"
        assert connection.execute(query, [attempt.workload.uid]).fetchall() == [(True,)]
