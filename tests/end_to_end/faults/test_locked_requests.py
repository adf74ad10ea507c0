"""While another connection holds a workload's row, only requests about that workload wait or fail."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from queueing.api.backend import Backend
from queueing.model.errors import NotFound, Unavailable
from queueing.service.config import nodes
from queueing.service.workloads import changes
from tests.end_to_end.faults.locking import LOCK, UPDATE, locked
from tests.support.queues import whole_queue
from tests.support.racks import racks
from tests.support.service import finish
from tests.support.tenant import tenant
from tests.support.waiting import wait_until

__all__ = ["tenant"]


def finishing(name):
    return changes.Change("default", name, finish)


def through_the_api(service, request):
    async def run():
        with closing(Backend(service, "token")) as backend:
            return await request(backend)

    return asyncio.run(run())


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("queueing.service.lock_waits.PATIENCE_SECONDS", 0.1)


@pytest.mark.parametrize("how", [LOCK, UPDATE], ids=["locked", "updated"])
def test_requests_that_pile_up_on_locked_workloads_hold_up_no_other(stack, tenant, how):
    stuck = [f"stuck-{number}" for number in range(12)]
    tenant.open(20).batch([tenant.workload(name, leaseSeconds=600) for name in (*stuck, "a", "b")])
    tenant.settle()
    with ThreadPoolExecutor(36) as pool:
        with locked(stack.database_url, *stuck, namespace=tenant.name, how=how):
            pile = [pool.submit(tenant.post, name, "heartbeat", attempt=1) for name in stuck * 3]
            for _ in range(3):
                tenant.do("a", "heartbeat", attempt=1)
            tenant.do("b", "finish", attempt=1)
            tenant.submit("c")
            tenant.wait_for("c", "Admitted")
            assert tenant.get("stuck-0")["state"] == "Admitted"
            assert not any(each.done() for each in pile)

        assert {each.result().status_code for each in pile} == {200}


def test_of_a_shared_transaction_only_the_request_about_the_locked_workload_fails(service, impatient):
    async def together(backend):
        names = ("a", "stuck", "missing", "b")
        return await asyncio.gather(*(backend.change(finishing(name)) for name in names), return_exceptions=True)

    service.apply(whole_queue("team", {"spot": 3}))
    service.submit("a", "stuck", "b")
    with locked(service.database.url, "stuck"):
        a, stuck, missing, b = through_the_api(service, together)

    assert (a["state"], type(missing), b["state"]) == ("Finished", NotFound, "Finished")
    assert isinstance(stuck, Unavailable) and "default/stuck is locked" in stuck.detail
    assert service.states("stuck") == ["Pending"]


def test_a_change_that_waits_holds_up_neither_the_rest_of_its_batch_nor_an_apply(service, threads):
    service.apply(whole_queue("team", {"spot": 3}))
    service.submit("a", "stuck", "b")
    with locked(service.database.url, "stuck"):
        batch = threads.as_far_as_it_gets(changes.change, service, [finishing(name) for name in ("a", "stuck", "b")])
        assert service.states("a", "stuck", "b") == ["Finished", "Pending", "Finished"]
        service.apply(whole_queue("team", {"spot": 4}))
        assert not batch.done()

    assert [each["state"] for each in batch.result()] == 3 * ["Finished"]


def test_a_batch_gives_up_only_on_its_locked_items(service, impatient):
    service.apply(whole_queue("team", {"spot": 3}))
    service.submit("a", "stuck")
    with locked(service.database.url, "stuck"):
        stuck, a = changes.change(service, [finishing("stuck"), finishing("a")])

    assert (stuck.status, a["state"]) == (503, "Finished")


@pytest.fixture
def crowded(service):
    service.apply(racks("default", a1=3))
    service.submit("a", "stuck", "b", queue="default")
    service.settle()


def test_a_drain_evicts_the_others_and_names_the_locked_workload(service, crowded):
    with locked(service.database.url, "stuck"), pytest.raises(Unavailable, match="except for workload default/stuck"):
        nodes.drain(service, "default-a1")

    assert service.states("a", "stuck", "b") == ["Pending", "Admitted", "Pending"]


def test_a_drain_that_outlasts_the_lock_answers_with_all_that_it_evicted(service, crowded, threads):
    with locked(service.database.url, "stuck"):
        drain = threads.start(through_the_api, service, lambda backend: backend.call(nodes.drain, "default-a1"))
        wait_until(lambda: service.states("a", "b") == ["Pending", "Pending"], timeout=4)

    assert [(each["name"], each["action"]) for each in drain.result()["items"]] == [
        (name, "evicted") for name in ("a", "b", "stuck")
    ]
