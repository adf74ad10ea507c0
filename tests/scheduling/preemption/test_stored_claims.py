"""Claims on real Postgres, where each must outlast its pass and may bind another group."""

from functools import partial

import psycopg
import pytest

from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.scheduling.scheduler import run_pass
from queueing.service.scheduling import admission
from tests.support.node_builders import nodes, placing_queue
from tests.support.quota_builders import budget, queue
from tests.support.service import finish

SLOW = {"gracePeriodSeconds": 600}
HOUR = {"maximumExecutionTimeSeconds": 3600}
release = partial(runner_reports.release, fence=Fence(attempt=1))


@pytest.fixture
def submit(service):
    def settled(*names, **fields):
        service.submit(*names, **fields)
        service.settle()

    return settled


def test_many_preemptors_wait_at_once_and_a_higher_one_takes_the_last_claim(service, submit):
    service.apply(queue("team", 4, within="LowerPriority"))
    old, new = [f"old-{n}" for n in range(4)], [f"new-{n}" for n in range(4)]
    submit(*old, **SLOW)
    submit(*new, priority=5)
    assert service.states(*old) == ["Evicting"] * 4
    submit("urgent", priority=9)
    for name in old:
        service.change(name, release)
        service.settle()
    assert service.states("urgent", *new) == ["Admitted"] * 4 + ["Pending"]


def spender_beside_a_victim(service, submit):
    service.apply([*queue("team", 4, within="LowerPriority"), *queue("other", 9), budget("b", 10, namespace="default")])
    submit("victim", cpu=2, **SLOW, **HOUR)


def test_a_claim_on_a_budget_binds_another_group(service, submit):
    spender_beside_a_victim(service, submit)
    submit("preemptor", cpu=4, priority=5, **HOUR)
    submit("spender", cpu=7, queue="other", **HOUR)
    assert service.states("spender") == ["Pending"]
    service.change("preemptor", finish)
    service.settle()
    assert service.states("spender") == ["Admitted"]


def test_a_pass_that_missed_a_new_claim_on_its_budget_runs_again(service, submit):
    spender_beside_a_victim(service, submit)
    service.submit("spender", cpu=7, queue="other", **HOUR)
    service.submit("preemptor", cpu=4, priority=5, **HOUR)

    def overtaken(*arguments):
        decisions = run_pass(*arguments)
        admission.run(service, "queue/team")
        return decisions

    admission.run(service, "queue/other", overtaken)
    service.settle()
    assert service.states("victim", "spender") == ["Evicting", "Pending"]


def test_a_locked_preemptor_keeps_its_room_on_nodes(service, submit):
    service.apply([*placing_queue("team", within="LowerPriority"), *placing_queue("other"), *nodes(a=2)])
    submit("victim", **SLOW)
    submit("preemptor", cpu=2, priority=5)
    service.change("victim", release)
    service.submit("eager", queue="other")
    with psycopg.connect(service.database.url) as holder:
        holder.execute("SELECT FROM workloads WHERE name = 'preemptor' FOR UPDATE")
        admission.run(service, "nodes")
        assert service.states("preemptor", "eager", "victim") == ["Pending"] * 3
    service.sql("UPDATE wakeups SET created_at = now()")
    service.settle()
    assert service.states("preemptor", "eager") == ["Admitted", "Pending"]
