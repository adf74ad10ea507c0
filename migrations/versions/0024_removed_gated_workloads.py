"""Adds a record of the gated workloads that were removed, so that no bridge submits them again."""

from alembic import op

revision = "0024"
down_revision = "0023"

SCHEMA = """
CREATE TABLE removed_gated_workloads (
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    digest text COLLATE "C" NOT NULL,
    removed_at timestamptz NOT NULL,
    PRIMARY KEY (namespace, name, digest)
);
CREATE INDEX removed_gated_workloads_by_time ON removed_gated_workloads (removed_at);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
