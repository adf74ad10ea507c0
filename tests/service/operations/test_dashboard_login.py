"""The dashboard login is kept out of the service's way, at nobody else's cost."""

import re
import uuid

import psycopg
import pytest
from sqlalchemy import Engine, event

from queueing.local.stack import login_url
from queueing.store.locks import CONFIGURATION_GATE
from queueing.store.operations.dashboard_login import LOCK_FUNCTIONS
from queueing.store.operations.migrate import DASHBOARD_ROLE, migrate
from tests.support.commands import ROOT

PASSWORD = "only-for-tests"
SERVICE_LOCK = f"SELECT pg_advisory_xact_lock_shared({CONFIGURATION_GATE})"


def connect(url, user=DASHBOARD_ROLE):
    return psycopg.connect(login_url(url, user, PASSWORD), autocommit=True)


@pytest.fixture
def role(service):
    name = f"role_{uuid.uuid4().hex}"
    service.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    return name


def test_in_a_database_of_its_own_the_login_cannot_take_the_services_locks(service, role, doctor, postgres):
    url = service.database.url
    name = url.rpartition("/")[2]
    service.sql(f"ALTER DATABASE {name} OWNER TO {role}")
    migrate(url, PASSWORD)
    # The test server has other logins.
    service.sql(f"REVOKE CONNECT ON DATABASE {name} FROM PUBLIC; GRANT CONNECT ON DATABASE {name} TO {DASHBOARD_ROLE}")
    service.sql(f"CREATE ROLE {role}_readers; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA dashboard TO {role}_readers")

    migrate(url, PASSWORD)

    with connect(url) as login:
        login.execute("SET default_transaction_read_only = off")
        locks = [f"SELECT {each.replace('integer, integer', CONFIGURATION_GATE)}" for each in LOCK_FUNCTIONS]
        for statement in (*locks, "CREATE TEMPORARY TABLE mine ()", "CREATE TABLE public.mine ()"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                login.execute(statement)
        assert login.execute("SELECT rolconnlimit FROM pg_roles WHERE rolname = user").fetchall() == [(20,)]
    takers = "SELECT count(*) FROM pg_proc WHERE proname ~ 'advisory.*_lock' AND pronargs = 2"
    assert service.sql(takers) == [(len(LOCK_FUNCTIONS),)]
    with connect(url, role) as owner, connect(postgres.url()) as elsewhere:
        owner.execute(f"{SERVICE_LOCK}; CREATE TEMPORARY TABLE mine (); CREATE TABLE public.ours ()")
        elsewhere.execute(SERVICE_LOCK)
    assert doctor(database_url=url).of("dashboard").startswith("ok")


def test_in_a_shared_database_nobody_loses_a_right_until_the_documented_statements_are_run(service, role, doctor):
    url = service.database.url
    service.sql(f"GRANT EXECUTE ON FUNCTION {', '.join(LOCK_FUNCTIONS)} TO PUBLIC")  # The template may be confined.

    migrate(url, PASSWORD)

    with connect(url, role) as neighbour, connect(url) as login:
        neighbour.execute(SERVICE_LOCK)
        login.execute(f"SELECT pg_advisory_lock_shared({CONFIGURATION_GATE})")
        report = doctor(database_url=url)
    assert "warning: queueing_dashboard can take the service's advisory locks" in report.of("dashboard")
    assert re.search(r"failed: The configuration gate is held by pid \d+ \(user queueing_dashboard", report.of("locks"))

    service.sql(re.findall(r"```plpgsql\n(.*?)```", (ROOT / "docs/how-to/dashboards.md").read_text(), re.DOTALL)[1])
    assert doctor(database_url=url).of("dashboard").startswith("ok")


@pytest.mark.parametrize("function", ["usage_between", "largest_charges"])
def test_a_role_that_may_read_one_view_cannot_read_the_ledger_through_a_function(service, role, function):
    url, call = service.database.url, f"SELECT * FROM dashboard.{function}('epoch', now(), 'cpu')"
    service.sql(f"GRANT USAGE ON SCHEMA dashboard TO {role}; GRANT SELECT ON dashboard.queue_depth TO {role}")
    service.sql("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA dashboard TO PUBLIC")  # As after a restore.

    migrate(url, PASSWORD)

    with connect(url, role) as reader, connect(url) as login:
        assert login.execute(call).fetchall() == []
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=function):
            reader.execute(call)


@pytest.fixture
def refusing(empty_database_url):
    """Makes Postgres refuse the passwords that begin with one of some texts. Like Neon, it does so at the commit."""
    beginnings = []
    with psycopg.connect(empty_database_url) as admin:
        admin.execute(
            """
            CREATE TABLE refusals ();
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN RAISE 'not such a password' USING ERRCODE = 'XX000'; END $$;
            CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON refusals INITIALLY DEFERRED
                FOR EACH ROW EXECUTE FUNCTION refuse()
            """
        )

    def mark(connection, cursor, statement, *_):
        if any(f"PASSWORD '{each}" in statement for each in beginnings):
            cursor.connection.execute("INSERT INTO refusals DEFAULT VALUES")

    event.listen(Engine, "after_cursor_execute", mark)
    yield beginnings.append
    event.remove(Engine, "after_cursor_execute", mark)


def test_a_server_that_refuses_a_hashed_password_gets_the_plain_one(empty_database_url, refusing):
    refusing("SCRAM-SHA-256$")
    password = f"it's 100% :odd \\ {uuid.uuid4().hex}"

    assert migrate(empty_database_url, password) is True

    with psycopg.connect(login_url(empty_database_url, DASHBOARD_ROLE, password)) as login:
        assert login.execute("SELECT count(*) FROM workloads").fetchall() == [(0,)]


def test_a_server_that_refuses_the_password_in_any_form_is_migrated(empty_database_url, refusing, caplog):
    refusing("")

    assert migrate(empty_database_url, PASSWORD) is False

    with psycopg.connect(empty_database_url) as owner:
        assert owner.execute("SELECT count(*) FROM dashboard.workloads").fetchall() == [(0,)]
    assert "not such a password" in caplog.text
    assert PASSWORD not in caplog.text
