"""What must be true of the rows after every commit, recomputed from the rows alone.

The check reads one snapshot and takes no lock, so it may run beside a busy service. What a constraint or an index
already enforces is not repeated here.
"""

from typing import NamedTuple

from queueing.store.database import Database, Transaction, as_json

_EXAMPLES = 20
_WORKLOAD = "'workload ' || w.namespace || '/' || w.name"
_VARIANT = f"{_WORKLOAD} || ', variant ' || v.name"
_VARIANTS = "variants v JOIN workloads w ON w.id = v.workload_id"
_CONFIGURED = """
    WITH configured AS (
        SELECT * FROM json_to_recordset(CAST(:queues AS json))
        AS each (name text COLLATE "C", domain text COLLATE "C", layout bigint, pins boolean, keeps_pin boolean)
    )
"""

# Each statement returns one line for each violation.
_RULES = {
    "Usage, less the releases still to be folded in, is what the holders hold": """
        SELECT format('ClusterQueue %s, %s: counted %s, held %s', queue, pair, sum(counted), sum(held))
        FROM (
            SELECT name, key, value::numeric, 0 FROM cluster_queues, jsonb_each_text(usage)
            UNION ALL SELECT cluster_queue, key, - value::numeric, 0 FROM wakeups, json_each_text(released)
            UNION ALL SELECT cluster_queue, key, 0, value::numeric FROM variants, json_each_text(usage)
                      WHERE reservation IS NOT NULL
        ) amounts (queue, pair, counted, held)
        GROUP BY queue, pair HAVING sum(counted) <> sum(held)""",
    "Only holders have flavors and usage": f"""
        SELECT {_VARIANT} FROM {_VARIANTS}
        WHERE (v.reservation IS NULL) <> (v.assignment::jsonb = '{{}}')
           OR (v.reservation IS NULL AND v.usage::jsonb <> '{{}}')""",
    "No two holders share a reservation": """
        SELECT 'reservation ' || reservation FROM variants WHERE reservation IS NOT NULL
        GROUP BY reservation HAVING count(*) > 1""",
    "A waiting variant's shape is known, or named by a wake-up": f"""
        SELECT {_VARIANT} FROM {_VARIANTS} WHERE v.shape IS NOT NULL AND NOT EXISTS (
            SELECT FROM (
                SELECT cluster_queue, key FROM shapes
                UNION ALL SELECT cluster_queue, json_array_elements_text(shapes)::bigint FROM wakeups
            ) known WHERE (known.cluster_queue, known.key) = (v.cluster_queue, v.shape)
        )""",
    "A pending workload waits in line, or for a timer": f"""
        SELECT {_VARIANT} FROM {_VARIANTS}
        WHERE w.state = 'Pending' AND v.state = 'Pending' AND v.shape IS NULL AND w.due_at IS NULL""",
    "A workload's state agrees with its variants": f"""
        SELECT {_WORKLOAD} || ' is ' || w.state || ', its variants ' || coalesce(string_agg(v.state, ', '), 'none')
        FROM workloads w LEFT JOIN variants v ON v.workload_id = w.id GROUP BY w.id
        HAVING w.state <> coalesce(
                   min(v.state) FILTER (WHERE v.reservation IS NOT NULL),  -- Admitted and Evicting sort first.
                   CASE WHEN w.finished_at IS NOT NULL THEN 'Finished' WHEN w.active THEN 'Pending' ELSE 'Inactive' END)
            OR bool_or((v.state = 'Finished') <> (w.state = 'Finished'))
            OR bool_or(NOT w.active AND v.state IN ('Pending', 'QuotaReserved', 'Admitted'))""",
    "A variant has its workload's queue and priority": f"""
        SELECT {_VARIANT} FROM {_VARIANTS} WHERE (v.cluster_queue, v.priority) <> (w.cluster_queue, w.priority)""",
    "The pin names the admitted variant, exactly under HoldFirstAdmission": f"""
        {_CONFIGURED}
        SELECT {_WORKLOAD} || ' is pinned to ' || coalesce(w.pinned_variant, 'nothing') || ', and runs on '
               || coalesce(v.name, 'nothing')
        FROM workloads w LEFT JOIN configured q ON q.name = w.cluster_queue
        LEFT JOIN variants v ON v.workload_id = w.id AND v.state IN ('Admitted', 'Evicting')
        WHERE w.pinned_variant IS DISTINCT FROM CASE
            WHEN q.pins AND v.name IS NOT NULL THEN v.name
            WHEN q.keeps_pin AND w.state <> 'Finished' THEN w.pinned_variant END""",
    "A pinned workload's other variants neither hold quota nor wait": f"""
        SELECT {_VARIANT} FROM {_VARIANTS}
        WHERE v.name <> w.pinned_variant AND (v.reservation IS NOT NULL OR v.shape IS NOT NULL)""",
    "An evicting workload has a deadline": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE state = 'Evicting' AND due_at IS NULL""",
    "A workload keeps what was submitted": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE NOT EXISTS (SELECT FROM submissions WHERE workload_id = w.id)""",
    "Each ClusterQueue is in the domain that its cohorts give it": f"""
        {_CONFIGURED}
        SELECT format('ClusterQueue %s: stored %L, configured %L', name, stored.domain, configured.domain)
        FROM cluster_queues stored FULL JOIN configured USING (name)
        WHERE stored.domain IS DISTINCT FROM configured.domain""",
    "Nothing unfinished names a ClusterQueue that is gone": f"""
        SELECT what || ' of ClusterQueue ' || cluster_queue FROM (
            SELECT {_WORKLOAD}, cluster_queue FROM workloads w WHERE state <> 'Finished'
            UNION ALL SELECT 'a wake-up', cluster_queue FROM wakeups
            UNION ALL SELECT 'a shape', cluster_queue FROM shapes
        ) users (what, cluster_queue) WHERE NOT EXISTS (SELECT FROM cluster_queues WHERE name = cluster_queue)""",
    "A workload has its queue's variants, or a pass is due to see to it": f"""
        {_CONFIGURED}
        SELECT {_WORKLOAD} FROM workloads w JOIN configured q ON q.name = w.cluster_queue
        WHERE w.state <> 'Finished' AND w.layout <> q.layout
          AND NOT EXISTS (SELECT FROM wakeups WHERE cluster_queue = q.name AND causes::jsonb @> '"Reconfigured"')""",
    "The event feed has no gaps": """
        SELECT format('%s events are kept between %s and %s', kept, trimmed, head)
        FROM feed, (SELECT count(*) AS kept, min(position) AS oldest, max(position) AS newest FROM events) found
        WHERE kept <> head - trimmed OR oldest <> trimmed + 1 OR newest <> head""",
}


class Violation(NamedTuple):
    rule: str
    subject: str


def violations(database: Database) -> list[Violation]:
    """Empty when all is well. Gives the first few violations of each rule."""
    return database.once(_check, "REPEATABLE READ")


def _check(transaction: Transaction) -> list[Violation]:
    # Without the usual planner settings, which suit statements that follow an index; these read whole tables.
    transaction.observe()
    catalog = transaction.catalog
    queues = as_json(
        [
            {
                "name": queue.name,
                "domain": catalog.domain_of(queue.name),
                "layout": queue.layout,
                "pins": bool(queue.race and queue.race.holds_first_admission),
                "keeps_pin": bool(queue.race and queue.race.keeps_flavor),
            }
            for queue in (catalog.queue(key.name) for key in catalog.of_kind("ClusterQueue"))
        ]
    )
    return [
        Violation(rule, row[0])
        for rule, statement in _RULES.items()
        for row in transaction.rows(f"{statement} LIMIT {_EXAMPLES}", queues=queues)
    ]
