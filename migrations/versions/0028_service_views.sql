/* The building blocks of the views. They are not part of the interface. */

CREATE VIEW stored_manifests AS
SELECT kind, namespace, name, body::jsonb AS manifest FROM objects WHERE body IS NOT NULL OFFSET 0;

CREATE FUNCTION texts_at(value jsonb, path jsonpath) RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(SELECT jsonb_path_query(value, path) #>> '{}');

/* Why a ClusterQueue admits nothing, if that is so. It has the order and the words of Catalog._why_inactive. */

CREATE VIEW queue_problems AS
WITH RECURSIVE queues AS (
    SELECT name, manifest->'spec' AS spec FROM stored_manifests WHERE kind = 'ClusterQueue'
), parents AS (
    SELECT name, parent FROM quota_nodes WHERE kind = 'Cohort' AND parent IS NOT NULL
), ancestors (cohort, path, next) AS (
    SELECT name, ARRAY[name], parent FROM parents
    UNION ALL SELECT cohort, path || next, parent FROM ancestors JOIN parents ON name = next WHERE next <> ALL(path)
), flavors AS (
    SELECT name, manifest->'spec'->>'topologyName' AS topology FROM stored_manifests WHERE kind = 'ResourceFlavor'
), problems (name, step, place, reason, cause) AS (
    SELECT name, 1, 0, 'Stopped', 'its stopPolicy is ' || (spec->>'stopPolicy') FROM queues
    WHERE spec->>'stopPolicy' <> 'None'
    UNION ALL
    SELECT q.name, 2, place, CASE WHEN f.name IS NULL THEN 'FlavorNotFound' ELSE 'TopologyNotFound' END,
           concat('Topology ' || topology || ' of ', 'ResourceFlavor ', flavor, ' does not exist')
    FROM queues q, unnest(texts_at(spec, '$.resourceGroups[*].flavors[*].name')) WITH ORDINALITY AS each (flavor, place)
         LEFT JOIN flavors f ON f.name = flavor
    WHERE f.name IS NULL
       OR (topology IS NOT NULL AND topology NOT IN (SELECT name FROM objects WHERE kind = 'Topology' AND body IS NOT NULL))
    UNION ALL
    SELECT name, 3, place, 'AdmissionCheckNotFound', 'AdmissionCheck ' || wanted || ' does not exist'
    FROM queues, unnest(texts_at(spec, '$.admissionChecksStrategy.admissionChecks[*].name'))
         WITH ORDINALITY AS each (wanted, place)
    WHERE wanted NOT IN (SELECT name FROM objects WHERE kind = 'AdmissionCheck' AND body IS NOT NULL)
    UNION ALL
    SELECT name, 4, 0, 'CohortCycle',
           'its cohorts form a cycle (' || array_to_string(path[array_position(path, next):] || next, ' -> ') || ')'
    FROM queues JOIN ancestors ON cohort = spec->>'cohortName' WHERE next = ANY(path)
)
SELECT DISTINCT ON (name) name AS cluster_queue, reason, cause FROM problems ORDER BY name, step, place;

CREATE VIEW local_queue_rules AS
SELECT l.namespace, l.name AS queue, l.manifest->'spec'->>'clusterQueue' COLLATE "C" AS cluster_queue,
       coalesce(l.manifest->'spec'->>'stopPolicy', 'None') AS stop_policy, q.name IS NOT NULL AS has_cluster_queue,
       coalesce(meets_selector(
           coalesce(n.manifest->'metadata'->'labels', '{}') || jsonb_build_object('kubernetes.io/metadata.name', l.namespace),
           q.manifest->'spec'->'namespaceSelector'
       ), true) AS is_selected
FROM stored_manifests l
     LEFT JOIN stored_manifests q ON q.kind = 'ClusterQueue' AND q.name = l.manifest->'spec'->>'clusterQueue'
     LEFT JOIN stored_manifests n ON n.kind = 'Namespace' AND n.name = l.namespace
WHERE l.kind = 'LocalQueue';

-- Every ClusterQueue, and whether it admits work.
CREATE VIEW dashboard.cluster_queues AS
WITH problems AS MATERIALIZED (SELECT * FROM queue_problems)
SELECT q.name AS cluster_queue,             -- The ClusterQueue's name.
       spec->>'cohortName' COLLATE "C" AS cohort,  -- Its cohort.
       spec->>'stopPolicy' AS stop_policy,  -- None, Hold or HoldAndDrain.
       p.reason IS NULL AS active,          -- False if it is stopped, or its configuration is incomplete.
       coalesce(p.reason, 'Ready')
           AS reason,                       -- Ready, Stopped, FlavorNotFound, TopologyNotFound, AdmissionCheckNotFound or CohortCycle.
       coalesce('Admits nothing: ' || cause, 'Admits workloads')
           AS message,                      -- The same in words.
       spec->>'queueingStrategy' AS queueing_strategy,  -- BestEffortFIFO, StrictFIFO or Backfill.
       texts_at(spec, '$.resourceGroups[*].flavors[*].name')
           AS flavors,                      -- The flavors that it offers, best first.
       texts_at(spec, '$.admissionChecksStrategy.admissionChecks[*].name')
           AS admission_checks,             -- The checks that it names.
       d.failures AS failed_passes,         -- How often in a row the scheduler has failed on it. It admits nothing meanwhile.
       d.error AS pass_error,               -- The error of the latest such failure.
       (SELECT min(created_at) FROM wakeups WHERE cluster_queue = q.name)
           AS woken_at                      -- Since when a change has waited for the scheduler. Null if none does.
FROM cluster_queues q JOIN domains d ON d.name = q.domain
     JOIN (SELECT name, manifest->'spec' AS spec FROM stored_manifests WHERE kind = 'ClusterQueue') m ON m.name = q.name
     LEFT JOIN problems p ON p.cluster_queue = q.name;

-- Every LocalQueue, and whether it admits work.
CREATE VIEW dashboard.local_queues AS
WITH problems AS MATERIALIZED (SELECT * FROM queue_problems)
SELECT namespace,                           -- The LocalQueue's namespace.
       queue,                               -- Its name.
       cluster_queue,                       -- Its ClusterQueue.
       stop_policy,                         -- Its own: None, Hold or HoldAndDrain.
       idle.reason IS NULL AS active,       -- False if it admits nothing, because of itself or of its ClusterQueue.
       coalesce(idle.reason, 'Ready')
           AS reason,                       -- Ready, Stopped, ClusterQueueDoesNotExist, ClusterQueueIsInactive or NamespaceNotSelected.
       coalesce('Admits nothing: ' || idle.cause, 'Admits workloads')
           AS message                       -- The same in words.
FROM local_queue_rules LEFT JOIN problems p USING (cluster_queue) LEFT JOIN LATERAL (
    SELECT reason, cause FROM (VALUES
        (1, stop_policy <> 'None', 'Stopped', 'its stopPolicy is ' || stop_policy),
        (2, NOT has_cluster_queue, 'ClusterQueueDoesNotExist', format('ClusterQueue %s does not exist', cluster_queue)),
        (3, p.cause IS NOT NULL, 'ClusterQueueIsInactive', format('ClusterQueue %s is inactive: %s', cluster_queue, p.cause)),
        (4, NOT is_selected, 'NamespaceNotSelected',
         format('the namespaceSelector of ClusterQueue %s does not match %s', cluster_queue, namespace))
    ) AS causes (step, holds, reason, cause) WHERE holds ORDER BY step LIMIT 1
) idle ON true;

/* A kind is listed here only if no field of it can hold a secret. Annotations can. */

-- The configuration as it is stored, of the kinds that can hold no secret.
CREATE VIEW dashboard.manifests AS
SELECT kind,                                -- Such as ClusterQueue, ResourceFlavor, Namespace or WorkloadPriorityClass.
       nullif(namespace, '') AS namespace,  -- Null for a kind that has none.
       name,                                -- Its name.
       coalesce(manifest->'metadata'->'labels', '{}') AS labels,  -- Its labels.
       coalesce(manifest->'spec', manifest - ARRAY['apiVersion', 'kind', 'metadata'])
           AS spec                          -- Its spec or, for a kind without one, its other fields.
FROM stored_manifests WHERE kind IN (
    'Budget', 'ClusterQueue', 'Cohort', 'Configuration', 'LimitRange', 'LocalQueue', 'MaintenanceWindow', 'Namespace',
    'PriorityClass', 'ResourceFlavor', 'Topology', 'WorkloadPriorityClass'
);

-- Every AdmissionCheck, with the signs of whether anything answers for it.
CREATE VIEW dashboard.admission_checks AS
WITH users AS MATERIALIZED (
    SELECT wanted AS name, array_agg(name ORDER BY name) AS queues
    FROM stored_manifests, unnest(texts_at(manifest, '$.spec.admissionChecksStrategy.admissionChecks[*].name')) wanted
    WHERE kind = 'ClusterQueue' GROUP BY wanted
), awaited AS MATERIALIZED (
    SELECT key AS name, count(*) AS reservations, min(reserved_at) AS since FROM variants, json_each(checks)
    WHERE reservation IS NOT NULL AND state = 'QuotaReserved' AND coalesce(value->>'state', 'Pending') = 'Pending'
    GROUP BY key
), calls AS MATERIALIZED (
    SELECT check_name AS name, count(*) AS owed, count(error) AS failing,
           (array_agg(error ORDER BY id DESC) FILTER (WHERE error IS NOT NULL))[1] AS error
    FROM hook_calls GROUP BY check_name
), reports AS MATERIALIZED (
    SELECT admission_check AS name, max(time) AS time
    FROM (SELECT * FROM dashboard.events ORDER BY position DESC LIMIT 10000) newest
    WHERE type = 'CheckReported' GROUP BY admission_check
)
SELECT c.name AS admission_check,           -- The check's name.
       manifest->'spec'->>'controllerName' AS controller,  -- What reports it.
       (manifest->'spec'->>'timeoutSeconds')::bigint
           AS timeout_seconds,              -- Its timeoutSeconds. Null if it names none.
       coalesce(queues, '{}') AS cluster_queues,  -- The ClusterQueues that name it.
       coalesce(reservations, 0) AS waiting,  -- The reservations that wait for its answer.
       seconds_between(since, statement_timestamp())
           AS oldest_waiting_seconds,       -- How long the oldest of them has held its quota.
       reports.time AS reported_at,         -- Its latest report. Null if none is among the newest 10,000 events.
       coalesce(owed, 0) AS calls,          -- The calls that its webhook has yet to accept.
       coalesce(failing, 0) AS failing_calls,  -- Those of them that have failed, and will be made again.
       error AS call_error                  -- How the newest of those failed.
FROM stored_manifests c LEFT JOIN users USING (name) LEFT JOIN awaited USING (name) LEFT JOIN calls USING (name)
     LEFT JOIN reports USING (name)
WHERE kind = 'AdmissionCheck';

-- Every worker process that has not signed off. One that died is forgotten after an hour, if another runs.
CREATE VIEW dashboard.workers AS
SELECT name AS worker,                      -- Its process id and host.
       seen_at >= statement_timestamp() - interval '15 seconds'
           AS alive,                        -- Whether it has reported in the last 15 seconds. It does every 5.
       seen_at,                             -- When it last reported.
       started_at,                          -- When it first did.
       queues,                              -- What it serves: admission, hooks, or both.
       version                              -- Its release.
FROM workers;

-- Every node that an agent has registered.
CREATE VIEW dashboard.agents AS
SELECT a.node,                              -- The node's name.
       alive,                               -- False once it has signed off, or has not called for 30 seconds.
       a.seen_at,                           -- When it was last answered.
       CASE WHEN cordoned THEN 'Cordoned' WHEN NOT alive THEN 'Silent'
            WHEN status->'agent'->>'problem' IS NOT NULL THEN 'NotReady' ELSE 'Ready' END
           AS state,                        -- Ready, NotReady, Silent, or Cordoned even if it is also one of those two.
       status->'agent'->>'problem' AS problem,  -- Why it can start no pods.
       texts_at(spec, '$.agent.namespaces[*]') AS namespaces,  -- Those whose commands it runs.
       coalesce((status->'agent'->>'limitsEnforced')::boolean, false)
           AS limits_enforced,              -- Whether it holds pods to their cpu and memory.
       status->'agent'->>'version' AS version  -- Its release.
FROM agents a JOIN machines m ON m.name = a.node JOIN node_statuses s ON s.node = a.node,
     LATERAL (SELECT NOT silent AND seen_at >= statement_timestamp() - interval '30 seconds') AS heard (alive);

-- Every registered Kubernetes bridge.
CREATE VIEW dashboard.bridges AS
WITH work AS MATERIALIZED (
    SELECT coalesce(terms->'kubernetes'->>'bridge', CASE WHEN state IN ('Admitted', 'Evicting') THEN run->>'bridge' END)
               AS name,
           count(*) AS unfinished, count(run->>'claimed') AS claimed, count(*) FILTER (WHERE state = 'Evicting') AS evicting
    FROM workloads WHERE state <> 'Finished' AND terms->>'kubernetes' IS NOT NULL GROUP BY 1
)
SELECT m.name AS bridge,                    -- The bridge's name.
       coalesce(manifest->>'silent_since' IS NULL AND seen_at >= statement_timestamp() - interval '30 seconds', false)
           AS alive,                        -- False once it has not called for 30 seconds.
       seen_at,                             -- When it last called.
       manifest->>'cluster' AS cluster,     -- The uid of its cluster's namespace kube-system.
       texts_at(manifest, '$.flavors[*]') AS flavors,  -- The flavors that it serves.
       texts_at(manifest, '$.namespaces[*]') AS namespaces,  -- Those whose Jobs it creates.
       coalesce(unfinished, 0) AS workloads,  -- The unfinished workloads that it gates or runs.
       coalesce(claimed, 0) AS claimed,     -- Those of them whose Job may be running.
       coalesce(evicting, 0) AS evicting    -- Those of them that have been told to stop.
FROM stored_manifests m LEFT JOIN bridges USING (name) LEFT JOIN work USING (name) WHERE kind = 'Bridge';

-- Every machine that a provisioner may have made, from before its creation until after its destruction.
CREATE VIEW dashboard.provisioned_machines AS
SELECT m.name AS machine,                   -- Its name, which is also that of its node.
       check_name AS admission_check,       -- The check for which it was made.
       m.namespace,                         -- The workload's namespace.
       body->'workload'->>'name' COLLATE "C" AS workload,  -- The workload's name.
       (body->'workload'->>'uid')::uuid AS uid,  -- The workload's uid.
       m.reservation,                       -- The holding of quota for which it was made.
       pod_set,                             -- The pod set.
       pod,                                 -- The pod's number in that set, from 0.
       body->>'flavor' AS flavor,           -- Its flavor.
       creation,                            -- Running while the command that creates it may run, and then how that ended.
       EXISTS (SELECT FROM variants v WHERE v.workload_id = m.workload_id AND v.reservation + 0 = m.reservation)
           AS wanted                        -- False once its reservation has ended. It then waits to be destroyed.
FROM provisioned_machines m;
