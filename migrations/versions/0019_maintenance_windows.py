"""Adds the view of maintenance windows."""

from alembic import op

from migrations.scripts import with_comments

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(
        with_comments("0019_maintenance_windows.sql"), execution_options={"no_parameters": True}
    )
