"""Indexes parked shapes by their place in line and by their scarcest need."""

from alembic import op

revision = "0026"
down_revision = "0025"

# An older summary names no scarcest need. Its shape is read at every wake, until a pass writes it again.
SCHEMA = """
DROP INDEX shapes_by_queue;
CREATE INDEX shapes_in_order ON shapes (
    cluster_queue, parked, coalesce(- (outline->>0)::bigint, -4294967296), coalesce((outline->>1)::bigint, 0), key
);
CREATE INDEX shapes_by_need ON shapes (
    cluster_queue, coalesce(outline->12->>0, ''), coalesce((outline->12->>1)::numeric, 0)
) WHERE parked;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
