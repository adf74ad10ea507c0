"""Gives each queue a list of preemptors in place of one, and claims on budgets."""

from alembic import op

revision = "0018"
down_revision = "0017"

# A stored preemptor does not say whom it waits for, so the next pass plans it again, and finds its victims leaving.
# The summaries of shapes gain fields. A pass writes a missing one again when it next reads the shape.
SCHEMA = """
ALTER TABLE cluster_queues
    ADD COLUMN preemptors jsonb NOT NULL DEFAULT '[]',
    ADD COLUMN budget_claims jsonb NOT NULL DEFAULT '[]';
INSERT INTO wakeups (cluster_queue, causes, shapes, released)
    SELECT q.name, '["LineChanged"]', json_build_array(v.shape), '{}' FROM cluster_queues q
    JOIN variants v ON v.workload_id = (q.preemptor->>'workload_id')::bigint AND v.name = q.preemptor->>'variant'
    WHERE v.shape IS NOT NULL;
ALTER TABLE cluster_queues DROP COLUMN preemptor;
UPDATE shapes SET outline = NULL;
CREATE INDEX shapes_with_affinity ON shapes (cluster_queue)
    WHERE parked AND coalesce(outline->>3 = 'true' OR outline->>6 = 'true', true);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
