"""Moves each Node's status out of its manifest into a row of its own. The views of nodes read it from there."""

from alembic import op

revision = "0013"
down_revision = "0012"

SCHEMA = """
CREATE TABLE node_statuses (
    node text COLLATE "C" PRIMARY KEY,
    status json,
    version bigint NOT NULL
);
CREATE INDEX node_statuses_by_version ON node_statuses (version);

INSERT INTO node_statuses SELECT name, body->'status', 1 FROM objects WHERE kind = 'Node' AND body IS NOT NULL;
UPDATE objects SET body = (
    SELECT json_object_agg(key, value ORDER BY ordinality) FROM json_each(body) WITH ORDINALITY WHERE key <> 'status'
) WHERE kind = 'Node' AND body IS NOT NULL;

CREATE OR REPLACE VIEW machines AS
SELECT name, manifest->'spec' AS spec,
       jsonb_build_object('kubernetes.io/hostname', name) || coalesce(manifest->'metadata'->'labels', '{}') AS labels,
       NOT status::jsonb @? '$.conditions[*] ? (@.type == "Ready" && @.status != "True")' AS ready,
       manifest @> '{"spec": {"unschedulable": true}}' AS cordoned
FROM (SELECT name, body::jsonb AS manifest FROM objects WHERE kind = 'Node' AND body IS NOT NULL OFFSET 0) stored
JOIN node_statuses ON node = name;

CREATE OR REPLACE VIEW dashboard.node_resources AS
SELECT node, resource, sum(allocatable) AS allocatable, sum(allocated) AS allocated,
       greatest(0, sum(allocatable) - sum(allocated)) AS free
FROM (
    SELECT node, key AS resource, quantity_value(value)::float8 AS allocatable, 0 AS allocated, true AS listed
    FROM node_statuses, json_each_text(status->'allocatable')
    UNION ALL SELECT node, key, 0, natural_amount(key, sum(value::float8)), false FROM placements, json_each_text(usage)
    WHERE node IN (SELECT name FROM objects WHERE kind = 'Node' AND body IS NOT NULL) GROUP BY node, key
) parts GROUP BY node, resource HAVING resource <> 'pods' OR bool_or(listed);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
