from datetime import UTC, datetime

import pytest

from queueing.model.errors import Conflict
from tests.maintenance.windows import window
from tests.store.config.test_diff import diff_of, foreseen
from tests.store.workloads.test_edits import HOUR, edit, limit
from tests.support.queues import whole_queue


def closing(opens):
    return window(opens, 9 * HOUR, since=datetime.now(UTC), flavors=["spot"])


def test_a_longer_limit_must_still_end_before_a_window(service):
    service.apply([*whole_queue("team", {"spot": 1}), closing(3 * HOUR)])
    service.submit("a", **limit(HOUR))
    service.settle()

    edit(service, "a", **limit(2 * HOUR))
    with pytest.raises(Conflict, match="would run into MaintenanceWindow m"):
        edit(service, "a", **limit(3 * HOUR))


def test_a_diff_lists_the_work_that_a_window_evicts_now_or_later(service):
    service.apply(whole_queue("team", {"spot": 2}))
    service.submit("short", **limit(HOUR))
    service.submit("long", **limit(3 * HOUR))
    service.settle()
    planned = closing(2 * HOUR)

    (victim,) = diff_of(service, [planned]).would_evict
    assert (victim.name, victim.reason, "unless it has ended" in victim.message) == ("long", "MaintenanceWindow", True)
    service.apply([planned])
    assert diff_of(service, whole_queue("team", {"spot": 3})).would_evict == []
    assert foreseen(service, [closing(0)]) == {"short": "MaintenanceWindow", "long": "MaintenanceWindow"}
