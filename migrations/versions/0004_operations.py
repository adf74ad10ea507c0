"""Tokens, and the workers' signs of life."""

from alembic import op

revision = "0004"
down_revision = "0003"

SCHEMA = """
CREATE TABLE tokens (
    name text COLLATE "C" PRIMARY KEY,
    digest bytea NOT NULL,
    role text COLLATE "C" NOT NULL,
    namespaces text[],
    created_at timestamptz NOT NULL,
    created_by text COLLATE "C" NOT NULL,
    expires_at timestamptz,
    CONSTRAINT tokens_one_of_a_digest UNIQUE (digest)
);

CREATE TABLE workers (
    name text COLLATE "C" PRIMARY KEY,
    queues text[] NOT NULL,
    version text NOT NULL,
    started_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
