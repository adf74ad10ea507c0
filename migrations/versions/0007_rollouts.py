"""SystemWorkloads: their rollouts, and the instance that each has on each node."""

from alembic import op

revision = "0007"
down_revision = "0006"

SCHEMA = """
CREATE TABLE rollouts (
    namespace text COLLATE "C",
    name text COLLATE "C",
    rollout json NOT NULL,
    status json,
    awaited_nodes text[] NOT NULL,
    due_at timestamptz,
    PRIMARY KEY (namespace, name)
) WITH (fillfactor = 50, vacuum_truncate = false);
CREATE INDEX rollouts_due ON rollouts (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE posts (
    namespace text COLLATE "C",
    name text COLLATE "C",
    node text COLLATE "C",
    pod_set text COLLATE "C",
    version integer NOT NULL,
    workload_id bigint,
    leaving_id bigint,
    place bigint,
    canary boolean NOT NULL,
    replacing boolean NOT NULL,
    proven boolean NOT NULL,
    failures integer NOT NULL,
    started_at timestamptz,
    restart_at timestamptz,
    PRIMARY KEY (namespace, name, node, pod_set)
);
CREATE INDEX posts_by_leaving ON posts (leaving_id) WHERE leaving_id IS NOT NULL;

CREATE TABLE rollout_wakeups (
    id bigint PRIMARY KEY,
    domain text COLLATE "C" NOT NULL,
    origin bigint,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);
CREATE INDEX rollout_wakeups_by_domain ON rollout_wakeups (domain);

CREATE INDEX submissions_by_node ON submissions ((labels ->> 'queueing/node'), workload_id)
WHERE (labels ->> 'queueing/node') IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
