"""Real Postgres and Redis servers for tests: the ones that `queueing up` runs."""

import secrets
import uuid
from contextlib import contextmanager
from functools import cached_property

import psycopg

from queueing.local.ports import free_port
from queueing.local.postgres import Postgres
from queueing.local.redis import Redis


def new_postgres(folder):
    return Postgres(folder, free_port(), secrets.token_hex(16), durable=False)


def new_redis(folder):
    return Redis(folder, free_port(), secrets.token_hex(16))


@contextmanager
def running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()


class Databases:
    """Hands out databases of one server. Migrating happens once, into a template."""

    def __init__(self, postgres):
        self.postgres = postgres
        # Kept open, because logging in for each statement would add a third to its cost.
        self._admin = psycopg.connect(postgres.url(), autocommit=True)
        # Copying files is a quarter cheaper than what Postgres does by default from 15 on.
        self._strategy = "STRATEGY FILE_COPY" if self._admin.info.server_version >= 150000 else ""

    def close(self):
        self._admin.close()

    def empty(self):
        return self._create(f"test_{uuid.uuid4().hex}", "template0")

    def migrated(self):
        return self._create(f"test_{uuid.uuid4().hex}", self._template)

    def drop(self, url):
        self._admin.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    @cached_property
    def _template(self):
        from queueing.store.operations.migrate import migrate

        url = self.empty()
        migrate(url)
        return url.rpartition("/")[2]

    def _create(self, name, template):
        self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} {self._strategy}")
        return self.postgres.url(name)
