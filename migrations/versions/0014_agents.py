"""Adds the agents that have registered nodes, and the output of the pods that they run."""

from alembic import op

revision = "0014"
down_revision = "0013"

SCHEMA = """
CREATE TABLE agents (
    node text COLLATE "C" PRIMARY KEY,
    id text COLLATE "C" NOT NULL,
    token text COLLATE "C",
    seen_at timestamptz NOT NULL,
    silent boolean NOT NULL,
    CONSTRAINT agents_one_of_a_token UNIQUE (token)
);

CREATE TABLE pod_logs (
    workload_id bigint REFERENCES workloads (id) ON DELETE CASCADE,
    attempt integer,
    rank integer,
    end_offset bigint,
    data bytea NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    written_at timestamptz NOT NULL,
    PRIMARY KEY (workload_id, attempt, rank, end_offset)
);
CREATE INDEX pod_logs_by_age ON pod_logs (written_at);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
