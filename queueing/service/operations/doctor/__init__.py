"""Runs the checks of `queueing doctor`. They change nothing, and take no lock that the service waits for."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cache, partial
from typing import NamedTuple

from queueing.service.operations.doctor import agents, bridges, findings, machines, postgres, redis, work
from queueing.service.operations.doctor.findings import Check, Finding, Status, Verdict, skipped
from queueing.store.database import Database
from queueing.store.operations import diagnostics
from queueing.store.workloads import feed

_OF_SERVER = (postgres.settings, postgres.transactions, postgres.locks)
_OF_ROWS = {
    "workers": work.liveness,
    "wakeups": work.wakeups,
    "timers": work.timers,
    "webhooks": work.webhooks,
    "agents": agents.check,
    "machines": machines.check,
    "bridges": bridges.check,
    "domains": work.passes,
    "invariants": work.consistency,
    "dashboard": postgres.dashboard,
}


class Servers(NamedTuple):
    database_url: str
    redis_url: str | None = None
    listen_url: str | None = None


FeedHead = Callable[[], int]
ApiCheck = Callable[[FeedHead | None], Iterator[Verdict]]
"""It gets a function that reads the feed's head from the database, or None if the database cannot be read."""


def examine(servers: Servers, api: ApiCheck | None = None, seconds: float = 60) -> Iterator[Finding]:
    """Yields at least one finding for every check. A check whose prerequisite has failed is reported as skipped."""
    with ExitStack() as cleanup:
        yield from _examine(servers, api, seconds, cleanup)


def _examine(servers: Servers, api: ApiCheck | None, seconds: float, cleanup: ExitStack) -> Iterator[Finding]:
    url, redis_url = servers.database_url, servers.redis_url
    passed: set[str] = set()

    def run(name: str, check: Check, *needs: str, quoting: str = url) -> list[Finding]:
        if missing := next((each for each in needs if each not in passed), None):
            return [Finding(name, skipped(f"It needs the check `{missing}` to pass."))]
        found = findings.run(name, check, seconds, quoting)
        if found[0].verdict.status is Status.OK:
            passed.add(name)
        return found

    @cache
    def database() -> Database:
        # The pool is large because a check that has timed out keeps its connection. Each is opened only when needed.
        return cleanup.enter_context(closing(Database(url, connections=20)))

    def on_database(check: Callable[[Database, float], Iterator[Verdict]]) -> Check:
        return lambda: check(database(), seconds)

    def feed_head() -> int:
        return diagnostics.read(database(), feed.extent, seconds).head

    def tasks(database: Database, seconds: float) -> Iterator[Verdict]:
        return redis.tasks(redis_url or "", work.served_queues(database, seconds))

    yield from run("postgres", partial(postgres.connection, url, database, seconds))
    yield from run("pooler", partial(postgres.pooler, url), "postgres")
    yield from run("notifications", partial(postgres.notifications, url, servers.listen_url), "postgres")
    for check in _OF_SERVER:
        yield from run(check.__name__, on_database(check), "postgres")
    yield from run("schema", on_database(postgres.schema), "postgres")
    for name, of_rows in _OF_ROWS.items():
        yield from run(name, on_database(of_rows), "postgres", "schema")
    if redis_url:
        yield from run("redis", partial(redis.connection, redis_url), quoting=redis_url)
    else:
        yield Finding("redis", skipped("QUEUEING_REDIS_URL is not set."))
    yield from run("tasks", on_database(tasks), "postgres", "schema", "redis")
    if api:
        yield from run("api", partial(api, feed_head if "schema" in passed else None))
    else:
        yield Finding("api", skipped("QUEUEING_URL is not set."))


def damage(database: Database) -> list[str]:
    """Returns the problems that neither load nor an outage can explain: broken invariants, and passes that raise."""
    verdicts = (*work.consistency(database, 60), *work.passes(database, 60))
    return [each.message for each in verdicts if each.status is not Status.OK]
