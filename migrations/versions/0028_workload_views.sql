/* The building blocks of the views. They are not part of the interface. */

/* The same as `document->>key`, for a field that is mostly absent. To search the text is much cheaper than to parse it. */

CREATE FUNCTION rare_field(document json, key text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN document::text LIKE '%"' || key || '"%' THEN document->>key END;

CREATE OR REPLACE FUNCTION is_deferred(run json, reason text, due_at timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN rare_field(run, 'awaits_dependencies') IS NOT NULL OR (
    due_at IS NOT NULL AND (run->'not_before' IS NOT NULL OR (reason = 'Retrying' AND run->'requeue_at' IS NOT NULL))
);

CREATE OR REPLACE VIEW ended_holdings AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage,
       submitted_at, reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels,
       checkpointed_at, first_queued_at, owner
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
       s.labels, v.checkpointed_at, (w.run->>'first_queued_at')::timestamptz AS first_queued_at, w.owner
FROM variants v JOIN workloads w ON w.id = v.workload_id LEFT JOIN submissions s ON s.workload_id = w.id
WHERE v.reservation IS NOT NULL;

CREATE OR REPLACE VIEW holding_parts AS
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, held_flavor, resource,
       amount, owner
FROM ended_holdings, parts_of(usage)
UNION ALL
SELECT uid, namespace, name, queue, cluster_queue, priority, variant, flavor, reservation, attempt, usage, submitted_at,
       reserved_at, admitted_at, ended_at, reason, preemptor_namespace, preemptor_name, labels, held_flavor, resource,
       amount, owner
FROM live_holdings, parts_of(usage);

-- What each attempt held while admitted, for chargeback. It includes running work, and outlives the retention of workloads.
CREATE OR REPLACE VIEW dashboard.usage_ledger AS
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
       labels,                              -- The workload's labels when the attempt ended.
       owner                                -- The workload's owner.
FROM holding_parts WHERE admitted_at IS NOT NULL;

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
           WHEN w.attempt > 0 THEN coalesce(rare_field(w.run, 'first_queued_at')::timestamptz, w.created_at) ELSE queued_at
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
       coalesce(rare_field(w.terms, 'retries')::integer, 0)
           AS retries,                      -- How many retries it was submitted with.
       coalesce(rare_field(w.run, 'failures')::integer, 0)
           AS failures,                     -- How many of them it has used. A rerun starts from 0.
       w.state <> 'Finished' AND rare_field(w.run, 'awaits_dependencies') IS NOT NULL
           AS awaits_dependencies,          -- Whether its dependencies still keep it out of the line.
       CASE WHEN w.state <> 'Finished' THEN rare_field(w.run, 'not_before')::timestamptz END
           AS not_before,                   -- Its notBefore, while that keeps it out of the line.
       queued_at,                           -- When it last joined the line, other than by an eviction. Null while deferred.
       w.owner,                             -- The token that submitted it, or whom that named as the owner.
       rare_field(w.run, 'exit_code')::integer
           AS exit_code,                    -- That of its command in the latest attempt, once that has ended.
       w.message,                           -- More about its latest change of state, if there is more to say.
       rare_field(w.terms, 'maximum_execution_time_seconds')::bigint
           AS time_limit_seconds            -- How long its attempts may run together. Null without a limit.
FROM workloads w LEFT JOIN submissions s ON s.workload_id = w.id LEFT JOIN arrays a ON a.id = w.array_id,
     LATERAL (SELECT CASE WHEN w.attempt > 1 THEN (w.run->>'first_admitted_at')::timestamptz ELSE w.admitted_at END)
         AS first (first_admitted_at),
     LATERAL (
         SELECT CASE WHEN rare_field(w.run, 'not_before') IS NULL AND NOT is_deferred(w.run, w.reason, w.due_at)
             THEN coalesce(rare_field(w.run, 'queued_at')::timestamptz, w.created_at) END
     ) AS joined (queued_at);

-- Every array that is still kept. Its counts include the elements that have been deleted.
CREATE OR REPLACE VIEW dashboard.arrays AS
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
       a.labels,                            -- Its labels.
       a.owner                              -- The token that submitted it, or whom that named as the owner.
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

CREATE FUNCTION requests_of(pod_sets json) RETURNS TABLE (resource text, amount double precision)
LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT key, natural_amount(key, sum(each.value::float8 * (pod_set->>'count')::integer))
    FROM json_array_elements(pod_sets) pod_set, json_each_text(pod_set->'requests') each GROUP BY key;
END;

/* A backlog is mostly read whole, and its pod sets repeat, so each distinct one is taken apart once. To name every
   ClusterQueue lets Postgres find unfinished workloads through their index. */

-- What each workload that is still kept asks for, by resource, whether it waits, runs or has finished.
CREATE VIEW dashboard.workload_requests AS
SELECT namespace,                           -- The workload's namespace.
       unnest(names) AS name,               -- The workload's name.
       state,                               -- The workload's state.
       resource,                            -- The resource.
       amount                               -- For all its pods together, less those that it has given back.
FROM (
    SELECT namespace, state, pod_sets::text, array_agg(name) AS names FROM workloads
    WHERE cluster_queue = ANY(ARRAY(SELECT name FROM cluster_queues))
      AND state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
    GROUP BY 1, 2, 3
) alike, requests_of(pod_sets::json)
UNION ALL
SELECT namespace, name, state, resource, amount FROM workloads, requests_of(pod_sets) WHERE state = 'Finished';

CREATE INDEX events_by_time ON events USING brin (time);

/* An event's JSON begins with its type, time, namespace and name, and none of those can hold a quotation mark. To cut
   one out takes a fraction of the time that parsing does, which counts when a filter reads many events. */

-- Every event that is still kept. A new one shows within a few seconds, when a worker has numbered it.
CREATE VIEW dashboard.events AS
SELECT position,                            -- Its place in the feed, which is its cursor in the API. Order by this.
       time,                                -- When it happened.
       namespace,                           -- The workload's namespace.
       split_part(body::text, '"', 16) COLLATE "C"
           AS name,                         -- The workload's name.
       uid,                                 -- The workload's uid. It has an index, which the name has not.
       body->>'clusterQueue' COLLATE "C" AS cluster_queue,  -- The workload's ClusterQueue.
       split_part(body::text, '"', 4)
           AS type,                         -- Submitted, QuotaReserved, Admitted, Evicted, Finished, ...
       body->>'reason' AS reason,           -- Its cause.
       rare_field(body, 'message') AS message,         -- More about it, if there is more to say.
       rare_field(body, 'actor') AS actor,             -- The token whose request caused it. Null if the service did.
       (body->>'attempt')::integer AS attempt,  -- How often the workload had been admitted.
       rare_field(body, 'variant') AS variant,         -- The variant that it is about, if any.
       rare_field(body, 'reservation')::bigint AS reservation,  -- That variant's holding of quota.
       rare_field(body, 'check') AS admission_check,   -- The check that it is about, if any.
       rare_field(body, 'node') AS node,               -- The node that it is about, if any.
       rare_field(body, 'outcome') AS outcome,         -- Succeeded, Failed or Cancelled, when the workload finishes.
       rare_field(body, 'exitCode')::integer AS exit_code,  -- When a command has ended.
       rare_field(body, 'preemptor')::json->>'namespace' AS preemptor_namespace,  -- Null unless it is about a preemption.
       rare_field(body, 'preemptor')::json->>'name' AS preemptor,  -- The workload that it made room for.
       rare_field(body, 'podSets')::jsonb AS pod_sets  -- What the variant was granted: pods, flavors and nodes, by pod set.
FROM events;

-- The pods of the latest attempt of each workload that agents run, or have run.
CREATE VIEW dashboard.pods AS
SELECT w.namespace,                         -- The workload's namespace.
       w.name AS workload,                  -- The workload's name.
       w.uid,                               -- The workload's uid.
       w.state AS workload_state,           -- The workload's state. Filter by it, or the whole history is read.
       w.attempt,                           -- From 1.
       rank,                                -- The pod's number in the workload, from 0.
       place->>0 AS pod_set,                -- Its pod set.
       (place->>1) COLLATE "C" AS node,     -- Its node.
       coalesce(ended->>'ending', CASE
           WHEN w.state NOT IN ('Admitted', 'Evicting') THEN 'Stopped'
           WHEN pods->'started' @> to_jsonb(rank) THEN 'Running' ELSE 'Starting'
       END) AS state,                       -- Starting, Running, Exited, OOMKilled, StartFailed, Stopped, Refused or Lost.
       (ended->>'exit_code')::integer AS exit_code,  -- Once it has ended.
       ended->>'message' AS message         -- What its agent has said of its end, if anything.
FROM workloads w, CAST(w.run->'pods' AS jsonb) pods,
     jsonb_array_elements(pods->'places') WITH ORDINALITY AS places (place, number),
     LATERAL (SELECT (number - 1)::integer, pods->'ended'->(number - 1)::text) AS pod (rank, ended)
WHERE w.attempt > 0 AND w.run::text LIKE '%"pods"%';

-- Each admission check of each variant that holds quota now.
CREATE VIEW dashboard.workload_checks AS
SELECT w.namespace,                         -- The workload's namespace.
       w.name AS workload,                  -- The workload's name.
       w.uid,                               -- The workload's uid.
       w.cluster_queue,                     -- Its ClusterQueue.
       v.name AS variant,                   -- The variant.
       v.reservation,                       -- Identifies this holding of quota.
       v.reserved_at,                       -- When the variant was granted quota.
       key COLLATE "C" AS admission_check,  -- The check.
       coalesce(value->>'state', 'Pending') AS state,  -- Pending, Ready, Retry or Rejected.
       value->>'message' AS message,        -- What the check last said, or why its webhook has not answered.
       (value->>'deadline')::timestamptz AS deadline_at  -- When it times out, if it is still Pending then.
FROM variants v JOIN workloads w ON w.id = v.workload_id, json_each(v.checks) WHERE v.reservation IS NOT NULL;

-- The line of each ClusterQueue, in the order that the scheduler would use now. Deferred workloads are not in it.
CREATE VIEW dashboard.queue_positions AS
WITH past_use AS MATERIALIZED (SELECT namespace, queue, weighted_usage FROM dashboard.local_queue_usage)
SELECT w.cluster_queue,                     -- The ClusterQueue.
       row_number() OVER (PARTITION BY w.cluster_queue ORDER BY weighted_usage, v.priority DESC, v.queue_number)
           AS position,                     -- From 1.
       w.namespace,                         -- The workload's namespace.
       w.name,                              -- The workload's name.
       w.queue,                             -- Its LocalQueue.
       w.state,                             -- Pending, unless it holds quota and is in line for another flavor.
       w.priority,                          -- Its priority.
       v.priority AS aged_priority          -- Its priority in line. The same as priority, unless ageing has raised it.
FROM (
    SELECT cluster_queue, workload_id, max(priority) AS priority, min(queue_number) AS queue_number
    FROM variants WHERE shape IS NOT NULL GROUP BY cluster_queue, workload_id
) v JOIN workloads w ON (w.cluster_queue, w.id) = (v.cluster_queue, v.workload_id)
     LEFT JOIN past_use USING (namespace, queue)
WHERE w.state IN ('Pending', 'QuotaReserved', 'Admitted');

-- The workloads that hold the flavors or nodes of a maintenance window that has not ended.
CREATE VIEW dashboard.maintenance_workloads AS
WITH windows AS MATERIALIZED (
    SELECT maintenance_window, starts_at, nodes, flavors || ARRAY(
        SELECT f.name FROM objects f, coalesce(f.body::jsonb->'spec'->'nodeLabels', '{}') labels
        WHERE f.kind = 'ResourceFlavor' AND f.body IS NOT NULL AND meets_selector(labels, node_selector)
          AND labels ?& ARRAY(SELECT jsonb_path_query(node_selector, '$.matchExpressions[*].key') #>> '{}')
    ) AS flavors
    FROM dashboard.maintenance_windows WHERE phase <> 'Ended'
), holders AS (
    SELECT maintenance_window, starts_at, workload_id,
           (SELECT state FROM variants v WHERE (v.workload_id, v.name) = (p.workload_id, p.variant)) AS state
    FROM windows, unnest(nodes) node JOIN placements p USING (node)
    UNION ALL
    SELECT maintenance_window, starts_at, workload_id, state FROM windows, variants, json_object_keys(usage) pair
    WHERE reservation IS NOT NULL AND flavor_of(pair) = ANY(windows.flavors)
)
SELECT maintenance_window,                  -- The window's name.
       w.namespace,                         -- The workload's namespace.
       w.name AS workload,                  -- The workload's name.
       w.uid,                               -- The workload's uid.
       w.owner,                             -- The workload's owner.
       is_admitted AND coalesce(
           (w.run->>'must_end_by')::timestamptz
           + coalesce((w.terms->>'grace_period_seconds')::bigint, 0) * interval '1 second' > starts_at, true
       ) AS to_evict                        -- Whether it is admitted, and could outlast the window's start.
FROM (
    SELECT maintenance_window, starts_at, workload_id, bool_or(state = 'Admitted') AS is_admitted
    FROM holders GROUP BY 1, 2, 3
) there, LATERAL (SELECT * FROM workloads WHERE id = workload_id OFFSET 0) w;

-- Each dependency of a workload or an array that is still kept. One that is elementwise has a row for each element.
CREATE OR REPLACE VIEW dashboard.dependencies AS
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
     LEFT JOIN LATERAL (
         SELECT id, uid FROM workloads
         WHERE (namespace, name, coalesce(array_id, id)) = (own.namespace, d.name, d.target_id) OFFSET 0
     ) w ON true;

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
    FROM cluster_queues q JOIN workloads w ON w.cluster_queue = q.name
    WHERE w.state IN ('Pending', 'QuotaReserved', 'Admitted', 'Evicting', 'Inactive')
) members GROUP BY cluster_queue, namespace, queue;
