"""A queue of 100 cpu on real Postgres. Each action is followed by the workers' turns, until they are at rest."""

from functools import partial

import pytest

from queueing.manifests import read_submission
from queueing.model.access import SERVICE
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.fencing import UNFENCED, Fence
from queueing.model.states import Outcome
from queueing.service.pipelines import arrays, reruns, submitting
from queueing.service.workloads import lookups, submissions
from queueing.store.workloads.listing import Filter
from tests.support.quota_builders import queue


def work(name, *after, array=None, parallel=None, **fields):
    """An entry of `after` may be a name, NAME:OUTCOME, or a whole entry."""
    document = {"name": name, "queue": "team", "requests": {"cpu": 1}, **fields}
    if after:
        named = (
            dict(zip(("name", "outcome"), each.split(":"), strict=False)) if isinstance(each, str) else each
            for each in after
        )
        document["after"] = list(named)
    if array:
        document["array"] = {"indexes": array, "maxParallel": parallel}
    return document


def each_of(name, outcome="Succeeded"):
    return {"name": name, "outcome": outcome, "elementwise": True}


class Lab:
    def __init__(self, service):
        self.service = service
        self.apply(queue("team", 100))

    def apply(self, manifests):
        self.service.apply(manifests)
        self.service.settle()

    def send(self, *documents):
        """Returns a result for each, and lets no worker act."""
        return submitting.submit(self.service, [submissions.named(read_submission(each)) for each in documents])

    def submit(self, *documents):
        for result in self.send(*documents):
            if isinstance(result, Exception):
                raise result
        self.service.settle()

    def change(self, name, transition, **keywords):
        self.service.change(name, partial(transition, **keywords))
        self.service.settle()

    def end(self, *names, outcome="Succeeded", **keywords):
        for name in names:
            fence = Fence(attempt=self[name]["admission"]["attempt"])
            self.change(name, commands.finish, fence=fence, outcome=Outcome(outcome), **keywords)

    def __getitem__(self, name):
        return self.service.get(name)

    def states(self, *names):
        return [self[name]["outcome"] or self[name]["state"] for name in names]

    def names(self, state=None):
        found, _ = lookups.page(self.service, Filter(), 0, 1000)
        return [each["name"] for each in found if state in (None, each["state"], each["outcome"])]

    def array(self, name):
        return arrays.get(self.service, ("default", name), SERVICE)

    def counts(self, name):
        return {state: count for state, count in self.array(name).counts.items() if count}

    def cancel_array(self, name, deletes=False):
        return arrays.cancel(self.service, ("default", name), UNFENCED, SERVICE, deletes)

    def rerun(self, name, fence=UNFENCED):
        reruns.rerun_workload(self.service, ("default", name), fence, SERVICE)
        self.service.settle()

    def rerun_array(self, name, *outcomes):
        outcomes = list(map(Outcome, outcomes or ["Failed"]))
        found = reruns.rerun_elements(self.service, ("default", name), outcomes, UNFENCED, SERVICE)
        self.service.settle()
        return found


@pytest.fixture
def lab(service):
    return Lab(service)
