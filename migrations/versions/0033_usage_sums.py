"""Adds sums of usage, and the SQL functions that read them. Makes `dependencies` and `pending_reasons` faster."""

from alembic import op

from migrations.scripts import with_comments

revision = "0033"
down_revision = "0032"


def upgrade() -> None:
    for name in ("usage_sums", "backlog_views"):
        script = with_comments(f"{revision}_{name}.sql")
        op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
