/* The building blocks of the views. They are not part of the interface. */

CREATE FUNCTION natural_amount(resource text, units double precision) RETURNS double precision
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN units / CASE WHEN resource = 'cpu' THEN 1000 ELSE 1 END;

/* Each `->` on json parses the whole text again, so a manifest is made jsonb once (OFFSET 0 keeps it so). */

CREATE VIEW machines AS
SELECT name, manifest->'spec' AS spec,
       jsonb_build_object('kubernetes.io/hostname', name) || coalesce(manifest->'metadata'->'labels', '{}') AS labels,
       NOT manifest @? '$.status.conditions[*] ? (@.type == "Ready" && @.status != "True")' AS ready,
       manifest @> '{"spec": {"unschedulable": true}}' AS cordoned
FROM (SELECT name, body::jsonb AS manifest FROM objects WHERE kind = 'Node' AND body IS NOT NULL OFFSET 0) stored;

CREATE VIEW placing_flavors AS
SELECT f.name, coalesce(f.body::jsonb->'spec'->'nodeLabels', '{}') AS labels,
       ARRAY(SELECT json_array_elements(t.body->'spec'->'levels')->>'nodeLabel') AS levels
FROM objects f JOIN objects t ON t.kind = 'Topology' AND t.name = f.body->'spec'->>'topologyName'
WHERE f.kind = 'ResourceFlavor' AND t.body IS NOT NULL;

-- Every registered node.
CREATE VIEW dashboard.nodes AS
WITH flavors AS MATERIALIZED (SELECT * FROM placing_flavors ORDER BY name)
SELECT m.name AS node,                      -- The node's name.
       CASE WHEN NOT ready THEN 'NotReady' WHEN cordoned THEN 'Cordoned' ELSE 'Ready' END
           AS state,                        -- Ready, Cordoned, or NotReady even if it is also cordoned.
       ready,                               -- Its Ready condition is True, or it has none.
       cordoned,                            -- It takes no new pods.
       coalesce(1 - (spec->>'failureProbability')::numeric, (spec->>'availability')::numeric)
           AS availability,                 -- What it declares itself, from 0 to 1. When null, its flavor's applies.
       m.labels,                            -- Its labels, always with kubernetes.io/hostname.
       coalesce(spec->'taints', '[]')
           AS taints,                       -- Its taints, each with key, value and effect.
       ARRAY(SELECT f.name FROM flavors f WHERE m.labels @> f.labels AND m.labels ?& f.levels ORDER BY 1)
           AS flavors,                      -- The flavors that place pods on it.
       coalesce(placed.pods, 0) AS pods,    -- How many pods hold room on it.
       coalesce(placed.workloads, 0)
           AS workloads                     -- How many workloads those belong to.
FROM machines m LEFT JOIN (
    SELECT node, sum(pods) AS pods, count(DISTINCT workload_id) AS workloads FROM placements GROUP BY node
) placed ON placed.node = m.name;

-- What each node can hold, and holds now, of each resource that it lists or has pods for.
CREATE VIEW dashboard.node_resources AS
SELECT node,                                -- The node's name.
       resource,                            -- The resource. A node has a row for pods only if it limits them.
       sum(allocatable) AS allocatable,     -- What it can hold. 0 for what is still placed but no longer listed.
       sum(allocated) AS allocated,         -- What the pods on it ask for, whatever their flavor.
       greatest(0, sum(allocatable) - sum(allocated))
           AS free                          -- What is left, even if the node is cordoned or not ready.
FROM (
    SELECT name AS node, key AS resource, quantity_value(value)::float8 AS allocatable, 0 AS allocated, true AS listed
    FROM objects, json_each_text(body->'status'->'allocatable') WHERE kind = 'Node'
    UNION ALL SELECT node, key, 0, natural_amount(key, sum(value::float8)), false FROM placements, json_each_text(usage)
    WHERE node IN (SELECT name FROM objects WHERE kind = 'Node' AND body IS NOT NULL) GROUP BY node, key
) parts GROUP BY node, resource HAVING resource <> 'pods' OR bool_or(listed);

-- The pods that hold room on nodes now: a row for each workload, variant, pod set and node.
CREATE VIEW dashboard.placements AS
SELECT p.node,                              -- The node. It may have been deleted a moment ago.
       w.namespace,                         -- The workload's namespace.
       w.name AS workload,                  -- The workload's name.
       w.uid,                               -- The workload's uid.
       w.queue,                             -- Its LocalQueue.
       w.cluster_queue,                     -- Its ClusterQueue.
       w.priority,                          -- Its priority.
       p.variant,                           -- The variant that holds the room.
       v.state,                             -- The variant's state: QuotaReserved, Admitted or Evicting.
       p.pod_set,                           -- The pod set.
       p.pods,                              -- How many of its pods are on this node.
       p.flavors,                           -- The flavors whose quota they hold.
       (SELECT coalesce(jsonb_object_agg(key, natural_amount(key, value::float8)), '{}')
        FROM json_each_text(p.usage) WHERE key <> 'pods')
           AS amounts,                      -- What those pods ask for together, by resource.
       v.reserved_at,                       -- When the variant was granted quota.
       CASE WHEN v.state = 'Admitted' THEN w.run->'ailing'->p.node->>'reason' END
           AS failing,                      -- Why they must leave the node, such as NodeNotReady. Otherwise null.
       w.terms->>'system_workload'
           AS system_workload               -- The SystemWorkload whose instance it is, if any.
FROM placements p JOIN workloads w ON w.id = p.workload_id
     JOIN variants v ON (v.workload_id, v.name) = (p.workload_id, p.variant);

-- The latest rollout of each SystemWorkload. Its counts are of instances, over all its pod sets.
CREATE VIEW dashboard.rollouts AS
SELECT namespace,                           -- The SystemWorkload's namespace.
       name AS system_workload,             -- Its name.
       state,                               -- Progressing, AwaitingPromotion, Succeeded or Failed.
       message,                             -- How it stands, in a sentence.
       version,                             -- The version that is being rolled out, from 1.
       "stableVersion" AS stable_version,   -- The last version whose rollout succeeded.
       "revertedFrom" AS reverted_from,     -- The version that was left, if an undo or a revert began this rollout.
       "desiredTotal" AS desired_total,     -- The instances that are kept, plus those that can be placed.
       updated,                             -- Instances of this version.
       healthy,                             -- Those of them that are ready.
       outdated,                            -- Instances of earlier versions.
       "desiredCanaries" AS desired_canaries,  -- How many healthy canaries a promotion needs.
       canaries,                            -- How many canaries there are.
       "healthyCanaries" AS healthy_canaries,  -- Those of them that are ready.
       "full" AS full_nodes,                -- The nodes that lack the room for an instance.
       "startedAt" AS started_at,           -- When it began.
       "promotedAt" AS promoted_at,         -- When its canaries were promoted.
       "deadlineAt" AS deadline_at,         -- When it fails, unless another instance turns healthy first.
       "finishedAt" AS finished_at          -- When it succeeded or failed.
FROM rollouts, json_to_record(status) AS each (
    state text, message text, version integer, "stableVersion" integer, "revertedFrom" integer, "desiredTotal" integer,
    updated integer, healthy integer, outdated integer, "desiredCanaries" integer, canaries integer,
    "healthyCanaries" integer, "full" integer, "startedAt" timestamptz, "promotedAt" timestamptz,
    "deadlineAt" timestamptz, "finishedAt" timestamptz
) WHERE status IS NOT NULL;
