/* Only the views use these. A range index takes almost no room, and an insert hardly touches it. */

CREATE INDEX workloads_by_time ON workloads
USING brin (created_at, date_bin('1 minute', created_at, 'epoch'), date_bin('1 minute', finished_at, 'epoch'));
CREATE INDEX past_holdings_by_time ON past_holdings
USING brin (reserved_at, admitted_at, date_bin('1 minute', admitted_at, 'epoch'), date_bin('1 minute', ended_at, 'epoch'));

/* Postgres uses an index on an expression only once it has statistics for it. A small table does not need them. */

DO $$ BEGIN
    IF EXISTS (SELECT FROM past_holdings OFFSET 10000) THEN
        ANALYZE workloads, past_holdings;
    END IF;
END $$;

/* These change faster than their statistics. By old ones, pending_reasons would be planned for a single row. */

ALTER TABLE explained_queues ALTER COLUMN checked_at SET STATISTICS 0;
ALTER TABLE reasons ALTER COLUMN is_shape SET STATISTICS 0;

CREATE TABLE summed_periods (until timestamptz PRIMARY KEY);

CREATE TABLE race_sums (
    until timestamptz REFERENCES summed_periods (until) ON DELETE CASCADE,
    cluster_queue text COLLATE "C",
    flavor text COLLATE "C",
    entered bigint NOT NULL,
    won bigint NOT NULL,
    lost bigint NOT NULL,
    migrations bigint NOT NULL,
    to_ready double precision[],
    loser_quota_seconds jsonb,
    PRIMARY KEY (until, cluster_queue, flavor)
);

CREATE TABLE late_holdings (ended_at timestamptz NOT NULL);

/* The building blocks of the views. They are not part of the interface. */

CREATE OR REPLACE VIEW holdings AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, amounts, checkpointed_at,
       first_queued_at, ended_at AS held_until
FROM ended_holdings LEFT JOIN by_resource(usage) ON true
UNION ALL
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, amounts, checkpointed_at,
       first_queued_at, statement_timestamp()
FROM live_holdings LEFT JOIN by_resource(usage) ON true;

/* A holding that lasts has not ended before any time. */

CREATE VIEW race_results AS
SELECT ended_at, cluster_queue, coalesce(flavor, variant) AS flavor,
       CASE WHEN admitted_at IS NOT NULL THEN greatest(0, seconds_between(reserved_at, admitted_at)) END AS to_ready,
       admitted_at IS NULL AND reason = 'LostRace' AS has_lost, reason = 'Migrated' AS has_migrated
FROM (
    SELECT ended_at, cluster_queue, flavor, variant, reserved_at, admitted_at, reason FROM ended_holdings
    UNION ALL SELECT 'infinity', cluster_queue, flavor, variant, reserved_at, admitted_at, reason FROM live_holdings
) every
WHERE (flavor IS NOT NULL OR variant <> 'default') AND reason IS DISTINCT FROM 'PodsReclaimed';

-- Every admission lost, but not to a retry. Work that succeeds in its grace period is not lost. It outlives the retention of workloads.
CREATE OR REPLACE VIEW dashboard.evictions AS
SELECT held_until AS time,                  -- When it released its quota. Now, while it is Evicting.
       namespace,                           -- The victim's namespace.
       name AS victim,                      -- The victim's name.
       uid,                                 -- The victim's uid.
       cluster_queue,                       -- The victim's ClusterQueue.
       priority,                            -- The victim's priority.
       attempt,                             -- The attempt that it lost.
       variant,                             -- The variant that it ran as.
       reason,                              -- InClusterQueue, InCohortReclamation, Migrated, LeaseExpired, ...
       preemptor_namespace,                 -- Null unless it was preempted.
       preemptor_name AS preemptor,         -- The workload that it made room for.
       unsaved.seconds AS lost_seconds,     -- How long the attempt had run since its last checkpoint, or else in all.
       (SELECT jsonb_object_agg(key, value::float8 * unsaved.seconds) FROM jsonb_each(amounts))
           AS lost_resource_seconds,        -- By resource, lost_seconds times what it held.
       checkpointed_at,                     -- The attempt's last checkpoint. Null if it reported none.
       amounts                              -- What it held, by resource.
FROM holdings, LATERAL (
    SELECT greatest(0, seconds_between(coalesce(checkpointed_at, admitted_at), held_until))
) AS unsaved (seconds)
WHERE admitted_at IS NOT NULL AND reason NOT IN ('Finished', 'PodsReclaimed', 'Retrying');

/* `never` rules nothing out. Between two bounds that it does not know, Postgres expects few rows, and uses the index. */

-- How each flavor has done under concurrent admission, over all time. For a period use race_entries and race_losses.
CREATE OR REPLACE VIEW dashboard.races AS
WITH summed AS MATERIALIZED (
    SELECT coalesce(max(until), 'epoch') AS until, timestamptz 'infinity' AS never FROM summed_periods
    WHERE until <= coalesce((SELECT min(ended_at) FROM late_holdings), 'infinity')
), parts AS MATERIALIZED (
    SELECT cluster_queue, flavor, entered, won, lost, migrations, to_ready, loser_quota_seconds
    FROM race_sums WHERE until <= (SELECT until FROM summed)
    UNION ALL
    SELECT cluster_queue, flavor, count(*), count(to_ready), count(*) FILTER (WHERE has_lost),
           count(*) FILTER (WHERE has_migrated), array_agg(to_ready) FILTER (WHERE to_ready IS NOT NULL), NULL
    FROM race_results WHERE ended_at >= (SELECT until FROM summed) AND ended_at <= (SELECT never FROM summed)
    GROUP BY 1, 2
)
SELECT cluster_queue,                       -- The ClusterQueue.
       flavor,                              -- The flavor, or the variant's name if it may use several.
       entered,                             -- How often it was granted quota.
       won,                                 -- How often it was admitted.
       lost,                                -- How often a sibling's admission ended its reservation.
       mean_seconds_to_ready,               -- From grant to admission, for winners.
       p95_seconds_to_ready,                -- The 95th percentile of the same.
       coalesce(quota_seconds, '{}') AS loser_quota_seconds,  -- By resource, what losers held, times how long.
       migrations                           -- How often a workload left it for a better one.
FROM (
    SELECT cluster_queue, flavor, sum(entered)::bigint AS entered, sum(won)::bigint AS won, sum(lost)::bigint AS lost,
           sum(migrations)::bigint AS migrations
    FROM parts GROUP BY 1, 2
) entries LEFT JOIN (
    SELECT cluster_queue, flavor, avg(seconds) AS mean_seconds_to_ready,
           percentile_cont(0.95) WITHIN GROUP (ORDER BY seconds) AS p95_seconds_to_ready
    FROM (SELECT * FROM parts ORDER BY cluster_queue, flavor) in_order, unnest(to_ready) seconds GROUP BY 1, 2
) winners USING (cluster_queue, flavor) LEFT JOIN (
    SELECT cluster_queue, flavor, jsonb_object_agg(resource, total) AS quota_seconds FROM (
        SELECT cluster_queue, flavor, resource, sum(seconds) AS total FROM (
            SELECT cluster_queue, flavor, key AS resource, value::float8 AS seconds
            FROM parts, jsonb_each(loser_quota_seconds)
            UNION ALL
            SELECT cluster_queue, flavor, resource, quota_seconds FROM dashboard.race_losses
            WHERE time >= (SELECT until FROM summed) AND time <= (SELECT never FROM summed)
        ) each GROUP BY 1, 2, 3
    ) sums GROUP BY 1, 2
) losses USING (cluster_queue, flavor);

/* The precedences are those of queueing/scheduling/explain/summary.py. Mostly the best variant has the answer. That
   case is a join, since to look at the variants of one workload after another takes several times as long.
   Dependencies are read only for the message, so that to count reasons does not read them. */

-- Why each workload waits that is Pending, QuotaReserved or Inactive. No row is over a minute old.
CREATE OR REPLACE VIEW dashboard.pending_reasons AS
WITH stopped AS MATERIALIZED (SELECT * FROM queue_blockers), shared AS MATERIALIZED (
    SELECT id AS array_id, min(awaited) AS first, count(awaited) AS waiting, count(*) AS total
    FROM arrays JOIN awaited_targets ON dependant_id = id GROUP BY id
)
SELECT w.namespace,                         -- The workload's namespace.
       w.name,                              -- The workload's name.
       found.blocker[1] AS reason,          -- A blocker's reason, as in explain, or else NextPass or NotExplained.
       coalesce(found.blocker[2], (
           SELECT (dependency_blocker(
               least(min(awaited), first), count(awaited) + coalesce(waiting, 0), count(*) + coalesce(total, 0)
           ))[2] FROM awaited_targets WHERE dependant_id = w.id
       )) AS message                        -- The same in a sentence.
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
