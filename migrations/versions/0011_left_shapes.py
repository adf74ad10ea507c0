"""A wake-up names the shapes that a variant has left, so that a pass can drop those that are empty."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("ALTER TABLE wakeups ADD COLUMN left_shapes json NOT NULL DEFAULT '[]'")
