/* Quotes inside a string are escaped, so no user's text matches. */

CREATE FUNCTION awaits_dependencies(run json) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN run::text LIKE '%"awaits_dependencies":true%';

CREATE OR REPLACE FUNCTION is_deferred(run json, reason text, due_at timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN awaits_dependencies(run) OR (
    due_at IS NOT NULL AND (run->'not_before' IS NOT NULL OR (reason = 'Retrying' AND run->'requeue_at' IS NOT NULL))
);

CREATE OR REPLACE FUNCTION dependency_blocker(first text, waiting bigint, total bigint) RETURNS text[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY['WaitingForDependency', CASE waiting
    WHEN 0 THEN 'It is not queued until its dependencies are met.'
    WHEN 1 THEN 'It waits for ' || substr(first, 11) || '.'
    ELSE format('It waits for %s, and for %s more of its %s dependencies.', substr(first, 11),
                to_char(waiting - 1, 'FM999,999,999'), to_char(total, 'FM999,999,999'))
END];

CREATE VIEW freshly_explained AS
SELECT * FROM explained_queues WHERE checked_at > statement_timestamp() - interval '1 minute';

/* The precedences are those of queueing/scheduling/explain/summary.py. Mostly the best variant has the answer. That
   case is a join, since to look at the variants of one workload after another takes several times as long.
   Dependencies are read only for the message, so that to count reasons does not read them. Every other join would copy
   each row of the backlog once more, so what is rare is looked up in an object or a subquery. */

-- Why each workload waits that is Pending, QuotaReserved or Inactive. No row is over a minute old.
CREATE OR REPLACE VIEW dashboard.pending_reasons AS
WITH stopped AS MATERIALIZED (
    SELECT jsonb_object_agg(namespace || '/' || queue, blocker) AS by_queue FROM queue_blockers
), shared AS MATERIALIZED (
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
FROM workloads w
     LEFT JOIN variants best ON best.workload_id = w.id AND best.rank = 0 AND best.shape IS NOT NULL
     LEFT JOIN reasons usual ON (usual.subject, usual.cluster_queue) = (best.shape, w.cluster_queue) AND usual.is_shape
         AND usual.cluster_queue IN (SELECT cluster_queue FROM freshly_explained),
     LATERAL (SELECT (SELECT by_queue FROM stopped)->(w.namespace || '/' || w.queue)) AS stop (blocker),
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
        WHEN stop.blocker IS NOT NULL THEN ARRAY[stop.blocker->>0, stop.blocker->>1]
        WHEN best.workload_id IS NULL AND awaits_dependencies(w.run) THEN ARRAY['WaitingForDependency']
        WHEN w.due_at IS NOT NULL AND w.run->'not_before' IS NOT NULL THEN ARRAY[
            'NotBefore', format('It is not queued before %s.', time_of((w.run->>'not_before')::timestamptz))
        ]
        WHEN w.due_at IS NOT NULL AND w.run->'requeue_at' IS NOT NULL THEN ARRAY['BackingOff', format(
            '%s, and waits until %s.',
            CASE WHEN w.reason = 'Retrying' THEN 'It failed in attempt ' || w.attempt ELSE 'It did not start in time' END,
            time_of((w.run->>'requeue_at')::timestamptz)
        )]
        WHEN (w.id, w.cluster_queue) IN (
            SELECT subject, cluster_queue FROM reasons JOIN freshly_explained USING (cluster_queue) WHERE NOT is_shape
        ) THEN (
            SELECT ARRAY[reason, message] FROM reasons
            WHERE (subject, is_shape, cluster_queue) = (w.id, false, w.cluster_queue) AND reason IS NOT NULL
        )
        WHEN usual.precedence <= 2 OR (usual.reason IS NOT NULL AND best.name = 'default' AND best.flavors IS NULL) THEN
            ARRAY[usual.reason, usual.message]
        WHEN best.shape IS NOT NULL AND usual.reason IS NULL THEN (
            SELECT ARRAY[reason, message] FROM freshly_explained
            WHERE cluster_queue = w.cluster_queue AND reason IS NOT NULL AND w.created_at < checked_at
        )
        ELSE coalesce((
            SELECT CASE
                WHEN r.reason IS NOT NULL THEN ARRAY[r.reason, r.message]
                WHEN v.shape IS NOT NULL THEN (
                    SELECT ARRAY[reason, message] FROM freshly_explained
                    WHERE cluster_queue = w.cluster_queue AND reason IS NOT NULL AND w.created_at < checked_at
                )
                WHEN v.state = 'Pending' THEN ARRAY['Delayed', format('It joins the line at %s.', time_of(v.not_before))]
                WHEN NOT v.rejected AND w.pinned_variant IS NULL THEN
                    ARRAY['BelowMinAvailability', v.name || ' does not meet its minAvailability, and so does not race.']
            END
            FROM variants v LEFT JOIN LATERAL (
                SELECT * FROM reasons WHERE (subject, is_shape, cluster_queue) = (v.shape, true, w.cluster_queue)
                  AND w.cluster_queue IN (SELECT cluster_queue FROM freshly_explained) OFFSET 0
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

/* To name the dependants lets Postgres find them through their index. The target is looked up only if it is read. */

-- Each dependency of a workload or an array that is still kept. One that is elementwise has a row for each element.
CREATE OR REPLACE VIEW dashboard.dependencies AS
SELECT own.namespace,                       -- The namespace of both.
       own.name AS dependant,               -- The name of the one that waits.
       own.kind AS dependant_kind,          -- Workload or Array.
       own.uid AS dependant_uid,            -- Its uid.
       d.name AS target,                    -- The name of the one that it waits for.
       CASE WHEN of_array IS NOT NULL THEN 'Array' WHEN of_workload IS NOT NULL THEN 'Workload' END
           AS target_kind,                  -- Workload or Array. Null once it is no longer kept.
       coalesce(of_array, of_workload)
           AS target_uid,                   -- Its uid. Null once it is no longer kept, even if its name is used again.
       d.wanted AS outcome,                 -- How the target must end: Succeeded, Failed or Any.
       d.ended_as,                          -- How it has ended. Null until then.
       CASE WHEN d.ended_as IS NULL THEN 'Waiting' WHEN d.wanted IN ('Any', d.ended_as) THEN 'Met' ELSE 'NotMet' END
           AS state,                        -- Waiting, Met or NotMet.
       coalesce(own.finished, (
           SELECT outcome IS NOT NULL AND size = (SELECT count(*) FROM element_outcomes WHERE array_id = a.id)
           FROM arrays a WHERE id = d.dependant_id
       )) AS dependant_finished             -- Whether the dependant has finished, as by being cancelled while it waited.
FROM dependencies d JOIN (
    SELECT id, namespace, name, 'Workload' AS kind, uid, state = 'Finished' AS finished FROM workloads
    WHERE id = ANY(ARRAY(SELECT dependant_id FROM dependencies))
    UNION ALL SELECT id, namespace, name, 'Array', (template->>'uid')::uuid, NULL FROM arrays
) own ON own.id = d.dependant_id, LATERAL (
    SELECT CASE WHEN d.target_index < 0 THEN (SELECT (template->>'uid')::uuid FROM arrays WHERE id = d.target_id) END,
           (SELECT uid FROM workloads WHERE (namespace, name, coalesce(array_id, id)) = (own.namespace, d.name, d.target_id))
    OFFSET 0
) AS target_uids (of_array, of_workload);
