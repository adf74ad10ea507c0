"""What a window costs before its start and after its end."""

import pytest

from queueing.model.access import SERVICE
from queueing.service.config import apply
from queueing.service.operations import upkeep
from tests.maintenance.windows import window
from tests.store.config.test_diff import diff_of
from tests.support.queues import whole_queue
from tests.support.service import bundle
from tests.upgrades.population import START, at

DAY = 86400
SHAPES = "SELECT count(DISTINCT shape) FROM variants"


def closing(opens, ends, lead=None):
    return window(opens, ends, since=START, flavors=["spot"], lead=lead)


@pytest.mark.parametrize(
    ("spec", "planned", "warns"),
    [
        ({}, closing(30 * DAY, 31 * DAY), True),
        ({}, closing(30 * DAY, 31 * DAY, lead=DAY), False),
        ({}, closing(-1, DAY), False),
        ({"executionTime": {"defaultSeconds": 60}}, closing(30 * DAY, 31 * DAY), False),
        ({"executionTime": {"maximumSeconds": 60}}, closing(30 * DAY, 31 * DAY), False),
    ],
)
def test_apply_and_diff_warn_of_a_window_that_keeps_work_out_already(service, spec, planned, warns):
    team = whole_queue("team", {"spot": 1}, **spec)
    with at(service, 0):
        service.apply([*team, *whole_queue("elsewhere", {"reserved": 1})])
        for manifests in ([planned], team):
            foreseen = diff_of(service, manifests).warnings
            assert foreseen == apply.apply(service, bundle(manifests), caller=SERVICE).warnings
            assert ["ClusterQueue team; set the window's leadTimeSeconds" in each for each in foreseen] == [
                True
            ] * warns


def test_an_ended_window_splits_no_shapes_until_it_is_moved(service):
    with at(service, 0):
        service.apply([*whole_queue("team", {"spot": 1}), closing(0, 100)])
        for seconds in range(1000, 1004):
            service.submit(f"w{seconds}", maximumExecutionTimeSeconds=seconds)
    with at(service, 99):
        upkeep.end_windows(service)
    assert service.sql(SHAPES) == [(4,)]

    with at(service, 100):
        upkeep.end_windows(service)
    with at(service, 101):
        assert (service.sql(SHAPES), service.get("w1000")["state"]) == ([(1,)], "Admitted")
        revision = service.sql("SELECT revision FROM catalog")
        upkeep.end_windows(service)
        service.apply([closing(0, 100)])
        assert service.sql("SELECT revision FROM catalog") == revision
        service.apply([closing(0, 200)])
    assert (service.sql(SHAPES), service.get("w1000")["reason"]) == ([(4,)], "MaintenanceWindow")
