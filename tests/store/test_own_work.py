"""The lists of the page "My work" cost the same however much their owner, or anyone else, has submitted."""

import pytest

from queueing.manifests.selectors import read_label_selector
from queueing.model.access import SERVICE
from queueing.model.states import StateOrOutcome
from queueing.service.pipelines import arrays
from queueing.service.workloads import changes
from queueing.store.workloads.listing import Filter
from tests.store.test_plans import reading, turn_autovacuum_off
from tests.support.queues import whole_queue
from tests.support.service import finish

HISTORY, PAGE = 600, 3
SCOPES = [
    {"labels": tuple(read_label_selector("!queueing/system-workload"))},  # That of an admin.
    {"namespaces": frozenset(["default"])},
    {"namespaces": frozenset(["default", "unused"])},
]


def listed(service, states, after=0, **fields):
    wanted = Filter(**{"owner": "ann", "newest_first": True} | fields, states=frozenset(map(StateOrOutcome, states)))
    views, last = arrays.folded_page(service, SERVICE, wanted, after, PAGE)
    return [view["name"] for view in views], last


def test_a_long_history_is_not_read(service):
    turn_autovacuum_off(service)
    service.apply(whole_queue("team", {"a": 1}))
    service.submit("runs", "waits", owner="ann")
    service.settle()
    service.submit(*(singles := [f"old-{number}" for number in range(HISTORY)]), owner="ann", active=False)
    for name, owner in (("sweep", "ann"), ("theirs", "bob")):
        service.submit(name, array={"indexes": f"1-{HISTORY}"}, owner=owner, active=False)
    ended = [*singles, *(f"sweep-{index + 1}" for index in range(HISTORY))]
    changes.change(service, [changes.Change("default", name, finish, False) for name in ended])
    service.settle()
    service.sql("VACUUM ANALYZE")

    with reading() as read:
        for scope in SCOPES:
            assert listed(service, ["Admitted", "Evicting"], **scope) == (["runs"], None)
            assert listed(service, ["Pending", "QuotaReserved"], **scope) == (["waits"], None)
            assert listed(service, ["Inactive"], **scope) == ([], None)
            assert listed(service, ["Finished"], **scope)[0] == ["sweep", *singles[:-3:-1]]

    assert {text: rows for text, rows in read.items() if rows > HISTORY / 4} == {}


@pytest.mark.parametrize("newest_first", [True, False])
def test_the_pages_of_several_states_are_merged_in_order(service, newest_first):
    service.apply(whole_queue("team", {"a": 2}))
    service.submit("runs", owner="ann")
    service.submit("held", owner="ann", active=False)
    service.submit("sweep", array={"indexes": "1-2"}, owner="ann")
    service.submit("theirs", owner="bob")
    service.submit("waits", "ended", owner="ann")
    service.settle()
    service.change("ended", finish)
    states = ["Pending", "Admitted", "Inactive", service.get("ended")["outcome"]]

    first, last = listed(service, states, newest_first=newest_first)
    rest, end = listed(service, states, last, newest_first=newest_first)

    assert (first + rest, end) == (["runs", "held", "sweep", "waits", "ended"][:: -1 if newest_first else 1], None)
    assert listed(service, states, namespaces=frozenset(["other"])) == ([], None)
