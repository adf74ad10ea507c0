/* The building blocks of the views. They are not part of the interface. */

/* A Budget's hours are kept as they were written, so unlike a quota they may have a sign, an exponent or any suffix. */

CREATE FUNCTION written_value(quantity text) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN quantity ~ '[0-9.]$' THEN quantity::numeric
    WHEN quantity LIKE '%n' THEN rtrim(quantity, 'n')::numeric * 1e-9
    WHEN quantity LIKE '%u' THEN rtrim(quantity, 'u')::numeric * 1e-6
    ELSE quantity_value(ltrim(quantity, '+-'))
END;

CREATE VIEW budget_periods AS
SELECT name, spec, a.held, start AS period_start, CASE WHEN start = a.period_start THEN a.spent END AS spent,
       (start AT TIME ZONE 'UTC' + ('1 ' || unit)::interval) AT TIME ZONE 'UTC' AS period_end
FROM (SELECT name, body::jsonb->'spec' AS spec FROM objects WHERE kind = 'Budget' AND body IS NOT NULL OFFSET 0) b
     JOIN accounts a ON a.budget = b.name,
     nullif(spec->>'period', 'Total') unit,
     greatest(a.period_start, date_trunc(unit, statement_timestamp(), 'UTC')) start;

/* What the next pass would make of an account: see Account.bring_up_to_date. A cost is units times milliseconds. */

CREATE VIEW budget_costs AS
SELECT name AS budget, pair, sum(entries.spent) AS spent, sum(entries.held) AS held
FROM budget_periods b, LATERAL (
    SELECT key, value::numeric, 0 FROM json_each_text(b.spent)
    UNION ALL SELECT key, 0, value::numeric FROM json_each_text(b.held)
    UNION ALL
    SELECT key,
           CASE WHEN admitted_at IS NULL THEN 0 ELSE value::numeric * greatest(0, floor(1000 * extract(epoch FROM
               least(ended_at, admitted_at + hold_seconds * interval '1 second') - greatest(admitted_at, period_start)
           ))) END,
           - value::numeric * coalesce(hold_seconds, 0) * 1000
    FROM settlements s, json_each_text(usage) WHERE s.budget = b.name
) entries (pair, spent, held)
GROUP BY name, pair;

CREATE VIEW usage_policy AS
SELECT coalesce(rtrim(stated->>'usageHalfLifeTime', 's')::numeric, 168 * 3600) AS half_life,
       stated->'resourceWeights' AS weights
FROM (
    SELECT (SELECT body::jsonb->'admissionFairSharing' FROM objects WHERE kind = 'Configuration' AND body IS NOT NULL)
) configuration (stated);

-- Each limit of each Budget, in its current period. Hours are of one core, byte or device.
CREATE VIEW dashboard.budgets AS
WITH costs AS MATERIALIZED (
    SELECT budget, jsonb_agg(jsonb_build_object('pair', pair, 'spent', spent, 'held', held)) AS entries
    FROM budget_costs GROUP BY budget
)
SELECT b.name AS budget,                    -- The Budget's name.
       spec->>'clusterQueue' COLLATE "C" AS cluster_queue,  -- The ClusterQueue that it limits, or null.
       spec->>'namespace' COLLATE "C" AS namespace,  -- The namespace that it limits, or null.
       spec->>'period' AS period,           -- Day, Week, Month or Total.
       nullif(period_start, 'epoch') AS period_start,  -- When the current period began. Null for Total.
       period_end,                          -- When it ends. Null for Total.
       stated->>'resource' AS resource,     -- The resource that is counted.
       stated->>'flavor' AS flavor,         -- The flavor that is counted. Null for all of them together.
       hours::float8 AS hours,              -- The limit.
       spent::float8 AS spent_hours,        -- Used in this period by attempts that have ended.
       used.held::float8 AS held_hours,     -- Held for work that has quota now: the most that it can cost.
       greatest(0, hours - used.spent - used.held)::float8
           AS left_hours                    -- What new work can still hold, at least 0.
FROM (SELECT name, spec, period_start, period_end FROM budget_periods) b LEFT JOIN costs ON costs.budget = b.name,
     jsonb_array_elements(spec->'limits') stated, written_value(stated->>'hours') hours,
     CAST(CASE WHEN stated->>'resource' = 'cpu' THEN 3.6e9 ELSE 3.6e6 END AS numeric) an_hour,
     LATERAL (
         SELECT coalesce(sum(spent), 0) / an_hour AS spent, coalesce(sum(held), 0) / an_hour AS held
         FROM jsonb_to_recordset(entries) AS entry (pair text, spent numeric, held numeric)
         WHERE resource_of(pair) = stated->>'resource' AND flavor_of(pair) = coalesce(stated->>'flavor', flavor_of(pair))
     ) used;

-- The reservation of each Backfill queue that has one.
CREATE VIEW dashboard.backfill_reservations AS
SELECT q.name AS cluster_queue,             -- The ClusterQueue.
       w.namespace,                         -- The namespace of the workload that has the reservation.
       w.name AS workload,                  -- Its name.
       w.uid,                               -- Tells it from an earlier workload of the same name.
       w.queue,                             -- Its LocalQueue.
       (booking->>'at')::timestamptz
           AS starts_by,                    -- When time limits guarantee it room. Null while work without one is in its way.
       ARRAY(SELECT DISTINCT flavor_of(pair) FROM jsonb_object_keys(booking->'demand') pair ORDER BY 1)
           AS flavors,                      -- The flavors whose quota is reserved.
       coalesce(amounts, '{}') AS amounts   -- What is reserved, by resource.
FROM cluster_queues q
     JOIN variants v ON (v.workload_id, v.name) = ((booking->>'workload_id')::bigint, booking->>'variant')
     JOIN workloads w ON w.id = v.workload_id LEFT JOIN by_resource(booking->'demand') ON true
WHERE v.shape IS NOT NULL;

/* In numeric, because a double that decays far enough is an error and not 0. */

-- Each LocalQueue of a ClusterQueue with admission fair sharing, and its past use as of now.
CREATE VIEW dashboard.local_queue_usage AS
SELECT q.name AS cluster_queue,             -- The ClusterQueue.
       l.namespace,                         -- The LocalQueue's namespace.
       l.name AS queue,                     -- The LocalQueue.
       weight::float8 AS weight,            -- Its fairSharing.weight.
       coalesce(average, '{}') AS average,  -- What it has held, by resource, as an average that forgets by halves.
       CASE WHEN weight = 0 THEN 'Infinity' ELSE round(coalesce(total, 0) / weight, 18)::float8 END
           AS weighted_usage                -- Those times resourceWeights, summed, over weight. The lowest goes first.
FROM quota_nodes n JOIN cluster_queues q ON q.name = n.name
     JOIN objects l ON l.kind = 'LocalQueue' AND l.body->'spec'->>'clusterQueue' = q.name, usage_policy,
     coalesce((l.body->'spec'->'fairSharing'->>'weight')::numeric, 1) weight,
     jsonb_extract_path(q.past_use, l.namespace || '/' || l.name) past,
     greatest(0, extract(epoch FROM statement_timestamp() - (past->>'at')::timestamptz)) seconds,
     CAST(CASE WHEN seconds < 200 * half_life THEN power(0.5, seconds / half_life) ELSE 0 END AS numeric) kept,
     LATERAL (
         SELECT jsonb_object_agg(resource, round(amount, 18)::float8) AS average,
                sum(amount * coalesce((weights->>resource)::numeric, 1)) AS total
         FROM (
             SELECT resource, sum(amount) AS amount FROM (
                 SELECT key, value::numeric * kept FROM jsonb_each_text(past->'average')
                 UNION ALL SELECT resource, amount::numeric * (1 - kept) FROM parts_of(past->'held')
             ) parts (resource, amount) GROUP BY resource
         ) sums
     ) decayed
WHERE n.kind = 'ClusterQueue' AND n.spec->'admissionScope'->>'admissionMode' = 'UsageBasedAdmissionFairSharing';

-- Every workload that is still kept.
CREATE OR REPLACE VIEW dashboard.workloads AS
SELECT w.namespace,                         -- The workload's namespace.
       w.name,                              -- The workload's name.
       w.uid,                               -- Tells it from an earlier workload of the same name.
       w.queue,                             -- Its LocalQueue.
       w.cluster_queue,                     -- Its ClusterQueue.
       w.state,                             -- Pending, QuotaReserved, Admitted, Evicting, Inactive or Finished.
       w.reason,                            -- The cause of its latest change of state.
       w.outcome,                           -- Succeeded, Failed or Cancelled, once it has finished.
       w.priority,                          -- Higher goes first.
       w.pinned_flavor,                     -- The flavor that HoldFirstAdmission pins it to now.
       w.created_at,                        -- When it was submitted.
       first_admitted_at,                   -- When it was first admitted.
       w.admitted_at,                       -- When its latest attempt was admitted.
       w.finished_at,                       -- When it finished.
       greatest(0, seconds_between(w.created_at, coalesce(first_admitted_at, w.finished_at, statement_timestamp())))
           AS wait_seconds,                 -- From submission to first admission. Without one, to its end or to now.
       w.attempt AS attempts,               -- How often it has been admitted.
       w.evictions,                         -- How often it has been evicted, even if it then finished in time.
       s.labels,                            -- Its labels.
       CASE WHEN w.state = 'Finished' THEN w.priority
            ELSE (SELECT greatest(w.priority, max(v.priority)) FROM variants v WHERE v.workload_id = w.id) END
           AS aged_priority,                -- Its priority in line. The same as priority, unless ageing has raised it.
       CASE WHEN w.state = 'Admitted' THEN (
           SELECT until FROM CAST(w.run->>'protected_until' AS timestamptz) until WHERE until > statement_timestamp()
       ) END AS protected_until,            -- The end of its minimum runtime, while that lasts.
       CASE WHEN w.state IN ('Admitted', 'Evicting') THEN (SELECT max(ends_by) FROM variants WHERE workload_id = w.id)
       END AS frees_quota_by                -- When its quota is sure to be free. Null unless it runs with a limit or is leaving.
FROM workloads w LEFT JOIN submissions s ON s.workload_id = w.id,
     LATERAL (SELECT CASE WHEN w.attempt > 1 THEN (w.run->>'first_admitted_at')::timestamptz ELSE w.admitted_at END)
         AS first (first_admitted_at);
