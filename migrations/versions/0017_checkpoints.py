"""Adds the time of an attempt's last checkpoint, which orders victims and from which lost work is counted."""

from alembic import op

from migrations.scripts import with_comments

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(with_comments("0017_checkpoints.sql"), execution_options={"no_parameters": True})
