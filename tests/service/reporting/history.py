"""A short history that began an hour ago, played through the use cases at chosen seconds."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import psycopg
import pytest

from queueing.local.stack import login_url
from queueing.model.lifecycle import commands
from queueing.service.operations import upkeep
from queueing.store.operations.migrate import DASHBOARD_ROLE, migrate
from queueing.store.transaction import Transaction
from tests.support import quota_builders as build
from tests.support.quota_builders import Quota
from tests.support.service import finish, ready

START = (datetime.now(UTC) - timedelta(hours=1)).replace(second=0, microsecond=0)
GPU = "example.com/gpu"


@contextmanager
def at(seconds):
    """Transactions take this for the database's time. The views still read the real one."""
    moment = START + timedelta(seconds=seconds)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Transaction, "now", property(lambda self: moment, lambda self, real: None), raising=False)
        yield


def apply(service, *manifests):
    service.apply([each for item in manifests for each in (item if isinstance(item, list) else [item])])
    service.settle()


def play(service):
    @contextmanager
    def then(seconds):
        with at(seconds):
            yield
            service.settle()

    apply(
        service,
        build.cohort("root", quota={"std": {"cpu": 2}}),
        build.cohort("left", "root"),
        build.queue("a", {"std": {"cpu": Quota(4, 1, 2), "memory": "8Gi"}}, "left", within="LowerPriority"),
        build.queue("b", {"std": {"cpu": "2500m", "memory": "2G", GPU: 1}}, "root"),
        build.check("capacity"),
        build.queue("hold", {"fast": 4, "slow": 4}, checks={"capacity": None}, **build.race(build.HOLD)),
        build.queue("move", {"fast": 2, "slow": 2}, **build.race(build.MIGRATE)),
        build.local_queue("idle", "b"),
    )
    with at(0):
        service.submit("low", queue="a", count=4, requests={"cpu": 1, "memory": "1Gi"}, labels={"team": "vision"})
    with then(10):
        pass
    with then(70):
        service.change("low", partial(commands.reclaim_pods, counts={"main": 1}))
    with then(100):
        service.submit("high", queue="a", cpu=4, priority=5)
    with then(160):
        service.change("high", finish)
    with at(170):
        service.submit("borrower", queue="a", cpu=2)
    with then(190):
        service.submit("waiter", queue="a", cpu=3)
        service.submit("off", queue="a", active=False)
    with then(200):
        service.submit("winner", queue="hold", cpu=2)
    with then(230):
        service.change("winner", ready("slow"))
    with then(240):
        service.submit("racer", queue="hold")
    with then(300):
        service.submit("first", queue="move", cpu=2)
    with then(310):
        service.submit("mover", queue="move", cpu=2)
    with then(360):
        service.change("first", finish)
    with then(400):
        service.submit("leaver", queue="b", requests={"cpu": "500m", GPU: 1}, gracePeriodSeconds=7200)
    with then(420):
        service.change("leaver", commands.deactivate)
    with at(455):
        upkeep.take_sample(service)


class Dashboard:
    """The dashboard login. In its rows, times are seconds since the start."""

    def __init__(self, url):
        self.connection = psycopg.connect(url, autocommit=True)

    def __call__(self, sql):
        def shown(value):
            return (value - START).total_seconds() if isinstance(value, datetime) else value

        # NOW is the second at which the statement runs, so that what is still growing can be checked exactly.
        now = f"date_part('epoch', statement_timestamp() - '{START}'::timestamptz)"
        return [tuple(map(shown, row)) for row in self.connection.execute(sql.replace("NOW", now))]


@contextmanager
def dashboard_of(database_url):
    migrate(database_url, "only-for-tests")
    dashboard = Dashboard(login_url(database_url, DASHBOARD_ROLE, "only-for-tests"))
    with dashboard.connection:
        yield dashboard
