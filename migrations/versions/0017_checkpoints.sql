ALTER TABLE variants ADD COLUMN checkpointed_at timestamptz;
ALTER TABLE past_holdings ADD COLUMN checkpointed_at timestamptz;

DROP INDEX variants_holding;
CREATE INDEX variants_holding
ON variants (cluster_queue, priority, (timestamptz 'epoch' - coalesce(checkpointed_at, reserved_at)), (- reservation))
WHERE reservation IS NOT NULL;

CREATE OR REPLACE VIEW ended_holdings AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage,
       submitted_at, reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels,
       checkpointed_at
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
       s.labels, v.checkpointed_at
FROM variants v JOIN workloads w ON w.id = v.workload_id LEFT JOIN submissions s ON s.workload_id = w.id
WHERE v.reservation IS NOT NULL;

CREATE OR REPLACE VIEW holdings AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, amounts, checkpointed_at
FROM ended_holdings LEFT JOIN by_resource(usage) ON true
UNION ALL
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, amounts, checkpointed_at
FROM live_holdings LEFT JOIN by_resource(usage) ON true;

-- Every admission lost. Work that succeeds in its grace period is not lost. It outlives the retention of workloads.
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
WHERE admitted_at IS NOT NULL AND reason NOT IN ('Finished', 'PodsReclaimed');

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
       END AS frees_quota_by,               -- When its quota is sure to be free. Null unless it runs with a limit or is leaving.
       CASE WHEN w.state IN ('Admitted', 'Evicting') THEN (SELECT max(checkpointed_at) FROM variants WHERE workload_id = w.id)
       END AS checkpointed_at               -- When its running attempt last saved its work, if it has said so.
FROM workloads w LEFT JOIN submissions s ON s.workload_id = w.id,
     LATERAL (SELECT CASE WHEN w.attempt > 1 THEN (w.run->>'first_admitted_at')::timestamptz ELSE w.admitted_at END)
         AS first (first_admitted_at);
