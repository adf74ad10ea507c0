"""Adds the views of requests, reasons for waiting, events, queues, checks and processes, and owners to older views."""

from alembic import op

from migrations.scripts import with_comments

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    for part in ("workload_views", "service_views", "pending_reasons"):
        script = with_comments(f"{revision}_{part}.sql")
        op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
