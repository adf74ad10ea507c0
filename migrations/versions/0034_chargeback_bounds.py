"""Makes the functions of chargeback take a null `until` for no end, and leave out rows of no hours."""

from alembic import op

from migrations.scripts import with_comments

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    script = with_comments(f"{revision}_chargeback_bounds.sql")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})
