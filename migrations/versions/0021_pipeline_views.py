"""Adds the views of arrays and dependencies. Waits count from joining the line, and a retry is no eviction."""

from alembic import op

from migrations.scripts import with_comments

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(with_comments("0021_pipeline_views.sql"), execution_options={"no_parameters": True})
