"""Forcing one order of events on concurrent transactions. The time limits only turn a hang into a failure."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import wait_until

_PATIENCE = 30


class Paused:
    """Stands in for a function. The first call does the work, and then returns only once it is resumed."""

    def __init__(self, function):
        self._function = function
        self._reached, self._resumed = threading.Event(), threading.Event()
        self.calls = 0

    def __call__(self, *arguments, **options):
        self.calls += 1
        result = self._function(*arguments, **options)
        if not self._reached.is_set():
            self._reached.set()
            assert self._resumed.wait(_PATIENCE)
        return result

    def wait(self):
        assert self._reached.wait(_PATIENCE)

    def resume(self):
        self._resumed.set()


class Threads:
    def __init__(self, service):
        self._service = service
        self._pool = ThreadPoolExecutor(16)
        self._pauses = []

    def pause(self, function):
        self._pauses.append(Paused(function))
        return self._pauses[-1]

    def start(self, function, *arguments, until=None, **options):
        """Returns a future: at once, or when the thread has reached the pause `until`."""
        future = self._pool.submit(function, *arguments, **options)
        if until:
            until.wait()
        return future

    def as_far_as_it_gets(self, function, *arguments, **options):
        """Returns a future when its transaction waits for a lock or is over, so a missing lock shows in the outcome."""
        before = self._waiting_sessions()
        future = self.start(function, *arguments, **options)
        wait_until(lambda: future.done() or self._waiting_sessions() > before)
        return future

    def close(self):
        for pause in self._pauses:
            pause.resume()
        self._pool.shutdown()

    def _waiting_sessions(self):
        return self._service.sql(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        )[0][0]


@pytest.fixture
def threads(service):
    threads = Threads(service)
    yield threads
    threads.close()
