from contextlib import closing

import pytest

from queueing.client import Client
from tests.client.teams import Team
from tests.execution.runners import Runners
from tests.support.stack import Stack


@pytest.fixture(scope="package")
def own_stack(databases, tmp_path_factory):
    """For tests that stop the API or apply a Configuration. Each leaves it as it found it."""
    with closing(Stack(tmp_path_factory.mktemp("stack"), databases.migrated())) as own:
        own.start()
        yield own


@pytest.fixture
def client(stack):
    with Client(stack.url, stack.token) as client:
        yield client


@pytest.fixture
def team(client):
    return Team(client)


@pytest.fixture
def runners(team, tmp_path):
    with closing(Runners(team, tmp_path)) as runners:
        yield runners
