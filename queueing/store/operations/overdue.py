"""Finds all the work that is due: wake-ups, timers, leases, webhook calls, rollouts and upkeep.

Workers poll this even when the service is idle, so without a backlog it is one cheap statement.
"""

from datetime import datetime
from typing import NamedTuple

from queueing.store.reporting.samples import EVERY
from queueing.store.transaction import Transaction

_OLDEST, _NEWEST = 200, 50
_STUCK_SECONDS = 1.5
# With min() in place of LIMIT 1, Postgres reads all of an index that was empty when its table was last analyzed.
_DUE = f"""
    WITH oldest AS (
        SELECT id, cluster_queue, created_at FROM wakeups
        WHERE created_at <= :woken_before AND cluster_queue NOT IN (
            SELECT q.name FROM domains d JOIN cluster_queues q ON q.domain = d.name WHERE d.retry_at > :now
        ) ORDER BY id LIMIT {_OLDEST}
    ), rolling AS (SELECT domain, created_at FROM rollout_wakeups WHERE created_at <= :woken_before ORDER BY id)
    SELECT ARRAY(SELECT (SELECT domain FROM cluster_queues WHERE name = cluster_queue) FROM oldest
                 GROUP BY 1 ORDER BY min(id)),
           ARRAY(SELECT DISTINCT domain FROM rolling),
           least((SELECT min(created_at) FROM oldest), (SELECT min(created_at) FROM rolling)),
           (SELECT count(*) FROM oldest),
           (SELECT due_at FROM workloads WHERE due_at IS NOT NULL ORDER BY 1 LIMIT 1),
           (SELECT expires_at FROM leases ORDER BY 1 LIMIT 1),
           (SELECT due_at FROM hook_calls ORDER BY 1 LIMIT 1),
           (SELECT due_at FROM rollouts WHERE due_at IS NOT NULL ORDER BY 1 LIMIT 1),
           coalesce(
               (SELECT sampled_at < date_bin('{EVERY}', :now, 'epoch') FROM sampling)
               OR (SELECT id FROM new_events ORDER BY 1 LIMIT 1) IS NOT NULL
               OR (SELECT head - :uncounted >= (SELECT position FROM tallying)
                          OR (SELECT time FROM events WHERE position = trimmed + 1) < :events_before FROM feed)
               OR (SELECT finished_at FROM workloads WHERE finished_at IS NOT NULL ORDER BY 1 LIMIT 1)
                  < :finished_before,
               false
           ),
           (SELECT node FROM agents ORDER BY 1 LIMIT 1) IS NOT NULL
           OR (SELECT id FROM measurement_changes ORDER BY 1 LIMIT 1) IS NOT NULL
"""
_EVERY_WOKEN_GROUP = """
    SELECT d.name FROM domains d, LATERAL (
        SELECT FROM cluster_queues q, LATERAL (
            SELECT FROM wakeups WHERE cluster_queue = q.name AND created_at <= :woken_before LIMIT 1
        ) own WHERE q.domain = d.name LIMIT 1
    ) woken WHERE d.retry_at IS NULL OR d.retry_at <= :now
"""
_LATEST_GROUPS = f"""
    SELECT q.domain FROM wakeups u JOIN cluster_queues q ON q.name = u.cluster_queue JOIN domains d ON d.name = q.domain
    WHERE u.created_at <= :woken_before AND (d.retry_at IS NULL OR d.retry_at <= :now)
    GROUP BY 1 ORDER BY max(u.id) DESC LIMIT {_NEWEST}
"""


class Overdue(NamedTuple):
    groups: list[str]
    """The scheduling groups of the oldest wake-ups, oldest first. If very many have waited long, all others follow."""
    latest: list[str]
    """If `groups` is very long, the groups that were woken last, which should not have to wait for all the others."""
    waited_seconds: float
    """The age of the oldest wake-up."""
    timers: bool
    leases: bool
    hook_calls: bool
    rollouts: bool
    upkeep: bool
    """True if a sample is due, events need to be published or counted, or old rows need to be deleted."""
    agents: bool
    """True if there are agents, or measurements of theirs to add up."""
    next_seconds: float | None
    """The time until the earliest timer, lease, webhook call or rollout is due."""


def find(
    transaction: Transaction,
    woken_before: datetime,
    finished_before: datetime | None,
    events_before: datetime,
    uncounted: int,
) -> Overdue:
    now = transaction.now
    groups, rolling, woken_at, found, *deadlines, upkeep, agents = transaction.rows(
        _DUE,
        now=now,
        woken_before=woken_before,
        finished_before=finished_before,
        events_before=events_before,
        uncounted=uncounted,
    )[0]
    timers, leases, hook_calls, rollouts = (each is not None and each <= now for each in deadlines)
    earliest = min(filter(None, deadlines), default=None)
    waited, until_next = (now - (woken_at or now)).total_seconds(), earliest and (earliest - now).total_seconds()
    if found == _OLDEST and waited >= _STUCK_SECONDS:  # A stuck group may own them all, and hide the others.
        every = transaction.rows(_EVERY_WOKEN_GROUP, now=now, woken_before=woken_before)
        groups = list(dict.fromkeys([*groups, *(row[0] for row in every)]))
    newest = transaction.rows(_LATEST_GROUPS, now=now, woken_before=woken_before) if len(groups) > _OLDEST else []
    latest = [row[0] for row in newest]
    return Overdue(groups + rolling, latest, waited, timers, leases, hook_calls, rollouts, upkeep, agents, until_next)
