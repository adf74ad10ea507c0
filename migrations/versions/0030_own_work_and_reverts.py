"""Indexes each owner's workloads by state, and lets the view `rollouts` say whether one stands reverted."""

from alembic import op

from migrations.scripts import with_comments

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    script = with_comments(f"{revision}_own_work_and_reverts.sql")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
