"""Fixtures for real servers. Under pytest-xdist each worker has servers of its own."""

import gc
import os
import signal
from contextlib import ExitStack, closing

import pytest

from queueing.tuning import loading
from tests.support.dealing import Dealer, slow_first
from tests.support.servers import Databases, new_postgres, new_redis, running
from tests.support.stack import Stack

_STACKS = pytest.StashKey[list]()


def pytest_configure(config):
    config.addinivalue_line("markers", "leaves_damage: its stack ends with a failing pass, broken rows or no database")
    config.addinivalue_line("markers", "servers: it uses Postgres or Redis; set from the fixtures that it asks for")
    # Tests must never find a real service or database.
    for name in [name for name in os.environ if name.startswith(("QUEUEING_", "PG", "CELERY_"))]:
        del os.environ[name]
    # Tests start many Python processes, and each would compile its imports anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with loading():
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"postgres", "redis"} & set(item.fixturenames):
            item.add_marker("servers")
    if hasattr(config, "workerinput"):
        slow_first(items)


def pytest_xdist_make_scheduler(config, log):
    return Dealer(config, log) if config.getvalue("dist") == "load" else None


def pytest_collection_finish():
    # The scheduler's tests make millions of objects, and each collection would search every imported module again.
    gc.freeze()
    gc.set_threshold(20_000, 5, 10)


def _stacks_of(item):
    used = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Stack)]
    return list(dict.fromkeys(used + item.stash.get(_STACKS, [])))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Whatever a test did with a stack, the invariants hold at its end, and no pass is failing."""
    result = yield
    if not item.get_closest_marker("leaves_damage"):
        for stack in _stacks_of(item):
            assert not (found := stack.new_damage()), "\n".join(found)
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        report.sections += [("stack logs", stack.logs()) for stack in _stacks_of(item)]
    return report


@pytest.fixture(scope="session", autouse=True)
def _no_default_data_folder(tmp_path_factory):
    """Keeps commands away from the developer's own `queueing up`."""
    os.environ["QUEUEING_DATA_DIR"] = str(tmp_path_factory.mktemp("default-data"))


@pytest.fixture(scope="session", autouse=True)
def _children_can_be_interrupted():
    """A shell starts a background job with Ctrl-C ignored. Children would inherit that, but not a handler."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with running(new_postgres(tmp_path_factory.mktemp("postgres"))) as server:
        yield server


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    with running(new_redis(tmp_path_factory.mktemp("redis"))) as server:
        yield server


@pytest.fixture(scope="session")
def databases(postgres):
    with closing(Databases(postgres)) as databases:
        yield databases


@pytest.fixture
def database_url(databases):
    """A new, migrated database."""
    url = databases.migrated()
    yield url
    databases.drop(url)


@pytest.fixture
def empty_database_url(databases):
    url = databases.empty()
    yield url
    databases.drop(url)


@pytest.fixture(scope="session")
def stack(databases, tmp_path_factory):
    """Shared between tests: use names of your own in it, and stop nothing."""
    shared = Stack(tmp_path_factory.mktemp("stack"), databases.migrated(), apis=1, workers=2)
    try:
        shared.start()
        yield shared
    finally:
        shared.close()


@pytest.fixture
def new_stack(request, databases, tmp_path_factory):
    """Starts a stack for this test alone: new_stack(apis=1, workers=1, database_url=None, environment=None)."""
    with ExitStack() as cleanup:

        def start(*, database_url=None, **options):
            if database_url is None:
                database_url = databases.migrated()
                cleanup.callback(databases.drop, database_url)
            own = Stack(tmp_path_factory.mktemp("stack"), database_url, **options)
            cleanup.callback(own.close)
            request.node.stash.setdefault(_STACKS, []).append(own)
            own.start()
            return own

        yield start
