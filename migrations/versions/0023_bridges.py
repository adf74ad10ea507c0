"""Adds Kubernetes bridges: when each last called, the flavors of their tokens, and an index of their workloads."""

from alembic import op

revision = "0023"
down_revision = "0022"

SCHEMA = """
CREATE TABLE bridges (name text COLLATE "C" PRIMARY KEY, seen_at timestamptz NOT NULL);
ALTER TABLE tokens ADD COLUMN flavors text[];
CREATE INDEX workloads_in_kubernetes ON workloads (id) WHERE state <> 'Finished' AND terms->>'kubernetes' IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
