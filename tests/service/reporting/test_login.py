"""What the dashboard login may do, and how it comes to exist."""

import re

import psycopg
import pytest

from queueing.local.stack import login_url
from queueing.store.operations.migrate import DASHBOARD_ROLE, migrate
from tests.support.commands import ROOT
from tests.support.servers import new_postgres, running

PAGE = (ROOT / "docs/reference/sql-views.md").read_text()
LOGIN_PAGE = (ROOT / "docs/how-to/dashboards.md").read_text()
RELATIONS = """
    SELECT relnamespace::regnamespace::text, relname, has_table_privilege(oid, 'SELECT'),
           has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
    FROM pg_class WHERE relkind IN ('r', 'v', 'S') AND relnamespace::regnamespace::text IN ('public', 'dashboard')
"""
SETTINGS = "SELECT name, setting FROM pg_settings WHERE source = 'user' ORDER BY 1"


def test_every_view_and_column_has_a_comment_and_every_view_is_in_the_docs(known):
    columns = known(
        """
        SELECT relname, attname, obj_description(c.oid, 'pg_class'), col_description(c.oid, attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relnamespace = 'dashboard'::regnamespace
        """
    )

    assert [each[:2] for each in columns if not all(each)] == []
    assert {each[0] for each in columns} == set(re.findall(r"^\| `(\w+)` \|", PAGE, re.MULTILINE))


def test_it_reads_the_views_and_nothing_else(known):
    rights = known(RELATIONS)

    assert {(schema, reads, writes) for schema, _, reads, writes in rights} == {
        ("dashboard", True, False),
        ("public", False, False),
    }
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        known("SELECT * FROM public.objects")
    with pytest.raises(psycopg.errors.ReadOnlySqlTransaction):
        known("CREATE TEMPORARY TABLE mine ()")


def test_its_statements_and_idle_transactions_time_out(known):
    assert known("SHOW statement_timeout") == known("SHOW idle_in_transaction_session_timeout") == [("15s",)]


def test_a_user_who_may_not_create_roles_can_migrate_and_the_documented_grant_then_works(tmp_path, known):
    # Roles belong to a whole server, so this needs one on which the login does not exist yet.
    with running(new_postgres(tmp_path)) as postgres:
        with psycopg.connect(postgres.url(), autocommit=True) as admin:
            admin.execute("CREATE ROLE plain LOGIN PASSWORD 'plain'")
            admin.execute("CREATE DATABASE hosted OWNER plain")
        url = login_url(postgres.url("hosted"), "plain", "plain")

        assert migrate(url, "not-set") is False

        with psycopg.connect(postgres.url("hosted"), autocommit=True) as admin:
            admin.execute(re.search(r"```plpgsql\n(.*?)```", LOGIN_PAGE, re.DOTALL)[1])
        assert migrate(url, "not-set") is False
        with psycopg.connect(login_url(url, DASHBOARD_ROLE, "PASSWORD")) as login:
            assert login.execute("SELECT count(*) FROM usage_ledger").fetchall() == [(0,)]
            assert login.execute("SELECT * FROM usage_between('epoch', now(), 'cpu')").fetchall() == []
            assert login.execute(SETTINGS).fetchall() == known(SETTINGS)
            assert sorted(login.execute(RELATIONS)) == sorted(known(RELATIONS))

        odd = "it's 100% :odd é"
        assert migrate(postgres.url("hosted"), odd) is True
        psycopg.connect(login_url(url, DASHBOARD_ROLE, odd)).close()
