"""Lets the views of a long history read less of it: indexes by time, and sums of the races that have ended."""

from alembic import op

from migrations.scripts import with_comments

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    script = with_comments(f"{revision}_history_views.sql")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
