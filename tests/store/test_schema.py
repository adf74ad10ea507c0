import psycopg
import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import NullPool

from queueing.model.errors import Conflict, Unavailable
from queueing.model.workload import Variant, Workload
from queueing.service.health import check_ready
from queueing.store import tables
from queueing.store.database import MIGRATION_LOCK, engine_for
from queueing.store.migrate import alembic_config, migrate
from tests.support.service import InProcess

# As Postgres itself prints them. Alembic's comparison overlooks CHECK constraints and the conditions of indexes.
SCHEMA = """
    SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, collation_name, is_nullable,
                     column_default, identity_generation)
    FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
    WHERE table_schema = 'public'
    UNION ALL SELECT concat_ws(' ', conrelid::regclass, conname, pg_get_constraintdef(oid))
              FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION ALL SELECT concat_ws(' ', sequencename, data_type, increment_by, cache_size) FROM pg_sequences
"""


def schema_of(url):
    with psycopg.connect(url) as connection:
        return {line for (line,) in connection.execute(SCHEMA) if "alembic_version" not in line}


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


def test_migrations_take_turns(service, threads):
    with psycopg.connect(service.database.url) as other:
        other.execute(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
        second = threads.as_far_as_it_gets(migrate, service.database.url)
        assert not second.done()
    second.result()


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
