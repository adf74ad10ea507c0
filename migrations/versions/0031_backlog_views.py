"""Makes the views `pending_reasons` and `queue_depth` faster where the backlog has a large array."""

from alembic import op

from migrations.scripts import with_comments

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    script = with_comments(f"{revision}_backlog_views.sql")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
