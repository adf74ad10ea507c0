"""When the service could last be reached, so that an outage does not count against leases."""

from alembic import op

revision = "0005"
down_revision = "0004"

SCHEMA = """
CREATE TABLE contact (reachable_at timestamptz);
INSERT INTO contact VALUES (NULL);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
