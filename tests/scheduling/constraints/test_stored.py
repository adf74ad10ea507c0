"""Backfill reservations, past use and accounts on real Postgres, and budgets under real workers."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from queueing.model.lifecycle.fencing import Fence
from queueing.scheduling.scheduler import run_pass
from queueing.service.operations import upkeep
from queueing.service.scheduling import admission
from queueing.store.scheduling import budget_accounts
from tests.support.quota_builders import budget, local_queue, queue
from tests.support.service import finish
from tests.upgrades.population import at

HOUR = 3600
LIMIT = "maximumExecutionTimeSeconds"


def hours(service, name):
    """Spent and held, in the account's own period."""

    def read(transaction):
        (account, settlements), rules = (
            budget_accounts.read(transaction, [name])[name],
            transaction.catalog.budgets[name],
        )
        account.bring_up_to_date(rules, transaction.now, settlements)
        return tuple(rules.limits[0].hours(rules.limits[0].part_of(each)) for each in (account.spent, account.held))

    return service.database.transaction(read)


def test_a_booking_outlasts_its_pass(service):
    with at(service, 0):
        service.apply(queue("team", 30, queueingStrategy="Backfill"))
        for number in range(20):
            service.submit(f"running-{number}", **{LIMIT: 100 + number})
        service.submit("large", cpu=28)
    with at(service, 10):
        service.submit("long", cpu=3, **{LIMIT: 108})
        service.submit("short", cpu=3, **{LIMIT: 107})
    assert service.states("large", "long", "short") == ["Pending", "Pending", "Admitted"]
    with at(service, 117):
        upkeep.fire_timers(service)
    assert service.states("large") == ["Admitted"]


def test_past_use_outlasts_its_pass(service):
    by_usage = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    with at(service, 0):
        service.apply([*queue("team", 2), local_queue("other", "team")])
        service.submit("a0", "a1", "a2")
    with at(service, 10):
        service.apply(queue("team", 2, **by_usage))
        service.submit("b0", queue="other")
    with at(service, 1000):
        service.change("a0", finish)
    assert service.states("a2", "b0") == ["Pending", "Admitted"]


def test_an_account_that_is_opened_from_the_ledger_agrees_with_one_that_was_kept(service):
    with at(service, -HOUR):
        service.apply([*queue("team", 9), budget("kept", 99, clusterQueue="team")])
        service.submit("across-midnight", "overrun", cpu=2, **{LIMIT: 2 * HOUR})
        service.submit("running", **{LIMIT: 9 * HOUR})
    with at(service, HOUR / 2):
        service.change("across-midnight", partial(finish, fence=Fence(attempt=1)))
    with at(service, 3 * HOUR):
        upkeep.fire_timers(service)
        service.apply([budget("opened", 99, namespace="default")])
        assert hours(service, "kept") == hours(service, "opened") == (3, 9)


TWO_DOMAINS = [*queue("x", 99), *queue("y", 99), budget("b", 1, "Total", namespace="default")]


def test_of_two_passes_that_count_on_the_same_balance_only_one_commits(service):
    service.apply(TWO_DOMAINS)
    service.settle()
    for name in "xy":
        service.submit(name, queue=name, **{LIMIT: HOUR})
    granted = []

    def overtaken(*arguments):
        decisions = run_pass(*arguments)
        granted.append(len(decisions.journal.events))
        admission.run(service, "queue/y")
        return decisions

    admission.run(service, "queue/x", overtaken)
    assert (granted, service.states("x", "y")) == ([1, 0], ["Pending", "Admitted"])
    service.change("y", finish)
    service.submit("z", queue="x", **{LIMIT: HOUR // 2})
    service.settle()
    assert service.states("z") == ["Admitted"]


def test_a_pass_that_loses_the_account_to_another_domain_runs_again_at_full_size(service):
    service.apply([*queue("x", 9), *queue("y", 9), budget("ample", 99, namespace="default")])
    service.settle()
    service.submit("y", queue="y", **{LIMIT: HOUR})
    service.submit(*"abcdef", queue="x", **{LIMIT: HOUR})

    def overtaken(*arguments):
        admission.run(service, "queue/y")
        return run_pass(*arguments)

    admission.run(service, "queue/x", overtaken)

    assert service.states("y", *"abcdef") == ["Admitted"] * 7


def test_a_pass_that_grants_nothing_writes_a_shared_account_only_once_settlements_pile_up(service):
    names = [f"w{number}" for number in range(40)]
    service.apply([*queue("x", 99), *queue("y", 9), budget("shared", 40, namespace="default")])
    service.submit(*names, queue="x", **{LIMIT: HOUR})
    service.settle()
    service.submit("dear", queue="y", **{LIMIT: 99 * HOUR})
    for ending, left in ((names[:1], 1), (names[1:], 0)):
        for name in ending:
            service.change(name, finish)
        service.settle()
        assert service.sql("SELECT count(*) FROM settlements") == [(left,)]


@pytest.mark.parametrize(("resource", "woken"), [("cpu", ["queue/x", "queue/y"]), ("gpu", ["queue/x"])])
def test_an_end_wakes_the_other_domains_under_a_budget_only_if_that_limits_what_it_held(service, resource, woken):
    service.apply([*queue("x", 9), *queue("y", 9), budget("shared", 9, resource=resource, namespace="default")])
    service.submit("w", queue="x", **{LIMIT: HOUR})
    service.settle()

    service.change("w", finish)

    assert service.woken() == woken


def test_several_workers_never_overspend_a_budget(stack, tenant):
    name, http = tenant.name, stack.http
    queues = [f"{name}-{number}" for number in range(4)]
    manifests = [each for one in queues for each in (*queue(one, {name: 99})[:-1], local_queue(one, one, name))]
    tenant.apply([*manifests, budget(name, 10, "Total", namespace=name)])

    def submit(number):
        return http.post("/v1/workloads", json=tenant.workload(f"w{number}", queue=queues[number % 4], **{LIMIT: HOUR}))

    with ThreadPoolExecutor(4) as pool:
        assert {each.status_code for each in pool.map(submit, range(40))} == {201}
    admitted = [each for each, state in tenant.states().items() if state == "Admitted"]
    assert len(admitted) == 10
    tenant.batch([{"namespace": name, "name": each} for each in admitted], "finish")
    assert list(tenant.states().values()).count("Admitted") == 9
