import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool

from queueing.model.errors import Conflict, Unavailable
from queueing.model.workload import Variant, Workload
from queueing.service.operations.health import check_ready
from queueing.store import tables
from queueing.store.database import engine_for
from queueing.store.operations.migrate import alembic_config, migrate
from tests.support.schema import schema_of
from tests.support.service import InProcess


def test_the_migrations_produce_exactly_the_declared_schema(database_url, empty_database_url):
    tables.metadata.create_all(engine_for(empty_database_url, poolclass=NullPool))

    declared = schema_of(empty_database_url)

    assert any("variants_one_admitted_a_workload" in line and "WHERE" in line for line in declared)
    assert schema_of(database_url) == declared


def test_the_declared_revision_is_the_only_head():
    assert ScriptDirectory.from_config(alembic_config()).get_heads() == [tables.REVISION]


def test_the_columns_are_the_fields_of_the_model():
    assert set(tables.workloads.c.keys()) == set(Workload.__struct_fields__) - {"variants"}
    assert set(tables.variants.c.keys()) == set(Variant.__struct_fields__)


def test_a_database_of_another_release_is_refused_with_the_remedy(empty_database_url):
    service = InProcess(empty_database_url)
    with pytest.raises(Unavailable, match="queueing migrate"):
        check_ready(service)

    migrate(empty_database_url)
    check_ready(service)

    service.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Unavailable, match="upgrade this process"):
        check_ready(service)
    with pytest.raises(Conflict, match="newer release"):
        migrate(empty_database_url)
    service.database.close()
