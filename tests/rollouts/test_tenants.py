"""Two namespaces, each with a SystemWorkload of the same name on the same nodes."""

import pytest

from queueing.model.access import Caller, Role
from queueing.model.config.manifest import Key
from queueing.model.errors import Forbidden, NotFound
from queueing.model.instances import KIND, NODE
from queueing.service.config import apply, describe
from queueing.service.rollouts import commands
from tests.rollouts.systems import AGENT, agent
from tests.support.quota_builders import local_queue

THEIRS = Key(KIND, "other", "agent")
TENANT = Caller("tenant", Role.SUBMITTER, frozenset({"default"}))


@pytest.fixture
def shared(site):
    site.roll_out(agent("v1"))
    site.apply(local_queue("q", "q", "other"), agent("theirs") | {"metadata": {"name": "agent", "namespace": "other"}})
    return site


def images(site, namespace):
    own = [each for each in site.instances() if each["namespace"] == namespace and each["state"] == "Admitted"]
    return {each["labels"][NODE]: each["podSets"][0]["image"] for each in own}


def test_a_tenant_sees_only_its_own_and_steers_none(shared, service):
    (seen,) = describe.describe_all(service, KIND, caller=TENANT)
    assert (seen["status"]["namespace"], seen["status"]["healthy"]) == ("default", 3)
    assert describe.describe_all(service, KIND, "other", TENANT) == []
    with pytest.raises(NotFound):
        describe.describe(service, THEIRS, TENANT)
    for refused in (
        lambda: commands.status(service, "other", "agent", TENANT),
        lambda: commands.promote(service, "default", "agent", caller=TENANT),
        lambda: commands.undo(service, "default", "agent", caller=TENANT),
    ):
        with pytest.raises(Forbidden):
            refused()


def test_a_namesake_takes_room_like_any_workload_and_is_otherwise_left_alone(shared, service):
    before = [each for each in shared.instances() if each["namespace"] == "other"]
    shared.apply(agent("too-large", 4))
    assert shared.shows("full", "updated") == (3, 0)
    shared.apply(agent("v3", 3, maxParallel=0))
    assert images(shared, "default") == dict.fromkeys("abc", "v3")
    apply.delete(service, AGENT)
    service.settle()
    assert shared.instances() == before and images(shared, "other") == dict.fromkeys("abc", "theirs")
    assert commands.status(service, "other", "agent").items() >= {"version": 1, "updated": 3, "healthy": 0}.items()
