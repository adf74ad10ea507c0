"""A drain's batches, in process."""

import pytest

from queueing.model.errors import Conflict
from queueing.service.config import nodes
from tests.support.racks import racks
from tests.support.service import service

__all__ = ["service"]

NAMES = list("abcde")


@pytest.fixture
def crowded(service, monkeypatch):
    monkeypatch.setattr(nodes, "DRAIN_BATCH", 2)
    service.apply(racks("default", a1=5))
    service.submit(*NAMES, queue="default")
    service.settle()
    return service


def test_it_goes_on_until_the_node_is_empty(crowded):
    drained = nodes.drain(crowded, "default-a1")

    assert [each["name"] for each in drained["items"]] == NAMES
    crowded.settle()
    assert crowded.states(*NAMES) == 5 * ["Pending"]


def test_it_stops_when_somebody_uncordons_the_node(crowded, monkeypatch):
    monkeypatch.setattr(crowded, "announce", lambda journal: nodes.set_cordoned(crowded, "default-a1", False))

    with pytest.raises(Conflict, match="uncordoned"):
        nodes.drain(crowded, "default-a1")

    assert crowded.states(*NAMES) == 2 * ["Pending"] + 3 * ["Admitted"]
