"""Reads which scheduling groups have wake-ups, and so still need a pass. It also keeps those of brief runs."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from queueing.model.dependencies import namespace_of_follow_ups
from queueing.model.instances import rollout_of
from queueing.model.states import Reason
from queueing.scheduling.snapshot import QueueState
from queueing.store.transaction import Transaction, Writes

POSTPONED = "clock_timestamp() + interval '0.5 seconds'"
"""The `created_at` of a wake-up that waits for a locked workload, so that workers pause between their tries."""
IS_FOR_LATER = f"""created_at > clock_timestamp() AND causes::text = '["{Reason.CONTINUED}"]'"""
"""A condition on a wake-up: it is dated to the end of a brief run, and no pass consumes it before."""

_ADD = f"""
    INSERT INTO wakeups (cluster_queue, created_at, origin, causes, shapes, released)
    SELECT each->>0, (each->>1)::timestamptz, (each->>2)::bigint, '["{Reason.CONTINUED}"]', '[]', '{{}}'
    FROM json_array_elements(CAST(:begun_waits AS json)) each"""
_DROP = """
    DELETE FROM wakeups USING json_array_elements(CAST(:ended_waits AS json)) each
    WHERE cluster_queue = (each->>0) COLLATE "C" AND created_at = (each->>1)::timestamptz"""


class Outstanding(NamedTuple):
    newest: int
    """The highest id of any wake-up that exists."""
    oldest_by_domain: dict[str, int]
    """The lowest origin of each group's wake-ups. That is a wake-up's id, or the id of the one that it continues."""


def outstanding(transaction: Transaction) -> Outstanding:
    rows = transaction.rows(
        """
        SELECT q.domain, min(u.origin), max(u.id)
        FROM (SELECT cluster_queue, min(coalesce(origin, id)) AS origin, max(id) AS id FROM wakeups GROUP BY 1) u
        JOIN cluster_queues q ON q.name = u.cluster_queue GROUP BY q.domain
        UNION ALL SELECT domain, min(coalesce(origin, id)), max(id) FROM rollout_wakeups GROUP BY 1
        """
    )
    return Outstanding(max((row[2] for row in rows), default=0), {row[0]: row[1] for row in rows})


def has_wakeups(transaction: Transaction, group: str) -> bool:
    """Ignores postponed wake-ups, which the sweep picks up later."""
    has_queues = not (rollout_of(group) or namespace_of_follow_ups(group))
    source = "cluster_queues q JOIN wakeups ON cluster_queue = q.name" if has_queues else "rollout_wakeups"
    statement = f"SELECT 1 FROM {source} WHERE domain = :group AND created_at <= clock_timestamp() LIMIT 1"
    return bool(transaction.value(statement, group=group))


def for_brief_runs(before: Iterable[QueueState], changed: Sequence[QueueState], origin: int | None) -> Writes:
    """Keeps a wake-up for each moment at which a preemptor will evict, so that `/v1/settled` waits for it."""
    names = {each.name for each in changed}
    old, new = _waits(each for each in before if each.name in names), _waits(changed)
    return {"begun_waits": (_ADD, [(*each, origin) for each in new - old]), "ended_waits": (_DROP, old - new)}


def _waits(queues: Iterable[QueueState]) -> set[tuple[str, datetime]]:
    return {(queue.name, each.evicts_at) for queue in queues for each in queue.preemptors if each.evicts_at}
