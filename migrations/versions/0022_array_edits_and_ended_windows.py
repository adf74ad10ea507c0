"""Adds edits of whole arrays, and the mark on a maintenance window that has ended."""

from alembic import op

revision = "0022"
down_revision = "0021"

SCHEMA = """
ALTER TABLE arrays ADD COLUMN edits json, ADD COLUMN kept_elements bigint[];
ALTER TABLE follow_ups ADD COLUMN edit integer;
CREATE INDEX follow_ups_editing ON follow_ups (array_id) WHERE action = 'Edit';
ALTER TABLE objects ADD COLUMN has_ended boolean;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
