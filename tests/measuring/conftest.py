import sys
from contextlib import closing

import pytest

from tests.measuring import history
from tests.service.reporting.history import dashboard_of
from tests.support.agents import Lab
from tests.support.service import after_playing, service

__all__ = ["service"]

collect_ignore = [] if sys.platform == "linux" else ["test_agents.py"]


@pytest.fixture
def lab(stack, tmp_path):
    with closing(Lab(stack, tmp_path).open()) as lab:
        yield lab


@pytest.fixture(scope="session")
def measured_service(databases):
    """The service after the history. Shared between tests: change nothing in it."""
    yield from after_playing(history.play, databases)


@pytest.fixture(scope="session")
def login(measured_service):
    with dashboard_of(measured_service.database.url) as dashboard:
        yield dashboard
