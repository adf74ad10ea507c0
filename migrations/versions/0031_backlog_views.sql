/* The precedences are those of queueing/scheduling/explain/summary.py. Mostly the best variant has the answer. That
   case is a join, since to look at the variants of one workload after another takes several times as long.
   Dependencies are read only for the message, so that to count reasons does not read them. Those of arrays are
   looked up in one object, since for a join Postgres may sort the whole backlog. */

-- Why each workload waits that is Pending, QuotaReserved or Inactive. No row is over a minute old.
CREATE OR REPLACE VIEW dashboard.pending_reasons AS
WITH stopped AS MATERIALIZED (SELECT * FROM queue_blockers), shared AS MATERIALIZED (
    SELECT jsonb_object_agg(id, jsonb_build_array(first, waiting, total)) AS by_array FROM (
        SELECT id, min(awaited) AS first, count(awaited) AS waiting, count(*) AS total
        FROM arrays JOIN awaited_targets ON dependant_id = id GROUP BY id
    ) each
)
SELECT w.namespace,                         -- The workload's namespace.
       w.name,                              -- The workload's name.
       found.blocker[1] AS reason,          -- A blocker's reason, as in explain, or else NextPass or NotExplained.
       coalesce(found.blocker[2], (
           SELECT (dependency_blocker(
               least(first, of_array->>0), waiting + coalesce((of_array->1)::bigint, 0),
               total + coalesce((of_array->2)::bigint, 0)
           ))[2] FROM (
               SELECT min(awaited) AS first, count(awaited) AS waiting, count(*) AS total,
                      (SELECT by_array FROM shared)->w.array_id::text AS of_array
               FROM awaited_targets WHERE dependant_id = w.id
           ) awaited
       )) AS message                        -- The same in a sentence.
FROM workloads w LEFT JOIN stopped USING (namespace, queue)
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
        WHEN best.workload_id IS NULL AND rare_field(w.run, 'awaits_dependencies') IS NOT NULL THEN
            ARRAY['WaitingForDependency']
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

/* To name every ClusterQueue lets Postgres find unfinished workloads through their index. */

-- How many unfinished workloads each LocalQueue has now.
CREATE OR REPLACE VIEW dashboard.queue_depth AS
SELECT cluster_queue,                       -- The ClusterQueue.
       namespace,                           -- The LocalQueue's namespace.
       queue,                               -- The LocalQueue.
       count(*) FILTER (WHERE state = 'Pending') AS pending,         -- Waiting for quota, or deferred.
       count(*) FILTER (WHERE state = 'QuotaReserved') AS reserved,  -- Holding quota, and waiting for checks.
       count(*) FILTER (WHERE state = 'Admitted') AS admitted,       -- Running.
       count(*) FILTER (WHERE state = 'Evicting') AS evicting,       -- Told to stop, and still holding quota.
       count(*) FILTER (WHERE state = 'Inactive') AS inactive,       -- Deactivated.
       seconds_between(min(queued_at), statement_timestamp())
           AS oldest_pending_seconds,       -- The longest time since a pending workload joined the line.
       count(*) FILTER (WHERE state = 'Pending' AND queued_at IS NULL)
           AS deferred                      -- The part of pending that awaits dependencies, notBefore or a retry.
FROM (
    SELECT (body->'spec'->>'clusterQueue') COLLATE "C" AS cluster_queue, namespace, name AS queue, NULL AS state,
           NULL AS queued_at
    FROM objects WHERE kind = 'LocalQueue' AND body IS NOT NULL
    UNION ALL
    SELECT w.cluster_queue, w.namespace, w.queue, w.state,
           CASE WHEN w.state = 'Pending' AND NOT is_deferred(w.run, w.reason, w.due_at)
               THEN coalesce(rare_field(w.run, 'queued_at')::timestamptz, w.created_at) END
    FROM workloads w WHERE w.cluster_queue = ANY(ARRAY(SELECT name FROM cluster_queues))
      AND w.state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
) members GROUP BY cluster_queue, namespace, queue;
