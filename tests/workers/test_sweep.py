"""The sweep's steps, one at a time, when very many groups are woken at once."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from queueing.model.access import SERVICE
from queueing.service.bridges.registration import Calling, register
from queueing.service.operations import upkeep
from queueing.service.scheduling import admission, progress
from queueing.workers import sweep as sweeping
from queueing.workers.liveness import Liveness
from queueing.workers.pacing import PassRunner
from queueing.workers.sweep import Sweep
from tests.support.queues import whole_queue
from tests.support.service import InProcess, NoWorkers, service

__all__ = ["service"]

QUEUES = [f"q{number:03}" for number in range(250)]


def make_late(service):
    service.sql("UPDATE wakeups SET created_at = created_at - interval '5 s'")


@pytest.fixture
def crowd(service):
    service.apply([manifest for name in QUEUES for manifest in whole_queue(name, {"spot": 1})])
    make_late(service)


def test_new_work_does_not_wait_for_all_that_a_change_has_woken(service, crowd):
    served = []

    def serve(group, waited):
        served.append(group)
        if len(served) == 100:
            service.submit("new", queue=QUEUES[180])
            make_late(service)
            sweep._poll()

    sweep = Sweep(service, SimpleNamespace(for_sweep=serve), None, Liveness(service, [], None))
    sweep._poll()
    sweep._run_passes()

    assert f"queue/{QUEUES[180]}" in served[100:103]
    assert set(served) == {f"queue/{name}" for name in QUEUES}


def test_a_stream_of_new_work_leaves_the_oldest_every_other_turn(service, crowd):
    served = []

    def serve(group, waited):
        served.append(group)
        if len(served) % 50 == 0:
            sweep._poll()

    sweep = Sweep(service, SimpleNamespace(for_sweep=serve), None, Liveness(service, [], None))
    oldest = upkeep.overdue(service, 0).groups
    sweep._poll()
    sweep._run_passes()

    assert served[1::2] == oldest


def test_a_busy_group_takes_one_place_among_the_newest_and_one_that_backs_off_none(service, crowd):
    for queue, count in ((QUEUES[180], 1), (QUEUES[1], 60), (QUEUES[2], 1)):
        for number in range(count):
            service.submit(f"{queue}-{number}", queue=queue)
    service.sql("UPDATE domains SET retry_at = now() + interval '1 h' WHERE name = %s", f"queue/{QUEUES[2]}")

    assert upkeep.overdue(service, 0).latest[:2] == [f"queue/{QUEUES[1]}", f"queue/{QUEUES[180]}"]


def test_a_group_that_was_served_meanwhile_is_not_locked_again(service, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    service.settle()
    monkeypatch.setattr(admission, "run", lambda *_: pytest.fail("It ran a pass"))

    PassRunner(service, NoWorkers()).for_sweep("queue/team", waited=3)


def test_whoever_waits_for_settled_looks_less_often_only_while_many_are_woken(service, crowd):
    assert progress.progress(service).rest_seconds > 0

    service.sql("DELETE FROM wakeups WHERE cluster_queue > %s", QUEUES[20])

    assert progress.progress(service).rest_seconds == 0


def test_only_a_service_that_has_bridges_looks_for_silent_ones(service, monkeypatch):
    ran = []
    monkeypatch.setattr(sweeping, "notice_silent_bridges", lambda _: ran.append("bridges"))
    monkeypatch.setattr(sweeping.registration, "notice_silent_agents", lambda _: ran.append("agents"))
    sweep = Sweep(service, SimpleNamespace(), None, Liveness(service, [], None))
    sweep._poll()
    sweep._do_upkeep()
    assert ran == []

    service.apply(whole_queue("team", {"spot": 1}))
    with closing((api := InProcess(service.database.url)).database):
        register(api, Calling("east", "cluster", SERVICE), ["spot"], ["default"])
    sweep._poll()
    sweep._do_upkeep()

    assert ran == ["bridges"]
