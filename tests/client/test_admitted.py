"""The block that holds quota."""

import asyncio

import pytest

from queueing.client import AsyncClient, Evicted, NotAdmitted, TimedOut
from tests.api.tenants.acting import job
from tests.support.waiting import wait_until


def test_a_block_is_claimed_kept_alive_and_finished(team, client):
    with client.admitted(team.open().workload("a", gracePeriodSeconds=1), runner="me") as attempt:
        held = team.get("a")
        assert (held.runner, held.ready, held.lease_seconds) == ("me", True, 660)
        wait_until(lambda: team.get("a").lease_expires_at > held.lease_expires_at)
        assert not attempt.should_stop and 0 < attempt.seconds_left < 660
    assert team.get("a").outcome == "Succeeded"


@pytest.mark.parametrize(("error", "outcome"), [(ValueError, "Failed"), (KeyboardInterrupt, "Cancelled")])
def test_an_exception_decides_the_outcome_and_passes_on(team, client, error, outcome):
    with pytest.raises(error), client.admitted(team.open().workload("a")):
        raise error
    assert team.get("a").outcome == outcome


def test_an_evicted_block_releases_and_can_be_entered_again(team, client):
    with pytest.raises(Evicted) as evicted, client.admitted(team.open().workload()) as attempt:
        team.submit("urgent", priority=10)
        assert attempt.wait_for_stop(30) and attempt.reason == "InClusterQueue"
        assert attempt.seconds_left < 30 and team.get("urgent").state == "Pending"
    team.reaches("urgent", "Admitted")
    team.finish("urgent")
    with client.admitted(evicted.value.workload) as attempt:
        assert attempt.admission.attempt == 2
    assert team.get(attempt.workload.name).outcome == "Succeeded"


def test_work_that_never_looked_at_its_eviction_counts_as_done(team, client):
    with client.admitted(team.open().workload("a")):
        team.submit("urgent", priority=10)
        team.reaches("a", "Evicting")
    assert team.get("a").outcome == "Succeeded"


def test_a_stale_block_cannot_finish_a_newer_attempt(team, client):
    with pytest.raises(Evicted), client.admitted(team.open().workload("a")) as attempt:
        client.requeue("a", **attempt.fence)
        team.reaches("a", "Admitted")
    assert team.get("a").admission.attempt == 2


def test_giving_up_the_wait_cancels(team, client):
    told = []
    with pytest.raises(TimedOut), client.admitted(team.open().workload("a", cpu=2), timeout=0.1, on_wait=told.append):
        pytest.fail("It does not fit.")
    assert team.get("a").outcome == "Cancelled"
    assert "cpu" in told[0]
    with pytest.raises(NotAdmitted, match="finished as Cancelled"), client.admitted(team.workload("a", cpu=2)):
        pytest.fail("It has finished.")


def test_async_blocks_preempt_each_other_and_a_cancelled_task_cancels_its_workload(team, stack):
    order = []

    async def patient(client, started):
        workload = team.workload("patient")
        while True:
            try:
                async with client.admitted(workload) as attempt:
                    order.append(f"attempt {attempt.admission.attempt}")
                    started.set()
                    await attempt.wait_for_stop()
                    order.append("stopped")
            except Evicted as evicted:
                workload = evicted.workload

    async def scenario():
        async with asyncio.timeout(60), AsyncClient(stack.url, stack.token) as client:
            started = asyncio.Event()
            task = asyncio.create_task(patient(client, started))
            await started.wait()
            started.clear()
            async with client.admitted(team.workload("urgent", priority=10)):
                order.append("urgent")
            await started.wait()
            task.cancel()
            await asyncio.wait([task])

    team.open()
    asyncio.run(scenario())
    assert order == ["attempt 1", "stopped", "urgent", "attempt 2"]
    assert [each.outcome for each in team.all()] == ["Cancelled", "Succeeded"]


def test_tasks_cancelled_at_any_point_leave_no_workload_behind(team, stack):
    async def hold(client):
        async with client.admitted(team.workload()) as attempt:
            await attempt.wait_for_stop()

    async def scenario():
        async with asyncio.timeout(60), AsyncClient(stack.url, stack.token) as client:
            tasks = [asyncio.create_task(hold(client)) for _ in range(12)]
            for task in tasks:
                await client.cursor()
                task.cancel()
            await asyncio.wait(tasks)

    team.open({"plain": 4})
    asyncio.run(scenario())
    assert [each.outcome for each in team.all()] == ["Cancelled"] * 12


def test_a_manifest_gets_the_default_lease_too(team, client):
    with client.admitted(job(team.open(), "w")) as attempt:
        assert attempt.workload.lease_seconds == 660
