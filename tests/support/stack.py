"""The whole service as real processes, with a database and a Redis of its own."""

import os
import secrets
from contextlib import ExitStack, closing

import httpx2

from queueing import settings
from queueing.local.parts import Api, Worker
from queueing.local.ports import free_port
from queueing.service.operations.doctor import damage
from queueing.store.database import Database
from tests.support.forking import ForkedApi, ForkedWorker
from tests.support.servers import new_redis


class Stack:
    """`redis` and each of `apis` and `workers` has start(), stop(), kill(), send(signal), pid, is_running and log.

    start() returns when the process is ready, stop() and kill() when it is gone. Ports survive a restart.
    """

    def __init__(self, folder, database_url, *, apis=1, workers=1, environment=None, forked=True):
        api, self._worker = (ForkedApi, ForkedWorker) if forked else (Api, Worker)
        self.folder = folder
        self.database_url = database_url
        self.token = secrets.token_hex(16)
        self.redis = new_redis(folder)
        self.redis_url = self.redis.url()
        self.environment = {
            **os.environ,
            settings.DATABASE_URL: database_url,
            settings.REDIS_URL: self.redis_url,
            settings.ADMIN_TOKEN: self.token,
            **(environment or {}),
        }
        self.apis = [api(f"api-{n + 1}", folder, free_port(), self.environment) for n in range(apis)]
        self.workers = [self._worker(f"worker-{n + 1}", folder, self.environment) for n in range(workers)]
        self._cleanup = ExitStack()
        self._database = self._cleanup.enter_context(closing(Database(database_url, connections=1)))
        self._known_damage = set()
        if self.apis:
            self.url = self.apis[0].url
            self.http = self.http_for(self.apis[0])

    def http_for(self, api):
        """A client of one API process, with the admin token."""
        headers = {"Authorization": f"Bearer {self.token}"}
        return self._cleanup.enter_context(
            httpx2.Client(base_url=api.url, headers=headers, timeout=60, trust_env=False, verify=False)
        )

    def add_worker(self, queues=None):
        worker = self._worker(f"worker-{len(self.workers) + 1}", self.folder, self.environment, queues)
        self.workers.append(worker)
        worker.start()
        return worker

    def start(self):
        self.redis.start()
        for part in (*self.apis, *self.workers):
            part.launch()
        for part in (*self.apis, *self.workers):
            part.wait_ready()

    def new_damage(self):
        """What `queueing doctor` would find wrong with the rows. Each finding comes once, so it fails one test only."""
        found = set(damage(self._database)) - self._known_damage
        self._known_damage |= found
        return sorted(found)

    def close(self):
        self._cleanup.close()
        for process in (*self.apis, *self.workers, self.redis):
            process.kill()

    def logs(self):
        """The end of each API's and worker's log."""
        parts = [part for part in (*self.apis, *self.workers) if part.log.exists()]
        return "\n".join(f"--- {part.log}\n{part.log.read_text(errors='replace')[-4000:]}" for part in parts)
