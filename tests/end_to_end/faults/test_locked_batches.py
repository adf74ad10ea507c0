"""Batches and repeated submissions that name a locked workload."""

from concurrent.futures import ThreadPoolExecutor

from queueing.api.backend import CONNECTIONS
from tests.end_to_end.faults.locking import UPDATE, locked
from tests.support.tenant import tenant
from tests.support.waiting import wait_until

__all__ = ["tenant"]


def test_batches_that_pile_up_on_a_locked_workload_take_no_thread(stack, tenant):
    def finish_with_the_locked_one(name):
        items = [{"namespace": tenant.name, "name": each} for each in (name, "stuck")]
        return [each["status"] for each in tenant.batch(items, "finish")]

    names = [f"w{number}" for number in range(2 * CONNECTIONS)]
    tenant.open(0).batch([tenant.workload(name) for name in ("stuck", *names)])
    tenant.settle()
    with ThreadPoolExecutor(len(names)) as pool:
        with locked(stack.database_url, "stuck", namespace=tenant.name):
            batches = [pool.submit(finish_with_the_locked_one, name) for name in names]
            wait_until(lambda: len(tenant.names(state="Finished")) == len(names))
            assert not any(each.done() for each in batches)

        assert [each.result() for each in batches] == len(names) * [[200, 200]]


def test_submitting_a_workload_again_does_not_wait_for_whoever_is_updating_it(stack, tenant):
    tenant.open(0).submit("stuck")
    tenant.settle()

    with locked(stack.database_url, "stuck", namespace=tenant.name, how=UPDATE):
        results = tenant.batch([tenant.workload("stuck"), tenant.workload("new")])

    assert [each["status"] for each in results] == [200, 201]
