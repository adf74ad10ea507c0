"""Gives each node's released room a row of its own, since nodes now belong to different scheduling groups.

`migrate` puts the queues into those groups afterwards, because that needs the rules of the release that will run.
"""

from alembic import op

revision = "0032"
down_revision = "0031"

SCHEMA = """
ALTER TABLE vacancies ADD COLUMN node text COLLATE "C", ADD COLUMN load json, ALTER COLUMN loads DROP NOT NULL;
INSERT INTO vacancies (node, load) SELECT key, value FROM vacancies, json_each(loads) ORDER BY id, key;
DELETE FROM vacancies WHERE node IS NULL;
ALTER TABLE vacancies DROP COLUMN loads, ALTER COLUMN node SET NOT NULL, ALTER COLUMN load SET NOT NULL;
CREATE INDEX vacancies_by_node ON vacancies (node);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
