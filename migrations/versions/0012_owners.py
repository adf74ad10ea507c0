"""Owners, claimed attempts, stops by admins, the last heartbeat and outage, and tokens bound to checks."""

from alembic import op

revision = "0012"
down_revision = "0011"

SCHEMA = r"""
ALTER TABLE tokens ADD COLUMN checks text[];
ALTER TABLE contact ADD COLUMN outage_since timestamptz, ADD COLUMN outage_until timestamptz;

ALTER TABLE leases ADD COLUMN alive_at timestamptz;
UPDATE leases l SET alive_at = l.expires_at - coalesce((w.terms->>'lease_seconds')::bigint, 0) * interval '1 second'
FROM workloads w WHERE w.id = l.workload_id;
ALTER TABLE leases ALTER COLUMN alive_at SET NOT NULL;

-- The events say who submitted a workload, and who stopped it. Some may not have their number yet.
CREATE TEMPORARY TABLE acts ON COMMIT DROP AS
SELECT DISTINCT ON (uid, body->>'type') uid, body->>'type' AS type, body->>'actor' AS actor
FROM (
    SELECT uid, body, 0 AS batch, position FROM events
    UNION ALL
    SELECT split_part(line, E'\t', 2)::uuid, split_part(line, E'\t', 4)::json, id, position
    FROM new_events, string_to_table(lines, E'\n') WITH ORDINALITY AS each (line, position)
) told
WHERE body->>'type' IN ('Submitted', 'Deactivated')
ORDER BY uid, body->>'type', batch DESC, position DESC;
ANALYZE acts;

ALTER TABLE workloads ADD COLUMN owner text COLLATE "C" NOT NULL DEFAULT 'admin';
ALTER TABLE past_holdings ADD COLUMN owner text COLLATE "C" NOT NULL DEFAULT 'admin';
UPDATE workloads w SET owner = actor FROM acts WHERE acts.uid = w.uid AND type = 'Submitted' AND actor <> 'admin';
UPDATE past_holdings p SET owner = actor FROM acts WHERE acts.uid = p.uid AND type = 'Submitted' AND actor <> 'admin';
ALTER TABLE workloads ALTER COLUMN owner DROP DEFAULT;
ALTER TABLE past_holdings ALTER COLUMN owner DROP DEFAULT;
CREATE INDEX workloads_by_owner ON workloads (owner, id);

UPDATE workloads w SET run = (run::jsonb || jsonb_build_object('stopped_by', actor))::json FROM acts
WHERE acts.uid = w.uid AND type = 'Deactivated' AND NOT active AND state <> 'Finished'
  AND (actor = 'admin' OR actor IN (SELECT name FROM tokens WHERE role = 'admin'));

-- A heartbeat without a runner's name has left no trace but a renewed lease.
UPDATE workloads w SET run = (run::jsonb || '{"claimed": true}')::json
WHERE state IN ('Admitted', 'Evicting') AND (
    run->>'runner' IS NOT NULL
    OR EXISTS (SELECT FROM leases l WHERE (l.workload_id, l.attempt) = (w.id, w.attempt) AND alive_at > admitted_at)
);

UPDATE workloads SET run = jsonb_set(run::jsonb, '{eviction,grace_seconds}', terms::jsonb->'grace_period_seconds')::json
WHERE state = 'Evicting' AND terms->>'grace_period_seconds' IS NOT NULL;

-- The next pass gives a deadline to each reservation that waits for a webhook without one.
INSERT INTO wakeups (cluster_queue, causes, shapes, released)
SELECT cluster_queue, '["Reconfigured"]', '[]', '{}' FROM variants
WHERE state = 'QuotaReserved'
  AND EXISTS (SELECT FROM json_each(checks) WHERE value->>'called' IS NOT NULL AND value->>'deadline' IS NULL)
GROUP BY cluster_queue;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
