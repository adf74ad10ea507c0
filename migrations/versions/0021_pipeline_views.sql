ALTER TABLE past_holdings ADD COLUMN first_queued_at timestamptz;

/* The building blocks of the views. They are not part of the interface. */

/* Whether a pending workload is kept out of its line: by dependencies, by notBefore, or by the back-off of a retry.
   Parsing JSON is the dear step, and a time that a workload waits for is always among its deadlines. */
CREATE FUNCTION is_deferred(run json, reason text, due_at timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN run->'awaits_dependencies' IS NOT NULL OR (
    due_at IS NOT NULL AND (run->'not_before' IS NOT NULL OR (reason = 'Retrying' AND run->'requeue_at' IS NOT NULL))
);

CREATE OR REPLACE VIEW ended_holdings AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage,
       submitted_at, reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels,
       checkpointed_at, first_queued_at
FROM past_holdings;

CREATE OR REPLACE VIEW live_holdings AS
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
       s.labels, v.checkpointed_at, (w.run->>'first_queued_at')::timestamptz AS first_queued_at
FROM variants v JOIN workloads w ON w.id = v.workload_id LEFT JOIN submissions s ON s.workload_id = w.id
WHERE v.reservation IS NOT NULL;

CREATE OR REPLACE VIEW holdings AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, amounts, checkpointed_at,
       first_queued_at
FROM ended_holdings LEFT JOIN by_resource(usage) ON true
UNION ALL
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, amounts, checkpointed_at,
       first_queued_at
FROM live_holdings LEFT JOIN by_resource(usage) ON true;

-- Every admission there has been. It outlives the retention of workloads.
CREATE OR REPLACE VIEW dashboard.admissions AS
SELECT admitted_at AS time,                 -- When it was admitted.
       namespace,                           -- The workload's namespace.
       name AS workload,                    -- The workload's name.
       uid,                                 -- The workload's uid.
       queue,                               -- Its LocalQueue.
       cluster_queue,                       -- Its ClusterQueue.
       priority,                            -- Its priority.
       attempt,                             -- From 1.
       variant,                             -- The variant that was admitted.
       CASE WHEN attempt = 1 THEN greatest(0, seconds_between(coalesce(first_queued_at, submitted_at), admitted_at)) END
           AS wait_seconds,                 -- Since it joined the line. Null for later attempts.
       ended_at AS ended,                   -- When it released its quota. Null while it holds it.
       reason                               -- Why it ended: Finished, Retrying, or the reason for its eviction.
FROM holdings WHERE admitted_at IS NOT NULL AND reason IS DISTINCT FROM 'PodsReclaimed';

-- Every admission lost, but not to a retry. Work that succeeds in its grace period is not lost. It outlives the retention of workloads.
CREATE OR REPLACE VIEW dashboard.evictions AS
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
       unsaved.seconds AS lost_seconds,     -- How long the attempt had run since its last checkpoint, or else in all.
       (SELECT jsonb_object_agg(key, value::float8 * unsaved.seconds) FROM jsonb_each(amounts))
           AS lost_resource_seconds,        -- By resource, lost_seconds times what it held.
       checkpointed_at                      -- The attempt's last checkpoint. Null if it reported none.
FROM holdings, LATERAL (
    SELECT greatest(0, seconds_between(coalesce(checkpointed_at, admitted_at), coalesce(ended_at, statement_timestamp())))
) AS unsaved (seconds)
WHERE admitted_at IS NOT NULL AND reason NOT IN ('Finished', 'PodsReclaimed', 'Retrying');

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
               THEN coalesce((w.run->>'queued_at')::timestamptz, w.created_at) END
    FROM cluster_queues q JOIN workloads w ON w.cluster_queue = q.name
    WHERE w.state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
) members GROUP BY cluster_queue, namespace, queue;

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
       greatest(0, seconds_between(CASE
           WHEN w.attempt > 0 THEN coalesce((w.run->>'first_queued_at')::timestamptz, w.created_at) ELSE queued_at
       END, coalesce(first_admitted_at, w.finished_at, statement_timestamp())))
           AS wait_seconds,                 -- From joining the line to first admission. Without one, to its end or to now.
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
       END AS frees_quota_by,               -- When its quota is sure to be free. Null unless it runs with a limit or is leaving.
       CASE WHEN w.state IN ('Admitted', 'Evicting') THEN (SELECT max(checkpointed_at) FROM variants WHERE workload_id = w.id)
       END AS checkpointed_at,              -- When its running attempt last saved its work, if it has said so.
       a.name AS array_name,                -- The array of which it is an element, or null.
       w.array_index,                       -- Its index in that array.
       coalesce((w.terms->>'retries')::integer, 0)
           AS retries,                      -- How many retries it was submitted with.
       coalesce((w.run->>'failures')::integer, 0)
           AS failures,                     -- How many of them it has used. A rerun starts from 0.
       w.state <> 'Finished' AND w.run->'awaits_dependencies' IS NOT NULL
           AS awaits_dependencies,          -- Whether its dependencies still keep it out of the line.
       CASE WHEN w.state <> 'Finished' THEN (w.run->>'not_before')::timestamptz END
           AS not_before,                   -- Its notBefore, while that keeps it out of the line.
       queued_at                            -- When it last joined the line, other than by an eviction. Null while deferred.
FROM workloads w LEFT JOIN submissions s ON s.workload_id = w.id LEFT JOIN arrays a ON a.id = w.array_id,
     LATERAL (SELECT CASE WHEN w.attempt > 1 THEN (w.run->>'first_admitted_at')::timestamptz ELSE w.admitted_at END)
         AS first (first_admitted_at),
     LATERAL (
         SELECT CASE WHEN w.run->'not_before' IS NULL AND NOT is_deferred(w.run, w.reason, w.due_at)
             THEN coalesce((w.run->>'queued_at')::timestamptz, w.created_at) END
     ) AS joined (queued_at);

-- Every array that is still kept. Its counts include the elements that have been deleted.
CREATE VIEW dashboard.arrays AS
SELECT a.namespace,                         -- The array's namespace.
       a.name,                              -- The array's name, which is array_name in workloads.
       (template->>'uid')::uuid AS uid,     -- Tells it from an earlier array of the same name.
       template->>'queue' COLLATE "C" AS queue,  -- Its LocalQueue.
       a.cluster_queue,                     -- Its ClusterQueue.
       CASE WHEN has_ended THEN 'Finished' WHEN running > 0 THEN 'Admitted' ELSE 'Pending' END COLLATE "C"
           AS state,                        -- Finished once all elements have ended, Admitted while one holds quota, or Pending.
       CASE WHEN has_ended THEN a.outcome END
           AS outcome,                      -- Failed if an element failed, or else Cancelled if one was, or else Succeeded.
       (template->>'priority')::integer AS priority,  -- The priority that it was submitted with.
       document->'array'->>'indexes' AS indexes,  -- As they were submitted, such as 0-99.
       (document->'array'->>'maxParallel')::integer
           AS max_parallel,                 -- The most elements that hold quota at once. Null without a limit.
       size::bigint AS total,               -- Its elements. The next six add up to this.
       size - ended - running - inactive AS pending,  -- Those that wait.
       running,                             -- Those that hold quota.
       inactive,                            -- Those that a person has deactivated.
       succeeded,                           -- Those that have succeeded.
       failed,                              -- Those that have failed, or that the service has deactivated.
       cancelled,                           -- Those that were cancelled.
       a.created_at,                        -- When it was submitted.
       CASE WHEN has_ended THEN a.finished_at END
           AS finished_at,                  -- When it ended.
       a.deleting,                          -- True while its elements are being deleted.
       a.labels                             -- Its labels.
FROM arrays a, LATERAL (
    SELECT count(*) AS ended, count(*) FILTER (WHERE o.outcome = 'Succeeded') AS succeeded,
           count(*) FILTER (WHERE o.outcome = 'Failed') AS failed, count(*) FILTER (WHERE o.outcome = 'Cancelled') AS cancelled
    FROM element_outcomes o WHERE array_id = a.id
) outcomes, LATERAL (
    SELECT count(*) FILTER (WHERE state <> 'Inactive') AS running,
           count(*) FILTER (WHERE state = 'Inactive' AND NOT EXISTS (
               SELECT FROM element_outcomes o WHERE (o.array_id, o.array_index) = (w.array_id, w.array_index)
           )) AS inactive
    FROM workloads w WHERE array_id = a.id AND state IN ('QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
) live, LATERAL (SELECT a.outcome IS NOT NULL AND ended = size) AS whole (has_ended);

-- Each dependency of a workload or an array that is still kept. One that is elementwise has a row for each element.
CREATE VIEW dashboard.dependencies AS
SELECT own.namespace,                       -- The namespace of both.
       own.name AS dependant,               -- The name of the one that waits.
       own.kind AS dependant_kind,          -- Workload or Array.
       own.uid AS dependant_uid,            -- Its uid.
       d.name AS target,                    -- The name of the one that it waits for.
       CASE WHEN a.id IS NOT NULL THEN 'Array' WHEN w.id IS NOT NULL THEN 'Workload' END
           AS target_kind,                  -- Workload or Array. Null once it is no longer kept.
       coalesce((a.template->>'uid')::uuid, w.uid)
           AS target_uid,                   -- Its uid. Null once it is no longer kept, even if its name is used again.
       d.wanted AS outcome,                 -- How the target must end: Succeeded, Failed or Any.
       d.ended_as,                          -- How it has ended. Null until then.
       CASE WHEN d.ended_as IS NULL THEN 'Waiting' WHEN d.wanted IN ('Any', d.ended_as) THEN 'Met' ELSE 'NotMet' END
           AS state                         -- Waiting, Met or NotMet.
FROM dependencies d JOIN (
    SELECT id, namespace, name, 'Workload' AS kind, uid FROM workloads
    UNION ALL SELECT id, namespace, name, 'Array', (template->>'uid')::uuid FROM arrays
) own ON own.id = d.dependant_id
     LEFT JOIN arrays a ON a.id = d.target_id AND d.target_index < 0
     LEFT JOIN workloads w ON (w.namespace, w.name, coalesce(w.array_id, w.id)) = (own.namespace, d.name, d.target_id);
