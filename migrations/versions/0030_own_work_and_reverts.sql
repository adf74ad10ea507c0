CREATE INDEX single_workloads_by_state ON workloads (state, owner, id) WHERE array_id IS NULL;

-- The latest rollout of each SystemWorkload. Its counts are of instances, over all its pod sets.
CREATE OR REPLACE VIEW dashboard.rollouts AS
SELECT namespace,                           -- The SystemWorkload's namespace.
       name AS system_workload,             -- Its name.
       state,                               -- Progressing, AwaitingPromotion, Succeeded or Failed.
       message,                             -- How it stands, in a sentence.
       version,                             -- The version that is being rolled out, from 1.
       "stableVersion" AS stable_version,   -- The last version that succeeded, and was not undone.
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
       "finishedAt" AS finished_at,         -- When it succeeded or failed.
       (rollout->>'reverted_to')::integer AS reverted_to,  -- The version whose spec that undo or revert restored.
       CASE WHEN rollout->>'applied' IS NULL THEN NULL WHEN (rollout->>'undone')::boolean THEN 'Undo'
            ELSE 'AutoRevert' END AS reverted_by  -- Undo or AutoRevert, while it has another spec than was last applied.
FROM rollouts, json_to_record(status) AS each (
    state text, message text, version integer, "stableVersion" integer, "revertedFrom" integer, "desiredTotal" integer,
    updated integer, healthy integer, outdated integer, "desiredCanaries" integer, canaries integer,
    "healthyCanaries" integer, "full" integer, "startedAt" timestamptz, "promotedAt" timestamptz,
    "deadlineAt" timestamptz, "finishedAt" timestamptz
) WHERE status IS NOT NULL;
