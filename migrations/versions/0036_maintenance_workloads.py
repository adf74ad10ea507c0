"""Leaves out of `maintenance_workloads` the nodes on which a workload's pods have all ended."""

from alembic import op

from migrations.scripts import with_comments

revision = "0036"
down_revision = "0035"


def upgrade() -> None:
    script = with_comments(f"{revision}_maintenance_workloads.sql")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
