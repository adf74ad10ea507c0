import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from bench.kubernetes.control_plane import ControlPlane
from queueing.client import Client
from tests.end_to_end.kubernetes.team import Team


@pytest.fixture(scope="session")
def clusters(tmp_path_factory):
    """Each has the manifests of deploy/kubernetes."""
    with ExitStack() as cleanup:
        planes = {
            name: cleanup.enter_context(closing(ControlPlane(tmp_path_factory.mktemp(name))))
            for name in ("east", "west")
        }
        for each in planes.values():
            each.launch()
        with ThreadPoolExecutor() as pool:
            list(pool.map(ControlPlane.install, planes.values()))
        yield planes


@pytest.fixture(scope="session")
def tokens(stack):
    with Client(stack.url, stack.token) as admin:
        return {
            name: admin.create_token(name, "bridge", flavors=[name, f"{name}-racks"]).token for name in ("east", "west")
        }


@pytest.fixture
def team(stack, clusters, tokens):
    with closing(Team(stack, clusters, tokens, f"t{os.urandom(4).hex()}")) as team:
        yield team
