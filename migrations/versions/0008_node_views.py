"""The dashboard's views of nodes and rollouts. They are a public interface: columns may be added, never removed."""

from alembic import op

from migrations.scripts import with_comments

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.get_bind().exec_driver_sql(with_comments("0008_node_views.sql"), execution_options={"no_parameters": True})
