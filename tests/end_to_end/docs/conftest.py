from contextlib import ExitStack
from functools import cache

import pytest

from queueing.cli.kinds import KINDS, SYSTEM_WORKLOADS, WORKLOADS
from queueing.cli.targets import Target
from queueing.client import Client, Conflict, NotFound
from queueing.local.account import server_account
from queueing.local.binaries import postgres_folder
from tests.end_to_end.docs.reader import Reader
from tests.support.commands import Up


class Services:
    """Hands out an empty `queueing up`: the last one if it can be emptied, since starting one takes seconds."""

    def __init__(self, tmp_path_factory):
        self._tmp_path_factory = tmp_path_factory
        self._up = None
        self.cleanup = ExitStack()

    def empty_one(self):
        if not (self._up and _emptied(self._up)):
            self.cleanup.close()
            self._up = self.cleanup.enter_context(Up(self._tmp_path_factory.mktemp("docs") / "data"))
            self._up.psql_folder = postgres_folder(server_account())
        return self._up


def _emptied(up):
    with Client(up.variables["QUEUEING_URL"], up.variables["QUEUEING_TOKEN"]) as client:
        # First, or they would replace their instances.
        for item in client.list_objects(SYSTEM_WORKLOADS.plural):
            target = Target.of(SYSTEM_WORKLOADS, item)
            client.delete_object(SYSTEM_WORKLOADS.plural, target.name, namespace=target.scope)
        assert client.settled()
        for workload in list(client.list_workloads()):
            client.delete(workload.name, namespace=workload.namespace)
        # Nothing runs them, so nothing else would end their grace periods.
        for workload in list(client.list_workloads(state="Evicting")):
            client.release(workload.name, namespace=workload.namespace, attempt=workload.admission.attempt)
        for array in client.list_arrays():
            client.delete_array(array.name, namespace=array.namespace)
        for kind in (each for each in KINDS if each is not WORKLOADS):
            for target in (Target.of(kind, item) for item in client.list_objects(kind.plural)):
                try:
                    client.delete_object(kind.plural, target.name, namespace=target.scope)
                except NotFound:
                    assert kind.name == "Configuration"
                except Conflict:
                    return False
        return not (list(client.list_workloads()) or client.list_arrays())


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    services = Services(tmp_path_factory)
    with services.cleanup:
        yield services


@pytest.fixture
def reader(services, tmp_path):
    with Reader(cache(services.empty_one), tmp_path) as reader:
        yield reader
