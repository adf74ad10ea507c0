"""Notes which instances agents run, and lists the flavors of agents' nodes in the view of nodes."""

from alembic import op

revision = "0015"
down_revision = "0014"

SCHEMA = """
ALTER TABLE posts ADD COLUMN ended_id bigint, ADD COLUMN on_agent boolean NOT NULL DEFAULT false;

CREATE OR REPLACE VIEW placing_flavors AS
SELECT f.name, coalesce(f.body::jsonb->'spec'->'nodeLabels', '{}') AS labels,
       ARRAY(SELECT json_array_elements(t.body->'spec'->'levels')->>'nodeLabel') AS levels,
       t.body IS NULL AS needs_agent
FROM objects f LEFT JOIN objects t ON t.kind = 'Topology' AND t.name = f.body->'spec'->>'topologyName'
WHERE f.kind = 'ResourceFlavor' AND f.body IS NOT NULL
  AND (t.body IS NOT NULL OR f.body->'spec'->>'topologyName' IS NULL);

CREATE OR REPLACE VIEW dashboard.nodes AS
WITH flavors AS MATERIALIZED (SELECT * FROM placing_flavors ORDER BY name)
SELECT m.name AS node,
       CASE WHEN NOT ready THEN 'NotReady' WHEN cordoned THEN 'Cordoned' ELSE 'Ready' END AS state,
       ready,
       cordoned,
       coalesce(1 - (spec->>'failureProbability')::numeric, (spec->>'availability')::numeric) AS availability,
       m.labels,
       coalesce(spec->'taints', '[]') AS taints,
       ARRAY(
           SELECT f.name FROM flavors f
           WHERE (NOT f.needs_agent OR spec ? 'agent') AND m.labels @> f.labels AND m.labels ?& f.levels ORDER BY 1
       ) AS flavors,
       coalesce(placed.pods, 0) AS pods,
       coalesce(placed.workloads, 0) AS workloads
FROM machines m LEFT JOIN (
    SELECT node, sum(pods) AS pods, count(DISTINCT workload_id) AS workloads FROM placements GROUP BY node
) placed ON placed.node = m.name;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
