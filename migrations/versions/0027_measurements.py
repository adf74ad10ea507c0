"""Adds what agents measure of their pods, its totals by workload and by day, and their views."""

from alembic import op

from migrations.scripts import with_comments

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(with_comments("0027_measurements.sql"), execution_options={"no_parameters": True})
