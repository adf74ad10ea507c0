import pytest

from tests.service.reporting import cluster, fleet, timed
from tests.service.reporting.history import dashboard_of, play
from tests.support.service import after_playing, service

__all__ = ["service"]


@pytest.fixture(scope="session")
def played(databases):
    """The service after the history. Shared between tests: change nothing in it."""
    yield from after_playing(play, databases)


@pytest.fixture(scope="session")
def known(played):
    """The dashboard login, on the history."""
    with dashboard_of(played.database.url) as dashboard:
        yield dashboard


@pytest.fixture(scope="session")
def fleet_played(databases):
    """A service with nodes. Shared between tests: change nothing in it."""
    yield from after_playing(fleet.play, databases)


@pytest.fixture(scope="session")
def placed(fleet_played):
    """The dashboard login, on the service with nodes."""
    with dashboard_of(fleet_played.database.url) as dashboard:
        yield dashboard


@pytest.fixture(scope="session")
def time_played(databases):
    """A service with budgets, a reservation and past use. Shared between tests: change nothing in it."""
    yield from after_playing(timed.play, databases)


@pytest.fixture(scope="session")
def scheduled(time_played):
    """The dashboard login, on the service that schedules by time."""
    with dashboard_of(time_played.database.url) as dashboard:
        yield dashboard


@pytest.fixture(scope="session")
def cluster_played(databases):
    """A service with waiting work, checks, workers and agents. Shared between tests: change nothing in it."""
    yield from after_playing(cluster.play, databases)


@pytest.fixture(scope="session")
def cluster_login(cluster_played):
    with dashboard_of(cluster_played.database.url) as dashboard:
        yield dashboard


@pytest.fixture
def operated(cluster_played, cluster_login):
    """The dashboard login, on that service, whose signs of life are fresh."""
    cluster.show_life(cluster_played)
    return cluster_login


@pytest.fixture
def dashboard(service):
    """The dashboard login, on the test's own service."""
    with dashboard_of(service.database.url) as dashboard:
        yield dashboard
