"""A tenant with nodes, for the pages of nodes and rollouts."""

from contextlib import closing

import pytest

from tests.service.reporting.fleet import placing_queue
from tests.support.node_builders import node, topology
from tests.support.tenant import Tenant


class Site(Tenant):
    """A tenant with nodes of its own: a1 and a2 in one rack, and b1 in another, of 4 cores each."""

    def __init__(self, http):
        super().__init__(http)
        self.nodes = set()
        self.a1, self.a2, self.b1 = (f"{self.name}-{each}" for each in ("a1", "a2", "b1"))
        queue = placing_queue(self.name, self.spot, {"block": self.name}, self.name, self.name)
        self.apply([topology(self.name), *queue, *map(self.node, (self.a1, self.a2, self.b1))])

    def node(self, name, **fields):
        self.nodes.add(name)
        return node(name, 4, name[-2], self.name, **fields)

    def report_ready(self):
        self.settle()
        for name in self.names(state="Admitted"):
            self.do(name, "ready", attempt=1)
        self.settle()

    def close(self):
        # Nodes belong to no namespace, so other tests' flavors could come to use them.
        self.http.delete(f"/v1/namespaces/{self.name}/systemworkloads/agent")
        for name in self.nodes:
            self.http.delete(f"/v1/nodes/{name}")


@pytest.fixture
def site(stack):
    with closing(Site(stack.http)) as site:
        yield site
