"""Adds an index that finds the dependants of a workload or an array, in which an array's elements count as one."""

from alembic import op

revision = "0025"
down_revision = "0024"

SCHEMA = """
ALTER TABLE dependencies ADD COLUMN array_id bigint;
UPDATE dependencies d SET array_id = w.array_id FROM workloads w
WHERE w.id = d.dependant_id AND w.array_id IS NOT NULL;
CREATE INDEX dependencies_by_target ON dependencies (target_id, COALESCE(array_id, dependant_id));
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
