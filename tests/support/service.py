"""The use cases in the test's own process, on real Postgres. No pass runs until the test asks for one."""

import json
import time
from functools import partial

import psycopg
import pytest

from queueing.manifests import read_bundle, read_documents, read_submission
from queueing.model.errors import QueueingError
from queueing.model.lifecycle import check_reports, commands
from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import CheckState
from queueing.service.config import apply as applying
from queueing.service.context import Service
from queueing.service.operations.doctor import damage
from queueing.service.pipelines import submitting as pipelines
from queueing.service.scheduling import admission, progress
from queueing.service.workloads import changes, events, lookups
from queueing.service.workloads import submissions as submitting
from queueing.store.database import Database


class NoWorkers:
    def groups(self, names):
        pass

    def hooks(self):
        pass


class InProcess(Service):
    """Workloads are in the namespace `default`, and go to the LocalQueue `team` unless told otherwise."""

    def __init__(self, url):
        super().__init__(Database(url), NoWorkers())

    def apply(self, manifests):
        return applying.apply(self, bundle(manifests))

    def submit(self, *names, **fields):
        for result in pipelines.submit(self, submissions(*names, **fields)):
            _unless_refused(result)

    def change(self, name, transition):
        return _unless_refused(*changes.change(self, [changes.Change("default", name, transition)]))

    def get(self, name):
        return _unless_refused(*lookups.get(self, [("default", name)]))

    def states(self, *names):
        return [self.get(name)["state"] for name in names]

    def variants(self, name):
        return {variant["name"]: variant["state"] for variant in self.get(name)["variants"]}

    def woken(self):
        """The domains that have wake-ups."""
        return sorted(progress.progress(self).outstanding.oldest_by_domain)

    def settle(self):
        for _ in range(200):
            if not (domains := self.woken()):
                return
            for domain in domains:
                if not admission.admit(self, domain) and domain in self.woken():
                    time.sleep(0.02)  # Its wake-up is postponed, as while a preemptor waits out a brief run.
        raise AssertionError(f"Not at rest: {self.sql('SELECT name, error FROM domains')}")

    def events(self, name=None, type=None):
        head = events.catch_up(self, None, 0)[0].head
        every = [json.loads(entry.json) for entry in events.between(self, 0, head, head, None)]
        return [each for each in every if name in (None, each["name"]) and type in (None, each["type"])]

    def sql(self, statement, *parameters):
        with psycopg.connect(self.database.url, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None


def bundle(manifests):
    return read_bundle(read_documents(json.dumps(manifests).encode()))


def submissions(*names, queue="team", cpu=1, **fields):
    documents = ({"name": name, "queue": queue, "requests": {"cpu": cpu}, **fields} for name in names)
    return [submitting.named(read_submission(each)) for each in documents]


def ready(flavor=None, check="capacity"):
    return partial(
        check_reports.report, report=check_reports.Report(check, CheckState.READY, flavor=flavor), fence=Fence()
    )


finish = commands.finish


def _unless_refused(result):
    if isinstance(result, QueueingError):
        raise result
    return result


def after_playing(play, databases):
    """The body of a fixture: a service on a database of its own, on which `play` has made a history."""
    shared = InProcess(databases.migrated())
    try:
        play(shared)
        yield shared
    finally:
        shared.database.close()


@pytest.fixture
def service(database_url):
    """Whatever the test does, the invariants must hold at its end, and no pass may have failed."""
    service = InProcess(database_url)
    try:
        yield service
        assert not (found := damage(service.database)), found
    finally:
        service.database.close()
