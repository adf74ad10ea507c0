CREATE TABLE explained_queues (
    cluster_queue text COLLATE "C" PRIMARY KEY,
    version text,
    is_lasting boolean NOT NULL,
    is_complete boolean NOT NULL,
    checked_at timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    reason text,
    message text
);

CREATE TABLE reasons (
    subject bigint,
    is_shape boolean,
    cluster_queue text COLLATE "C",
    precedence integer NOT NULL,
    reason text,
    message text,
    PRIMARY KEY (subject, is_shape, cluster_queue)
);
CREATE INDEX reasons_by_queue ON reasons (cluster_queue);

/* The building blocks of the view. They are not part of the interface. Each gives a reason and a message, in the words
   of queueing/scheduling/explain/workload.py. */

CREATE FUNCTION time_of(moment timestamptz) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"');

/* `awaited` begins with the dependency's number, in ten characters, so that the least is the one that was named first. */

CREATE VIEW awaited_targets AS
SELECT dependant_id, CASE WHEN ended_as IS NULL THEN
    lpad(number::text, 10, '0') || name || ' to '
    || CASE wanted WHEN 'Succeeded' THEN 'succeed' WHEN 'Failed' THEN 'fail' ELSE 'end' END
END AS awaited FROM dependencies;

CREATE FUNCTION dependency_blocker(first text, waiting bigint, total bigint) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY['WaitingForDependency', CASE waiting
    WHEN 0 THEN 'It is not queued until its dependencies are met.'
    WHEN 1 THEN format('It waits for %s.', substr(first, 11))
    ELSE format('It waits for %s, and for %s more of its %s dependencies.', substr(first, 11),
                to_char(waiting - 1, 'FM999,999,999'), to_char(total, 'FM999,999,999'))
END];

CREATE VIEW queue_blockers AS
WITH problems AS MATERIALIZED (SELECT * FROM queue_problems)
SELECT namespace, queue, CASE
    WHEN d.failures > 0 THEN ARRAY[
        'PassFailed', format('The scheduler has failed on its queue %s times in a row; tell an operator.', d.failures)
    ]
    WHEN p.reason IS NOT NULL THEN ARRAY[
        replace(p.reason, 'Stopped', 'ClusterQueueStopped'), format('ClusterQueue %s admits nothing: %s.', q.name, cause)
    ]
    WHEN stop_policy <> 'None' THEN ARRAY[
        'LocalQueueStopped', format('LocalQueue %s is stopped: its stopPolicy is %s.', queue, stop_policy)
    ]
    ELSE ARRAY[
        'NamespaceNotSelected',
        format('The namespaceSelector of ClusterQueue %s does not match namespace %s.', q.name, namespace)
    ]
END AS blocker
FROM local_queue_rules l JOIN cluster_queues q ON q.name = l.cluster_queue JOIN domains d ON d.name = q.domain
     LEFT JOIN problems p ON p.cluster_queue = q.name
WHERE d.failures > 0 OR p.reason IS NOT NULL OR stop_policy <> 'None' OR NOT is_selected;

/* The precedences are those of queueing/scheduling/explain/summary.py. Mostly the best variant has the answer. That
   case is a join, since to look at the variants of one workload after another takes several times as long. */

-- Why each workload waits that is Pending, QuotaReserved or Inactive. No row is over a minute old.
CREATE VIEW dashboard.pending_reasons AS
WITH stopped AS MATERIALIZED (SELECT * FROM queue_blockers), shared AS MATERIALIZED (
    SELECT id AS array_id, min(awaited) AS first, count(awaited) AS waiting, count(*) AS total
    FROM arrays JOIN awaited_targets ON dependant_id = id GROUP BY id
)
SELECT w.namespace,                         -- The workload's namespace.
       w.name,                              -- The workload's name.
       found.blocker[1] AS reason,          -- A blocker's reason, as in explain, or else NextPass or NotExplained.
       found.blocker[2] AS message          -- The same in a sentence.
FROM workloads w LEFT JOIN stopped USING (namespace, queue) LEFT JOIN shared USING (array_id)
     LEFT JOIN explained_queues e
         ON e.cluster_queue = w.cluster_queue AND e.checked_at > statement_timestamp() - interval '1 minute'
     LEFT JOIN reasons own ON own.subject = w.id AND NOT own.is_shape AND own.cluster_queue = e.cluster_queue
     LEFT JOIN variants best ON best.workload_id = w.id AND best.rank = 0 AND best.shape IS NOT NULL
     LEFT JOIN reasons usual ON (usual.subject, usual.cluster_queue) = (best.shape, e.cluster_queue) AND usual.is_shape,
     LATERAL (
    SELECT coalesce(
        CASE
        WHEN w.state = 'Inactive' THEN ARRAY[
            'Inactive', format('It is deactivated (%s), and waits to be activated.', coalesce(nullif(w.message, ''), w.reason))
        ]
        WHEN w.state = 'QuotaReserved' THEN (
            SELECT ARRAY['WaitingForCheck', concat(
                'It has held quota since ', time_of(reserved_at), ', and waits for check ', key,
                ': ' || nullif(value->>'message', ''), '.'
            )] FROM variants v, json_each(checks) WITH ORDINALITY
            WHERE workload_id = w.id AND v.state = 'QuotaReserved' AND coalesce(value->>'state', 'Pending') = 'Pending'
            ORDER BY rank, ordinality LIMIT 1
        )
        WHEN stopped.blocker IS NOT NULL THEN stopped.blocker
        WHEN best.workload_id IS NULL AND rare_field(w.run, 'awaits_dependencies') IS NOT NULL THEN (
            SELECT dependency_blocker(
                least(min(awaited), first), count(awaited) + coalesce(waiting, 0), count(*) + coalesce(total, 0)
            ) FROM awaited_targets WHERE dependant_id = w.id
        )
        WHEN w.due_at IS NOT NULL AND w.run->'not_before' IS NOT NULL THEN ARRAY[
            'NotBefore', format('It is not queued before %s.', time_of((w.run->>'not_before')::timestamptz))
        ]
        WHEN w.due_at IS NOT NULL AND w.run->'requeue_at' IS NOT NULL THEN ARRAY['BackingOff', format(
            '%s, and waits until %s.',
            CASE WHEN w.reason = 'Retrying' THEN 'It failed in attempt ' || w.attempt ELSE 'It did not start in time' END,
            time_of((w.run->>'requeue_at')::timestamptz)
        )]
        WHEN own.subject IS NOT NULL THEN CASE WHEN own.reason IS NOT NULL THEN ARRAY[own.reason, own.message] END
        WHEN usual.precedence <= 2 OR (usual.reason IS NOT NULL AND best.name = 'default' AND best.flavors IS NULL) THEN
            ARRAY[usual.reason, usual.message]
        WHEN best.shape IS NOT NULL AND usual.reason IS NULL THEN
            CASE WHEN e.reason IS NOT NULL AND w.created_at < e.checked_at THEN ARRAY[e.reason, e.message] END
        ELSE coalesce((
            SELECT CASE
                WHEN r.reason IS NOT NULL THEN ARRAY[r.reason, r.message]
                WHEN v.shape IS NOT NULL THEN
                    CASE WHEN e.reason IS NOT NULL AND w.created_at < e.checked_at THEN ARRAY[e.reason, e.message] END
                WHEN v.state = 'Pending' THEN ARRAY['Delayed', format('It joins the line at %s.', time_of(v.not_before))]
                WHEN NOT v.rejected AND w.pinned_variant IS NULL THEN
                    ARRAY['BelowMinAvailability', v.name || ' does not meet its minAvailability, and so does not race.']
            END
            FROM variants v LEFT JOIN LATERAL (
                SELECT * FROM reasons WHERE (subject, is_shape, cluster_queue) = (v.shape, true, e.cluster_queue) OFFSET 0
            ) r ON true
            WHERE v.workload_id = w.id
            ORDER BY coalesce(r.precedence, CASE WHEN v.shape IS NOT NULL THEN 3 WHEN v.state = 'Pending' THEN 2 ELSE 6 END),
                     v.rejected, v.rank
            LIMIT 1
        ), CASE WHEN w.terms->'allowed_flavors' IS NOT NULL THEN (
            SELECT ARRAY['FlavorNotAllowed', format(
                'ClusterQueue %s offers none of its allowedFlavors (%s).',
                w.cluster_queue, array_to_string(texts_at(w.terms::jsonb, '$.allowed_flavors[*]'), ', ')
            )] WHERE NOT EXISTS (SELECT FROM variants WHERE workload_id = w.id)
        ) END) END,
        ARRAY['NotExplained', 'No worker has explained it in the last minute. `queueing explain` says why it waits.']
    ) AS blocker OFFSET 0
) found
WHERE w.cluster_queue = ANY(ARRAY(SELECT name FROM cluster_queues)) AND w.state IN ('Pending', 'QuotaReserved', 'Inactive');
