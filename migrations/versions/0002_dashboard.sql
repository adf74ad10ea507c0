CREATE TABLE past_holdings (
    workload_id bigint NOT NULL,
    uid uuid NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    queue text COLLATE "C" NOT NULL,
    cluster_queue text COLLATE "C" NOT NULL,
    priority integer NOT NULL,
    variant text COLLATE "C" NOT NULL,
    flavor text COLLATE "C",
    reservation bigint NOT NULL,
    attempt integer,
    usage jsonb NOT NULL,
    submitted_at timestamptz NOT NULL,
    reserved_at timestamptz NOT NULL,
    admitted_at timestamptz,
    ended_at timestamptz NOT NULL,
    reason text COLLATE "C" NOT NULL,
    preemptor_namespace text COLLATE "C",
    preemptor_name text COLLATE "C",
    labels jsonb NOT NULL
);
CREATE INDEX past_holdings_by_end ON past_holdings (ended_at);

CREATE TABLE samples (
    time timestamptz,
    cluster_queue text COLLATE "C",
    pending integer NOT NULL,
    reserved integer NOT NULL,
    admitted integer NOT NULL,
    pairs text[] NOT NULL,
    nominal double precision[] NOT NULL,
    used double precision[] NOT NULL,
    evicting integer NOT NULL DEFAULT 0,
    PRIMARY KEY (time, cluster_queue)
);

CREATE TABLE cohort_samples (
    time timestamptz,
    cohort text COLLATE "C",
    pairs text[] NOT NULL,
    effective_total double precision[] NOT NULL,
    used double precision[] NOT NULL,
    PRIMARY KEY (time, cohort)
);

CREATE TABLE sampling (sampled_at timestamptz NOT NULL, thinned_until timestamptz NOT NULL, saw bigint[]);
INSERT INTO sampling VALUES ('epoch', 'epoch');

/* The building blocks of the views. They are not part of the interface. */

CREATE FUNCTION quantity_value(quantity text) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN rtrim(quantity, 'mkKMGTPEi')::numeric * CASE ltrim(quantity, '0123456789.')
    WHEN '' THEN 1 WHEN 'm' THEN 0.001 WHEN 'k' THEN 1e3 WHEN 'M' THEN 1e6 WHEN 'G' THEN 1e9 WHEN 'T' THEN 1e12
    WHEN 'P' THEN 1e15 WHEN 'E' THEN 1e18 WHEN 'Ki' THEN 1024 WHEN 'Mi' THEN 1048576 WHEN 'Gi' THEN 1073741824
    WHEN 'Ti' THEN 1099511627776 WHEN 'Pi' THEN 1125899906842624 WHEN 'Ei' THEN 1152921504606846976
END;

CREATE FUNCTION flavor_of(pair text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN split_part(pair, '/', 1);

CREATE FUNCTION resource_of(pair text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substr(pair, strpos(pair, '/') + 1);

CREATE FUNCTION natural_units(pair text, units double precision) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN units / CASE WHEN resource_of(pair) = 'cpu' THEN 1000 ELSE 1 END;

CREATE FUNCTION seconds_between(since timestamptz, until timestamptz) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN date_part('epoch', until - since);

CREATE VIEW quota_nodes AS
SELECT kind, name, coalesce(body->'spec'->>'cohortName', body->'spec'->>'parentName') COLLATE "C" AS parent, body->'spec' AS spec
FROM objects WHERE kind IN ('ClusterQueue', 'Cohort') AND body IS NOT NULL;

CREATE VIEW cohort_members AS
WITH RECURSIVE below (cohort, kind, name) AS (
    SELECT top, kind, name
    FROM quota_nodes, unnest(ARRAY[parent, CASE WHEN kind = 'Cohort' THEN name END]) top WHERE top IS NOT NULL
    UNION
    SELECT n.parent, b.kind, b.name FROM below b JOIN quota_nodes n ON n.kind = 'Cohort' AND n.name = b.cohort
    WHERE n.parent IS NOT NULL
)
SELECT * FROM below;

CREATE VIEW quotas AS
SELECT n.kind, n.name, (f->>'name') || '/' || (r->>'name') AS pair,
       quantity_value(r->>'nominalQuota')::float8 AS nominal,
       quantity_value(r->>'borrowingLimit')::float8 AS borrowing_limit,
       quantity_value(r->>'lendingLimit')::float8 AS lending_limit
FROM quota_nodes n, json_array_elements(n.spec->'resourceGroups') g, json_array_elements(g->'flavors') f,
     json_array_elements(f->'resources') r;

CREATE VIEW held_quota AS
SELECT cluster_queue, key AS pair, natural_units(key, sum(value::float8)) AS used,
       natural_units(key, coalesce(sum(value::float8) FILTER (WHERE state = 'QuotaReserved'), 0)) AS reserved
FROM variants, json_each_text(usage) WHERE reservation IS NOT NULL GROUP BY cluster_queue, key;

CREATE VIEW ended_holdings AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage,
       submitted_at, reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels
FROM past_holdings;

CREATE VIEW live_holdings AS
SELECT w.uid, w.namespace, w.name, w.queue, w.cluster_queue, w.priority, v.name AS variant, v.flavor, v.reservation,
       CASE WHEN v.state <> 'QuotaReserved' THEN w.attempt END AS attempt, v.usage::jsonb AS usage,
       w.created_at AS submitted_at, v.reserved_at,
       CASE WHEN v.state <> 'QuotaReserved' THEN w.admitted_at END AS admitted_at, NULL::timestamptz AS ended_at,
       CASE WHEN v.state = 'Evicting' THEN
           CASE WHEN w.run->>'ending' = 'Succeeded' THEN 'Finished' ELSE w.run->'eviction'->>'reason' END
       END COLLATE "C" AS reason,
       CASE WHEN v.state = 'Evicting' THEN w.run->'eviction'->'preemptor'->>'namespace' END COLLATE "C"
           AS preemptor_namespace,
       CASE WHEN v.state = 'Evicting' THEN w.run->'eviction'->'preemptor'->>'name' END COLLATE "C" AS preemptor_name,
       s.labels
FROM variants v JOIN workloads w ON w.id = v.workload_id LEFT JOIN submissions s ON s.workload_id = w.id
WHERE v.reservation IS NOT NULL;

/* Taking a usage apart is the dear step, and usages repeat. Postgres does it once for each distinct one (Memoize), but
   only for a lateral subquery that stays whole (OFFSET 0), joined straight to a table that has statistics. */

CREATE FUNCTION parts_of(usage jsonb) RETURNS TABLE (held_flavor text, resource text, amount double precision)
LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT flavor_of(key), resource_of(key), natural_units(key, value::float8) FROM jsonb_each(usage) OFFSET 0;
END;

CREATE FUNCTION by_resource(usage jsonb) RETURNS TABLE (amounts jsonb) LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT jsonb_object_agg(resource, amount)
    FROM (SELECT resource, sum(amount) AS amount FROM parts_of(usage) GROUP BY resource) sums;
END;

CREATE VIEW holdings AS
SELECT h.*, amounts FROM ended_holdings h LEFT JOIN by_resource(usage) ON true
UNION ALL SELECT h.*, amounts FROM live_holdings h LEFT JOIN by_resource(usage) ON true;

CREATE VIEW holding_parts AS
SELECT * FROM ended_holdings, parts_of(usage) UNION ALL SELECT * FROM live_holdings, parts_of(usage);

CREATE SCHEMA dashboard;
COMMENT ON SCHEMA dashboard IS 'Read-only views for dashboards. Quantities are in natural units: cores, bytes, devices.';

-- Every workload that is still kept.
CREATE VIEW dashboard.workloads AS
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
       s.labels                             -- Its labels.
FROM workloads w LEFT JOIN submissions s ON s.workload_id = w.id,
     LATERAL (SELECT CASE WHEN w.attempt > 1 THEN (w.run->>'first_admitted_at')::timestamptz ELSE w.admitted_at END)
         AS first (first_admitted_at);

-- Each ClusterQueue's quota, and its use now, by flavor and resource.
CREATE VIEW dashboard.quota_usage AS
SELECT n.name AS cluster_queue,             -- The ClusterQueue.
       n.parent AS cohort,                  -- Its cohort.
       flavor_of(pair) AS flavor,           -- The flavor.
       resource_of(pair) AS resource,       -- The resource.
       nominal,                             -- Its nominalQuota. 0 for what is still held but no longer listed.
       used,                                -- Held by its workloads, whether they run or wait for checks.
       reserved,                            -- The part of used that still waits for checks.
       greatest(0, used - nominal) AS borrowed,  -- The part of used beyond nominal.
       borrowing_limit,                     -- Null when it has none.
       lending_limit                        -- Null when it has none.
FROM quota_nodes n JOIN (
    SELECT name, pair, sum(nominal) AS nominal, sum(used) AS used, sum(reserved) AS reserved,
           max(borrowing_limit) AS borrowing_limit, max(lending_limit) AS lending_limit
    FROM (
        SELECT name, pair, nominal, 0 AS used, 0 AS reserved, borrowing_limit, lending_limit
        FROM quotas WHERE kind = 'ClusterQueue'
        UNION ALL SELECT cluster_queue, pair, 0, used, reserved, NULL, NULL FROM held_quota
    ) parts GROUP BY name, pair
) totals ON n.kind = 'ClusterQueue' AND totals.name = n.name;

-- Each cohort's quota, and its use now, counting everything below it, by flavor and resource.
CREATE VIEW dashboard.cohort_usage AS
WITH totals AS (
    SELECT b.cohort, pair, sum(nominal) AS total, sum(used) AS used, sum(reserved) AS reserved,
           coalesce(sum(nominal) FILTER (WHERE own), 0) AS nominal,
           max(borrowing_limit) FILTER (WHERE own) AS borrowing_limit,
           max(lending_limit) FILTER (WHERE own) AS lending_limit
    FROM cohort_members b JOIN (
        SELECT kind, name, pair, nominal, 0 AS used, 0 AS reserved, borrowing_limit, lending_limit FROM quotas
        UNION ALL SELECT 'ClusterQueue', cluster_queue, pair, 0, used, reserved, NULL, NULL FROM held_quota
    ) parts USING (kind, name), LATERAL (SELECT kind = 'Cohort' AND name = b.cohort) AS is_own (own)
    GROUP BY b.cohort, pair
)
SELECT cohort,                              -- The cohort, whether defined or only named.
       n.parent,                            -- The cohort above it.
       flavor_of(pair) AS flavor,           -- The flavor.
       resource_of(pair) AS resource,       -- The resource.
       nominal,                             -- The cohort's own nominalQuota.
       total AS effective_total,            -- Its own nominalQuota, plus that of every queue and cohort below it.
       used,                                -- Held by the workloads of every queue below it.
       reserved,                            -- The part of used that still waits for checks.
       greatest(0, used - total) AS borrowed,  -- The part of used beyond effective_total.
       borrowing_limit,                     -- Null when it has none.
       lending_limit                        -- Null when it has none.
FROM totals LEFT JOIN quota_nodes n ON n.kind = 'Cohort' AND n.name = totals.cohort;

-- How many unfinished workloads each LocalQueue has now.
CREATE VIEW dashboard.queue_depth AS
SELECT cluster_queue,                       -- The ClusterQueue.
       namespace,                           -- The LocalQueue's namespace.
       queue,                               -- The LocalQueue.
       count(*) FILTER (WHERE state = 'Pending') AS pending,         -- Waiting for quota.
       count(*) FILTER (WHERE state = 'QuotaReserved') AS reserved,  -- Holding quota, and waiting for checks.
       count(*) FILTER (WHERE state = 'Admitted') AS admitted,       -- Running.
       count(*) FILTER (WHERE state = 'Evicting') AS evicting,       -- Told to stop, and still holding quota.
       count(*) FILTER (WHERE state = 'Inactive') AS inactive,       -- Deactivated.
       seconds_between(min(created_at) FILTER (WHERE state = 'Pending'), statement_timestamp())
           AS oldest_pending_seconds        -- The age of the oldest pending workload.
FROM (
    SELECT (body->'spec'->>'clusterQueue') COLLATE "C" AS cluster_queue, namespace, name AS queue, NULL AS state,
           NULL AS created_at
    FROM objects WHERE kind = 'LocalQueue' AND body IS NOT NULL
    UNION ALL
    SELECT w.cluster_queue, w.namespace, w.queue, w.state, w.created_at
    FROM cluster_queues q JOIN workloads w ON w.cluster_queue = q.name
    WHERE w.state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
) members GROUP BY cluster_queue, namespace, queue;

-- Every admission there has been. It outlives the retention of workloads.
CREATE VIEW dashboard.admissions AS
SELECT admitted_at AS time,                 -- When it was admitted.
       namespace,                           -- The workload's namespace.
       name AS workload,                    -- The workload's name.
       uid,                                 -- The workload's uid.
       queue,                               -- Its LocalQueue.
       cluster_queue,                       -- Its ClusterQueue.
       priority,                            -- Its priority.
       attempt,                             -- From 1.
       variant,                             -- The variant that was admitted.
       CASE WHEN attempt = 1 THEN greatest(0, seconds_between(submitted_at, admitted_at)) END
           AS wait_seconds,                 -- Since submission. Null for later attempts.
       ended_at AS ended,                   -- When it released its quota. Null while it holds it.
       reason                               -- Why it ended: Finished, or the reason for its eviction.
FROM holdings WHERE admitted_at IS NOT NULL AND reason IS DISTINCT FROM 'PodsReclaimed';

-- How long the workloads first admitted in the last 24 hours had waited. For other periods use admissions.
CREATE VIEW dashboard.wait_times AS
SELECT cluster_queue,                       -- The ClusterQueue.
       count(*) AS workloads,               -- How many were first admitted.
       avg(wait_seconds) AS mean_seconds,   -- The mean wait.
       percentile_cont(0.5) WITHIN GROUP (ORDER BY wait_seconds) AS p50_seconds,   -- The median.
       percentile_cont(0.9) WITHIN GROUP (ORDER BY wait_seconds) AS p90_seconds,   -- The 90th percentile.
       percentile_cont(0.95) WITHIN GROUP (ORDER BY wait_seconds) AS p95_seconds,  -- The 95th percentile.
       percentile_cont(0.99) WITHIN GROUP (ORDER BY wait_seconds) AS p99_seconds,  -- The 99th percentile.
       max(wait_seconds) AS max_seconds     -- The longest wait.
FROM dashboard.admissions
WHERE attempt = 1 AND time > statement_timestamp() - interval '24 hours'
  AND (ended IS NULL OR ended > statement_timestamp() - interval '24 hours')
GROUP BY cluster_queue;

-- Every admission lost. Work that succeeds in its grace period is not lost. It outlives the retention of workloads.
CREATE VIEW dashboard.evictions AS
SELECT coalesce(ended_at, statement_timestamp()) AS time,  -- When it released its quota. Now, while it is Evicting.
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
       greatest(0, seconds_between(admitted_at, coalesce(ended_at, statement_timestamp())))
           AS lost_seconds,                 -- How long the attempt had run.
       (SELECT jsonb_object_agg(key, value::float8
                   * greatest(0, seconds_between(admitted_at, coalesce(ended_at, statement_timestamp()))))
        FROM jsonb_each(amounts))
           AS lost_resource_seconds         -- By resource, lost_seconds times what it held.
FROM holdings WHERE admitted_at IS NOT NULL AND reason NOT IN ('Finished', 'PodsReclaimed');

-- What happened in each minute. Submitted and finished count only the workloads that are still kept.
CREATE VIEW dashboard.throughput AS
SELECT time,                                -- The start of the minute.
       cluster_queue,                       -- The ClusterQueue.
       sum(submitted)::bigint AS submitted,  -- Workloads submitted.
       sum(admitted)::bigint AS admitted,   -- Admissions, repeated ones included.
       sum(finished)::bigint AS finished,   -- Workloads finished, with any outcome.
       sum(evicted)::bigint AS evicted      -- Admissions lost.
FROM (
    SELECT date_bin('1 minute', created_at, 'epoch') AS time, cluster_queue,
           count(*) AS submitted, 0 AS admitted, 0 AS finished, 0 AS evicted
    FROM workloads GROUP BY 1, 2
    UNION ALL SELECT date_bin('1 minute', time, 'epoch'), cluster_queue, 0, count(*), 0, 0
    FROM dashboard.admissions GROUP BY 1, 2
    UNION ALL SELECT date_bin('1 minute', finished_at, 'epoch'), cluster_queue, 0, 0, count(*), 0
    FROM workloads WHERE finished_at IS NOT NULL GROUP BY 1, 2
    UNION ALL SELECT date_bin('1 minute', time, 'epoch'), cluster_queue, 0, 0, 0, count(*)
    FROM dashboard.evictions GROUP BY 1, 2
) counts GROUP BY time, cluster_queue;

-- Every reservation made under concurrent admission. It outlives the retention of workloads.
CREATE VIEW dashboard.race_entries AS
SELECT reserved_at AS time,                 -- When the variant was granted quota.
       namespace,                           -- The workload's namespace.
       name AS workload,                    -- The workload's name.
       uid,                                 -- The workload's uid.
       cluster_queue,                       -- Its ClusterQueue.
       coalesce(flavor, variant) AS flavor,  -- The variant's flavor, or its name if it may use several.
       reservation,                         -- Identifies this holding of quota.
       CASE WHEN admitted_at IS NOT NULL THEN 'Won' WHEN ended_at IS NULL THEN 'Racing'
            WHEN reason = 'LostRace' THEN 'Lost' ELSE 'Withdrew' END
           AS result,                       -- Won, Lost to a sibling, Withdrew for another reason, or still Racing.
       greatest(0, seconds_between(reserved_at, coalesce(admitted_at, ended_at, statement_timestamp())))
           AS seconds,                      -- How long it held quota without being admitted.
       reason,                              -- Why the holding ended. Null while it lasts.
       amounts                              -- What it held, by resource.
FROM holdings WHERE (flavor IS NOT NULL OR variant <> 'default') AND reason IS DISTINCT FROM 'PodsReclaimed';

-- The quota that each losing variant held in vain, by resource. It outlives the retention of workloads.
CREATE VIEW dashboard.race_losses AS
SELECT ended_at AS time,                    -- When a sibling was admitted.
       namespace,                           -- The workload's namespace.
       name AS workload,                    -- The workload's name.
       cluster_queue,                       -- Its ClusterQueue.
       coalesce(flavor, variant) AS flavor,  -- The loser's flavor, or its name if it may use several.
       resource,                            -- The resource.
       amount * seconds_between(reserved_at, ended_at)
           AS quota_seconds                 -- The amount, times how long it was held.
FROM past_holdings, parts_of(usage) WHERE reason = 'LostRace';

-- How each flavor has done under concurrent admission, over all time. For a period use race_entries and race_losses.
CREATE VIEW dashboard.races AS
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
    SELECT cluster_queue, flavor, count(*) AS entered, count(*) FILTER (WHERE result = 'Won') AS won,
           count(*) FILTER (WHERE result = 'Lost') AS lost, count(*) FILTER (WHERE reason = 'Migrated') AS migrations,
           avg(seconds) FILTER (WHERE result = 'Won') AS mean_seconds_to_ready,
           percentile_cont(0.95) WITHIN GROUP (ORDER BY seconds) FILTER (WHERE result = 'Won') AS p95_seconds_to_ready
    FROM dashboard.race_entries GROUP BY cluster_queue, flavor
) entries LEFT JOIN (
    SELECT cluster_queue, flavor, jsonb_object_agg(resource, total) AS quota_seconds
    FROM (SELECT cluster_queue, flavor, resource, sum(quota_seconds) AS total FROM dashboard.race_losses GROUP BY 1, 2, 3) sums
    GROUP BY cluster_queue, flavor
) losses USING (cluster_queue, flavor);

-- What each attempt held while admitted, for chargeback. It includes running work, and outlives the retention of workloads.
CREATE VIEW dashboard.usage_ledger AS
SELECT namespace,                           -- The workload's namespace.
       name AS workload,                    -- The workload's name.
       uid,                                 -- The workload's uid.
       attempt,                             -- From 1. Pods given back early have rows of their own.
       queue,                               -- Its LocalQueue.
       cluster_queue,                       -- Its ClusterQueue.
       held_flavor AS flavor,               -- The flavor.
       resource,                            -- The resource.
       amount,                              -- How much it held.
       admitted_at AS started,              -- When it was admitted.
       ended_at AS ended,                   -- When it released the quota, grace period included. Null while it runs.
       amount * greatest(0, seconds_between(admitted_at, coalesce(ended_at, statement_timestamp())))
           AS resource_seconds,             -- The amount, times how long it was held, so far.
       labels                               -- The workload's labels when the attempt ended.
FROM holding_parts WHERE admitted_at IS NOT NULL;

-- Quota and its use over time: a sample every 15 seconds for 6 hours, then every 5 minutes for 90 days.
CREATE VIEW dashboard.utilisation AS
SELECT time,                                -- When the sample was taken.
       cluster_queue,                       -- The ClusterQueue.
       flavor_of(pair) AS flavor,           -- The flavor.
       resource_of(pair) AS resource,       -- The resource.
       each.nominal,                        -- Its nominalQuota then.
       each.used,                           -- What its workloads held then.
       each.used / nullif(each.nominal, 0) AS utilisation  -- Used over nominal. Above 1 while it borrows.
FROM samples, unnest(pairs, nominal, used) AS each (pair, nominal, used);

-- Each cohort's quota and its use over time, counting everything below it, sampled like utilisation.
CREATE VIEW dashboard.cohort_utilisation AS
SELECT time,                                -- When the sample was taken.
       cohort,                              -- The cohort, whether defined or only named.
       flavor_of(pair) AS flavor,           -- The flavor.
       resource_of(pair) AS resource,       -- The resource.
       each.effective_total,                -- Its own nominalQuota then, plus that of every queue and cohort below it.
       each.used,                           -- What the workloads of every queue below it held then.
       each.used / nullif(each.effective_total, 0) AS utilisation  -- Used over effective_total. Above 1 while it borrows.
FROM cohort_samples, unnest(pairs, effective_total, used) AS each (pair, effective_total, used);

-- Queue depth over time, sampled like utilisation.
CREATE VIEW dashboard.queue_depth_history AS
SELECT time,                                -- When the sample was taken.
       cluster_queue,                       -- The ClusterQueue.
       pending,                             -- Waiting for quota.
       reserved,                            -- Holding quota, and waiting for checks.
       admitted,                            -- Running.
       evicting                             -- Told to stop, and still holding quota.
FROM samples;
