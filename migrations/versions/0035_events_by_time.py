"""Indexes each event's time. A range index fails here, since new events fill the room that is left in old pages."""

from alembic import op

revision = "0035"
down_revision = "0034"


def upgrade() -> None:
    op.drop_index("events_by_time")
    op.create_index("events_by_time", "events", ["time"])
