"""The counters and histograms of the metrics."""

from alembic import op

revision = "0003"
down_revision = "0002"

SCHEMA = """
CREATE TABLE tallies (
    metric text COLLATE "C",
    labels text[],
    bound double precision,
    count bigint NOT NULL,
    total double precision NOT NULL,
    PRIMARY KEY (metric, labels, bound)
) WITH (fillfactor = 50);

CREATE TABLE tallying (position bigint NOT NULL);
INSERT INTO tallying SELECT trimmed FROM feed;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
