"""The doctor's checks of Postgres: connection, settings, pooler, schema, old transactions, locks and logins."""

from collections.abc import Callable, Iterator

from queueing.model.errors import Unavailable
from queueing.service.operations.doctor.findings import Verdict, cause_of, duration, failed, ok, skipped, some, warning
from queueing.settings import LISTEN_URL
from queueing.store.database import Contended, Database
from queueing.store.operations import dashboard_login, diagnostics
from queueing.store.tables import REVISION

NOTIFY_SECONDS = 2.0
OLD_SECONDS = 60.0
HELD_SECONDS = 15.0
"""Postgres ends a frozen process's transaction sooner, so a lock that is held this long is not the service's doing."""
_OLD_TRANSACTIONS = 100_000
_OLDEST_MAJOR = 14
_WITHOUT = {
    "fsync": "a power cut can corrupt the database",
    "synchronous_commit": "a crash can undo what was acknowledged, and so grant quota twice",
    "full_page_writes": "a power cut can corrupt the database, unless its file system never tears a page",
    "autovacuum": "the busiest tables grow, and every pass slows down",
}
_END_IT = "end it in its program, or with SELECT pg_terminate_backend(PID)."


def connection(url: str, database: Callable[[], Database], seconds: float) -> Iterator[Verdict]:
    try:
        server = diagnostics.read(database(), diagnostics.server, seconds)
    except (Unavailable, Contended) as error:
        remedy = "Start Postgres, or correct QUEUEING_DATABASE_URL."
        yield failed(f"No connection to Postgres: {cause_of(error.__cause__ or error, url)}.", remedy, is_away=True)
        return
    usage = f"{server.connections} of {server.most_connections} connections"
    yield ok(f"Postgres {server.version}, database {server.database}, {usage} in use.")
    if server.major < _OLDEST_MAJOR:
        yield failed(f"Postgres {server.major} is too old.", f"Upgrade it to {_OLDEST_MAJOR} or newer.")
    if server.is_read_only:
        yield failed("This login cannot write.", "Connect to the primary server, as the database's owner.")
    if server.encoding != "UTF8":
        remedy = "Restore a dump into a database that was created with ENCODING UTF8."
        yield failed(f"The database's encoding is {server.encoding}, which cannot hold every text.", remedy)
    if server.connections >= 0.9 * server.most_connections:
        yield warning(f"{usage} are in use.", "Raise max_connections, or put PgBouncer in front.")


def settings(database: Database, seconds: float) -> Iterator[Verdict]:
    switched_off = diagnostics.read(database, diagnostics.server, seconds).switched_off
    for name in switched_off:
        remedy = f"Set {name} = on for the server, and for this database and user, and reload Postgres."
        yield warning(f"{name} is off: {_WITHOUT[name]}.", remedy)
    if not switched_off:
        yield ok(f"{', '.join(_WITHOUT)} are on.")


def notifications(url: str, listen_url: str | None) -> Iterator[Verdict]:
    remedy = f"Set {LISTEN_URL} to the same database, reached without a transaction pooler."
    effect = "so waiting clients hear of changes up to 1 s late"
    try:
        arrived = diagnostics.notification_arrives(listen_url or url, url, NOTIFY_SECONDS)
    except Unavailable as error:
        cause = cause_of(error.__cause__ or error, listen_url or url)
        yield warning(f"The listener cannot connect, {effect}: {cause}.", remedy)
        return
    yield ok("NOTIFY reaches LISTEN.") if arrived else warning(f"NOTIFY does not reach LISTEN, {effect}.", remedy)


def pooler(url: str) -> Iterator[Verdict]:
    found = diagnostics.pooling(url)
    if not found.is_pooled:
        yield ok("Connections go straight to Postgres.")
    elif found.may_prepare:
        yield ok("A pooler is in front, and it keeps track of prepared statements.")
    else:
        yield warning(
            "A pooler is in front that does not track prepared statements, so Postgres plans each statement anew.",
            "Use PgBouncer 1.22 or newer, with pool_mode = transaction and max_prepared_statements = 200.",
        )


def schema(database: Database, seconds: float) -> Iterator[Verdict]:
    found = diagnostics.read(database, diagnostics.revision, seconds)
    if found == REVISION:
        yield ok(f"Revision {found}, as this release needs.")
    elif found is None:
        yield failed("The database has no schema.", "Run `queueing migrate`, if it is the right database.")
    else:
        remedy = "Run `queueing migrate`." if found < REVISION else "Upgrade queueing on this machine."
        yield failed(f"The database has schema {found}, and this release needs {REVISION}.", remedy)


def transactions(database: Database, seconds: float) -> Iterator[Verdict]:
    found = diagnostics.read(
        database, lambda each: diagnostics.old_transactions(each, OLD_SECONDS, _OLD_TRANSACTIONS), seconds
    )
    named = [
        f"{old.subject}, " + (f"{old.transactions:,} transactions" if old.seconds is None else duration(old.seconds))
        for old in found
    ]
    if found:
        cause = f"Old transactions keep vacuum from the busiest tables, which slows passes: {some(named, '; ')}."
        yield warning(cause, f"Unless it is a backup, {_END_IT}")
    else:
        yield ok(f"None is older than {OLD_SECONDS:g} s.")


def locks(database: Database, seconds: float) -> Iterator[Verdict]:
    holders = diagnostics.read(database, lambda each: diagnostics.lock_holders(each, HELD_SECONDS), seconds)
    for session, lock in holders:
        yield failed(f"The {lock} is held by {session}, and others wait for it.", f"Unless it is migrating, {_END_IT}")
    if not holders:
        yield ok("Nobody sits on the service's locks.")


def dashboard(database: Database, seconds: float) -> Iterator[Verdict]:
    role, login = dashboard_login.ROLE, diagnostics.read(database, diagnostics.dashboard_rights, seconds)
    if login is None:
        yield skipped(f"There is no login {role}.")
        return
    if not login.reads_views:
        yield warning(f"{role} cannot read every view.", "Run `queueing migrate`, which grants them.")
    if login.reads_tables:
        yield failed(f"{role} can read the tables, which hold webhooks' secrets.", "Revoke its rights on them.")
    if login.may_lock:
        remedy = "Give the login only to operators, or withdraw the right as docs/how-to/dashboards.md describes."
        yield warning(f"{role} can take the service's advisory locks, and so stall it.", remedy)
    if login == (True, False, False):
        yield ok(f"{role} reads the views, and cannot take the service's advisory locks.")
