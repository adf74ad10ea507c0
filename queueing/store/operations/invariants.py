"""Checks the invariants of the stored rows, which must hold after every commit.

The check reads one snapshot and takes no lock, so it may run beside a busy service. What a constraint or an index
already enforces is not repeated here. That usage is within quota is no invariant: a quota may be lowered below it.
"""

from typing import NamedTuple

import psycopg

from queueing.store.database import Database
from queueing.store.transaction import Transaction, as_json

_EXAMPLES = 20
_WORKLOAD = "'workload ' || w.namespace || '/' || w.name"
_VARIANT = f"{_WORKLOAD} || ', variant ' || v.name"
_VARIANTS = "variants v JOIN workloads w ON w.id = v.workload_id"
_CONFIGURED = """
    WITH configured AS (
        SELECT * FROM json_to_recordset(CAST(:queues AS json))
        AS each (name text COLLATE "C", domain text COLLATE "C", layout bigint, pins boolean, keeps_pin boolean,
                 admits boolean)
    )
"""
_RECONFIGURING = """
    EXISTS (SELECT FROM wakeups WHERE cluster_queue = q.name AND causes::jsonb @> '"Reconfigured"')"""
_AWAITS_A_CHECK = "EXISTS (SELECT FROM json_each(v.checks) WHERE coalesce(value->>'state', 'Pending') <> 'Ready')"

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
    "A holder's usage is what its pods ask for": f"""
        SELECT {_VARIANT} FROM {_VARIANTS} WHERE v.reservation IS NOT NULL AND EXISTS (
            SELECT FROM (
                SELECT key, value::numeric FROM json_each_text(v.usage)
                UNION ALL
                SELECT flavor || '/' || resource, - (held->>'count')::numeric
                       * CASE resource WHEN 'pods' THEN 1 ELSE (pods->'requests'->>resource)::numeric END
                FROM json_array_elements(w.pod_sets) pods, LATERAL (SELECT v.assignment->(pods->>'name')) given (held),
                     json_each_text(held->'flavors') flavors (resource, flavor)
            ) amounts (pair, amount) GROUP BY pair HAVING sum(amount) <> 0
        )""",
    "The placements are the nodes of the holders' pod sets": f"""
        SELECT {_WORKLOAD} || ', node ' || node FROM (
            SELECT workload_id, variant, pod_set, node, pods::numeric FROM placements
            UNION ALL SELECT workload_id, name, held.key, nodes.key, - nodes.value::numeric
                      FROM variants, json_each(assignment) held, json_each_text(held.value->'nodes') nodes
                      WHERE reservation IS NOT NULL
        ) pods JOIN workloads w ON w.id = workload_id GROUP BY w.id, variant, pod_set, node HAVING sum(pods) <> 0""",
    "A node's usage, less the vacancies still to be folded in, is what its pods take up": """
        SELECT format('Node %s, %s: counted %s, placed %s', node, resource, sum(counted), sum(placed))
        FROM (
            SELECT node, key, value::numeric, 0 FROM node_usage, json_each_text(usage)
            UNION ALL SELECT node, key, - value::numeric, 0 FROM vacancies, json_each_text(load)
            UNION ALL SELECT node, key, 0, value::numeric FROM placements, json_each_text(usage)
        ) amounts (node, resource, counted, placed)
        GROUP BY node, resource HAVING sum(counted) <> sum(placed)""",
    "Pods on a deleted node are leaving, or a pass is due to see to them": f"""
        SELECT {_VARIANT} || ', node ' || p.node
        FROM {_VARIANTS} JOIN placements p ON (p.workload_id, p.variant) = (v.workload_id, v.name)
        JOIN cluster_queues own ON own.name = w.cluster_queue
        WHERE v.state <> 'Evicting'
          AND p.node NOT IN (SELECT name FROM objects WHERE kind = 'Node' AND body IS NOT NULL)
          AND (own.domain, p.node) NOT IN (
              SELECT q.domain, json_array_elements_text(nodes)
              FROM wakeups JOIN cluster_queues q ON q.name = cluster_queue
          )""",
    "Each Node has a status, and no deleted one has": """
        SELECT 'Node ' || name FROM (
            SELECT name FROM objects WHERE kind = 'Node' AND body IS NOT NULL
            UNION ALL SELECT node FROM node_statuses WHERE status IS NOT NULL
        ) named GROUP BY name HAVING count(*) <> 2""",
    "Each SystemWorkload has a rollout, and only a deleted one's has no status": """
        SELECT 'SystemWorkload ' || namespace || '/' || name FROM (
            SELECT namespace, name FROM objects WHERE kind = 'SystemWorkload' AND body IS NOT NULL
            UNION ALL SELECT namespace, name FROM rollouts WHERE status IS NOT NULL
        ) named GROUP BY namespace, name HAVING count(*) <> 2""",
    "Each instance belongs to a post, and each post to a rollout": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE terms->>'system_workload' IS NOT NULL AND run->>'deleting' IS NULL
        AND id NOT IN (SELECT id FROM posts, unnest(ARRAY[workload_id, leaving_id, ended_id]) id WHERE id IS NOT NULL)
        UNION ALL SELECT 'SystemWorkload ' || namespace || '/' || name || ', node ' || node FROM posts p
        WHERE NOT EXISTS (SELECT FROM rollouts r WHERE (r.namespace, r.name) = (p.namespace, p.name))""",
    "What a budget holds, less the settlements still to be entered, is the cost of its holders' time limits": """
        SELECT format('Budget %s, %s: counted %s, held %s', budget, pair, sum(counted), sum(held))
        FROM (
            SELECT budget, key, value::numeric, 0 FROM accounts, json_each_text(held)
            UNION ALL SELECT budget, key, - value::numeric * hold_seconds * 1000, 0
                      FROM settlements, json_each_text(usage) WHERE hold_seconds IS NOT NULL
            UNION ALL SELECT b.name, key, 0, value::numeric * v.hold_seconds * 1000
                      FROM objects b, variants v JOIN workloads w ON w.id = v.workload_id, json_each_text(v.usage)
                      WHERE b.kind = 'Budget' AND v.hold_seconds IS NOT NULL
                        AND (b.body->'spec'->>'clusterQueue' = w.cluster_queue
                             OR b.body->'spec'->>'namespace' = w.namespace)
        ) amounts (budget, pair, counted, held)
        GROUP BY budget, pair HAVING sum(counted) <> sum(held)""",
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
    "A pending workload waits in line, for a timer or for its dependencies": f"""
        SELECT {_VARIANT} FROM {_VARIANTS}
        WHERE w.state = 'Pending' AND v.state = 'Pending' AND v.shape IS NULL AND w.due_at IS NULL
          AND w.run->'awaits_dependencies' IS NULL""",
    "A dependant waits for something that has yet to end, or for a follow-up": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE state <> 'Finished' AND run->'awaits_dependencies' IS NOT NULL
          AND NOT EXISTS (SELECT FROM follow_ups WHERE namespace = w.namespace)
          AND NOT EXISTS (
              SELECT FROM dependencies d WHERE dependant_id IN (w.id, w.array_id) AND ended_as IS NULL AND (
                  EXISTS (SELECT FROM workloads WHERE id = target_id AND outcome IS NULL AND has_dependants)
                  OR EXISTS (SELECT FROM arrays WHERE id = target_id AND outcome IS NULL)))""",
    "Follow-ups have a wake-up": """
        SELECT DISTINCT 'namespace ' || namespace FROM follow_ups
        WHERE NOT EXISTS (SELECT FROM rollout_wakeups WHERE domain = 'follow-ups/' || namespace)""",
    "No array runs more elements than its maxParallel": """
        SELECT format('array %s/%s', namespace, name) FROM arrays a WHERE (template->'terms'->>'max_parallel')::int < (
            SELECT count(*) FROM workloads WHERE array_id = a.id AND state IN ('QuotaReserved', 'Admitted', 'Evicting')
        ) AND EXISTS (  -- Those that had started before the limit was lowered go on.
            SELECT FROM workloads WHERE array_id = a.id AND state IN ('QuotaReserved', 'Admitted', 'Evicting')
                                    AND id <> ALL(coalesce(kept_elements, '{}'))
        )""",
    "A workload's state agrees with its variants": f"""
        SELECT {_WORKLOAD} || ' is ' || w.state || ', its variants ' || coalesce(string_agg(v.state, ', '), 'none')
        FROM workloads w LEFT JOIN variants v ON v.workload_id = w.id GROUP BY w.id
        HAVING w.state <> coalesce(
                   min(v.state) FILTER (WHERE v.reservation IS NOT NULL),  -- Admitted and Evicting sort first.
                   CASE WHEN w.finished_at IS NOT NULL THEN 'Finished' WHEN w.active THEN 'Pending' ELSE 'Inactive' END)
            OR bool_or((v.state = 'Finished') <> (w.state = 'Finished'))
            OR bool_or(NOT w.active AND v.state IN ('Pending', 'QuotaReserved', 'Admitted'))""",
    "A variant has its workload's queue and priority, unless it has aged in line": f"""
        SELECT {_VARIANT} FROM {_VARIANTS}
        WHERE v.cluster_queue <> w.cluster_queue OR v.priority < w.priority
           OR (v.priority > w.priority AND v.shape IS NULL)""",
    "The pin names the admitted variant, exactly under HoldFirstAdmission": f"""
        {_CONFIGURED}
        SELECT {_WORKLOAD} || ' is pinned to ' || coalesce(w.pinned_variant, 'nothing') || ', and runs on '
               || coalesce(v.name, 'nothing')
        FROM workloads w LEFT JOIN configured q ON q.name = w.cluster_queue
        LEFT JOIN variants v ON v.workload_id = w.id AND v.state IN ('Admitted', 'Evicting')
        WHERE w.pinned_variant IS DISTINCT FROM CASE
            WHEN q.pins AND v.name IS NOT NULL THEN v.name
            WHEN q.keeps_pin AND w.state <> 'Finished' THEN w.pinned_variant END
          -- Work that was admitted before its queue began to race gets its pin from the pass that is due.
          AND (w.pinned_variant IS NOT NULL OR w.layout = q.layout)""",
    "A pinned workload's other variants neither hold quota nor wait": f"""
        SELECT {_VARIANT} FROM {_VARIANTS}
        WHERE v.name <> w.pinned_variant AND (v.reservation IS NOT NULL OR v.shape IS NOT NULL)""",
    "An evicting workload has a deadline, unless it waits for a bridge": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE state = 'Evicting' AND due_at IS NULL AND run->'job' IS NULL""",
    "A workload has an eviction exactly while it is evicting": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE (state = 'Evicting') <> (run->>'eviction' IS NOT NULL)""",
    "A workload's timer fires no later than any of its deadlines": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE state <> 'Finished' AND coalesce(due_at, 'infinity') > (
            SELECT min(deadline::timestamptz) FROM (
                VALUES (run->>'ready_by'), (run->>'must_end_by'), (run->>'requeue_at'),
                       (run->>'protected_until'), (run->>'wake_at'), (run->>'not_before'),
                       (CASE WHEN run->'job' IS NULL
                        THEN coalesce(run->'eviction'->>'unheard_until', run->'eviction'->>'grace_ends_at') END)
                UNION ALL SELECT not_before::text FROM variants WHERE workload_id = w.id AND reservation IS NULL
                UNION ALL SELECT value->>'deadline' FROM variants, json_each(checks)
                          WHERE workload_id = w.id AND state = 'QuotaReserved'
                UNION ALL SELECT coalesce(value->>'unheard_until', value->>'stops_at') FROM json_each(run->'ailing')
            ) deadlines (deadline)
        )""",
    "A running attempt has the lease that its terms ask for": f"""
        SELECT {_WORKLOAD} FROM workloads w
        WHERE state IN ('Admitted', 'Evicting') AND (terms->>'lease_seconds')::bigint > 0 AND run->'pods' IS NULL
          AND NOT EXISTS (SELECT FROM leases l WHERE (l.workload_id, l.attempt) = (w.id, w.attempt))""",
    "A node is silent exactly while its agent is": """
        SELECT 'node ' || node FROM agents
        FULL JOIN (SELECT * FROM node_statuses WHERE status->'agent' IS NOT NULL) s USING (node)
        WHERE silent IS DISTINCT FROM (status->'agent'->'silentSince' IS NOT NULL) OR status IS NULL""",
    "Only a holder can be starting": f"""
        SELECT {_WORKLOAD} FROM workloads w
        WHERE starting AND state NOT IN ('QuotaReserved', 'Admitted', 'Evicting')""",
    "An admitted variant has passed its checks": f"""
        SELECT {_VARIANT} FROM {_VARIANTS} WHERE v.state = 'Admitted' AND {_AWAITS_A_CHECK}""",
    "A reservation that has passed its checks is admitted, unless its workload or its queue must wait": f"""
        {_CONFIGURED}
        SELECT {_VARIANT} FROM {_VARIANTS} JOIN configured q ON q.name = w.cluster_queue
        WHERE v.state = 'QuotaReserved' AND NOT {_AWAITS_A_CHECK}
          AND w.state <> 'Evicting' AND q.admits AND NOT {_RECONFIGURING}""",
    "An unfinished workload's pods carry its labels": f"""
        SELECT {_WORKLOAD} FROM workloads w JOIN submissions s ON s.workload_id = w.id
        WHERE state <> 'Finished' AND coalesce(run::jsonb->'labels', '{{}}') <> s.labels""",
    "A workload keeps what was submitted": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE NOT EXISTS (SELECT FROM submissions WHERE workload_id = w.id)""",
    "Each ClusterQueue is in the domain that its cohorts and nodes give it": f"""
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
        WHERE w.state <> 'Finished' AND w.layout <> q.layout AND NOT {_RECONFIGURING}""",
    "An unfinished workload's LocalQueue leads to its ClusterQueue": f"""
        SELECT {_WORKLOAD} FROM workloads w WHERE state <> 'Finished' AND (namespace, queue, cluster_queue) NOT IN (
            SELECT namespace, name, body->'spec'->>'clusterQueue' FROM objects
            WHERE kind = 'LocalQueue' AND body IS NOT NULL
        )""",
    "A webhook call has its AdmissionCheck": """
        SELECT DISTINCT 'AdmissionCheck ' || check_name FROM hook_calls WHERE check_name NOT IN (
            SELECT name FROM objects WHERE kind = 'AdmissionCheck' AND body->'spec'->'webhook' IS NOT NULL
        )""",
    "No number that is in use can be handed out again": """
        SELECT format('%s %s, with the counter at %s', what, used, counter) FROM (VALUES
            ('workload', (SELECT max(id) FROM workloads), (SELECT last_value FROM numbers)),
            ('reservation', (SELECT max(reservation) FROM variants), (SELECT last_value FROM numbers)),
            ('revision', (SELECT max(revision) FROM objects), (SELECT max(revision) FROM catalog))
        ) counters (what, used, counter) WHERE used > counter""",
    "Each table of counters has one row": """
        SELECT format('%s has %s', name, found) FROM (VALUES
            ('catalog', (SELECT count(*) FROM catalog)), ('feed', (SELECT count(*) FROM feed)),
            ('sampling', (SELECT count(*) FROM sampling)), ('tallying', (SELECT count(*) FROM tallying)),
            ('contact', (SELECT count(*) FROM contact)), ('repairs', (SELECT count(*) FROM repairs))
        ) tables (name, found) WHERE found <> 1""",
    "The metrics have counted no event that is yet to come": """
        SELECT format('counted up to %s of %s', position, head) FROM tallying, feed WHERE position > head""",
    "The event feed has no gaps": """
        SELECT format('%s events are kept between %s and %s', kept, trimmed, head)
        FROM feed, (SELECT count(*) AS kept, min(position) AS oldest, max(position) AS newest FROM events) found
        WHERE kept <> head - trimmed OR oldest <> trimmed + 1 OR newest <> head""",
}
COUNT = len(_RULES)


class Violation(NamedTuple):
    rule: str
    subject: str


def violations(database: Database) -> list[Violation]:
    """Returns the first few violations of each rule."""

    def work(transaction: Transaction) -> list[Violation]:
        transaction.allow_scans()  # The rules read whole tables, and may take long.
        for limit in ("statement_timeout", "idle_in_transaction_session_timeout"):
            transaction.run(f"SET LOCAL {limit} = 0")
        return check(transaction)

    return database.once(work, "REPEATABLE READ")


def check(transaction: Transaction) -> list[Violation]:
    transaction.observe()
    catalog = transaction.catalog
    queues = as_json(
        [
            {
                "name": queue.name,
                "domain": catalog.scheduling_group_of(queue.name),
                "layout": queue.layout,
                "pins": bool(queue.race and queue.race.holds_first_admission),
                "keeps_pin": bool(queue.race and queue.race.keeps_flavor),
                "admits": queue.inactive is None,
            }
            for queue in (catalog.queue(key.name) for key in catalog.of_kind("ClusterQueue"))
        ]
    )
    found = []
    transaction.run("SAVEPOINT rules")
    for rule, statement in _RULES.items():
        try:
            rows = transaction.rows(f"{statement} LIMIT {_EXAMPLES}", queues=queues)
        except psycopg.DataError as error:
            # Damage that one rule cannot even read must not hide what the others find.
            transaction.run("ROLLBACK TO SAVEPOINT rules")
            rows = [[f"a row cannot be read ({error.diag.message_primary})"]]
        found += [Violation(rule, row[0]) for row in rows]
    return found
