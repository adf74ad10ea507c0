"""Adds the record of the machines that provisioners make."""

from alembic import op

revision = "0016"
down_revision = "0015"

SCHEMA = """
CREATE TABLE provisioned_machines (
    name text COLLATE "C" PRIMARY KEY,
    check_name text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    workload_id bigint NOT NULL,
    reservation bigint NOT NULL,
    pod_set text COLLATE "C" NOT NULL,
    pod integer NOT NULL,
    body json NOT NULL,
    provisioner text COLLATE "C" NOT NULL,
    creation text COLLATE "C" NOT NULL,
    creation_ends_by timestamptz NOT NULL,
    CONSTRAINT provisioned_machines_one_of_a_pod UNIQUE (check_name, reservation, pod_set, pod)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
