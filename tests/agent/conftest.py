import sys
from contextlib import closing

import pytest

from tests.support.agents import Lab

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
def lab(stack, tmp_path):
    """A team without agents yet."""
    with closing(Lab(stack, tmp_path).open()) as lab:
        yield lab


@pytest.fixture(scope="module")
def busy_lab(stack, tmp_path_factory):
    """A team with two agents of 4 CPUs and 2 GPUs, for tests that use names of their own and leave nothing running."""
    with closing(
        Lab(stack, tmp_path_factory.mktemp("agents")).open(preemption={"withinClusterQueue": "LowerPriority"})
    ) as lab:
        for agent in [lab.agent(each, gpus=2, environment={"AGENTS_SECRET": "s"}).launch() for each in "ab"]:
            agent.wait_ready()
        yield lab
