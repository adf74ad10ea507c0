"""The views of budgets, reservations and past use. They are a public interface: columns may be added, never removed."""

from alembic import op

from migrations.scripts import with_comments

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(with_comments("0010_time_views.sql"), execution_options={"no_parameters": True})
