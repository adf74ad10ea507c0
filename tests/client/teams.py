"""A namespace and a queue of one test's own."""

import json
import secrets

from tests.support.queues import PREEMPTS, whole_queue
from tests.support.waiting import wait_until


class Team:
    """Its namespace, its queues and its check are all called `name`."""

    def __init__(self, client):
        self.client = client
        self.name = f"t{secrets.token_hex(5)}"

    def open(self, quotas=None, *, checked=False, **spec):
        """One cpu that higher priorities preempt, unless told otherwise."""
        checks = [self.name] if checked else []
        self.apply(
            *whole_queue(self.name, quotas or {"plain": 1}, namespace=self.name, checks=checks, **PREEMPTS | spec)
        )
        return self

    def apply(self, *manifests):
        return self.client.apply([("queues.json", json.dumps(manifests).encode())])

    def workload(self, name=None, cpu=1, **fields):
        named = {"name": name} if name else {}
        return {"namespace": self.name, "queue": self.name, "requests": {"cpu": cpu}, **named, **fields}

    def submit(self, name=None, cpu=1, **fields):
        return self.client.submit(self.workload(name, cpu, **fields))

    def admit(self, name, cpu=1, **fields):
        self.submit(name, cpu, **fields)
        return self.reaches(name, "Admitted")

    def get(self, name):
        return self.client.get_workload(name, namespace=self.name)

    def all(self):
        return list(self.client.list_workloads(namespace=self.name))

    def reaches(self, name, state):
        workload = self.client.wait(name, state, namespace=self.name, timeout=60)
        assert workload.state == state, workload
        return workload

    def finish(self, name, **details):
        return self.client.finish(name, namespace=self.name, **details)

    def events(self):
        return list(self.client.events(namespace=self.name, follow=False))

    def story(self, *types):
        return [(each.name, each.type) for each in self.events() if each.type in types]

    def event(self, name, type):
        """Waits for the first such event."""
        history = lambda: self.client.history(name, namespace=self.name)  # noqa: E731
        return wait_until(lambda: next((each for each in history() if each.type == type), None), message=type)

    def settle(self):
        assert self.client.settled(namespace=self.name)
