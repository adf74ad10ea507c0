"""Three nodes and their agents, through the use cases on real Postgres."""

from functools import partial

import pytest

from queueing.manifests import read_label_selector
from queueing.model.instances import NODE
from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.service.operations import upkeep
from queueing.service.rollouts import commands
from queueing.service.workloads.views import workload_view
from queueing.store.workloads import listing
from tests.rollouts.systems import machines
from tests.support.node_builders import placing_queue

GRACEFUL = {"gracePeriodSeconds": 30}
ROLLOUT = "system/default/agent"


class Site:
    def __init__(self, service):
        self.service = service
        self.apply(*placing_queue(), *machines("a", "b", "c"))

    def apply(self, *manifests):
        applied = self.service.apply(list(manifests))
        self.service.settle()
        return applied

    def instances(self, selector="queueing/system-workload=agent"):
        def read(transaction):
            found, _ = listing.page(transaction, listing.Filter(labels=read_label_selector(selector)), 0, 1000)
            return [workload_view(each, transaction.catalog) for each in found]

        return self.service.database.transaction(read)

    def on(self, node, state="Admitted"):
        (found,) = [each for each in self.instances(f"{NODE}={node}") if each["state"] == state]
        return found

    def running(self):
        admitted = [each for each in self.instances() if each["state"] == "Admitted"]
        return {
            node: each["podSets"][0]["image"]
            for each in admitted
            for node in each["admission"]["podSets"]["main"]["nodes"]
        }

    def start(self, *nodes):
        for node in nodes:
            self.service.change(self.on(node)["name"], partial(runner_reports.ready, fence=Fence(attempt=1)))
            self.service.settle()

    def roll_out(self, manifest):
        self.apply(manifest)
        self.start("a", "b", "c")

    def shows(self, *fields):
        status = commands.status(self.service, "default", "agent")
        return tuple(status[each] for each in fields)

    def fire_timer(self):
        self.service.sql("UPDATE rollouts SET due_at = now() WHERE due_at IS NOT NULL")
        assert upkeep.overdue(self.service, 0).rollouts
        upkeep.wake_rollouts(self.service)
        assert upkeep.overdue(self.service, 0).groups == [ROLLOUT]


@pytest.fixture
def site(service):
    return Site(service)
