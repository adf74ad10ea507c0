"""Runs a bridge: a watch of each kind, a long poll of the service, and workers for what those two announce.

SIGTERM or Ctrl-C ends it at once. Its Jobs run on, and keep their quota.
"""

import asyncio
import logging
import time
from collections import Counter
from contextlib import aclosing
from functools import partial

from queueing.bridge.cluster import Cluster, Refused
from queueing.bridge.connection import Connection, Key, Stale
from queueing.bridge.job_cache import JobCache
from queueing.bridge.kinds import KINDS
from queueing.bridge.nodes import NodeMirror
from queueing.bridge.outages import Outages, pause_after
from queueing.bridge.reconciler import NotYet, Reconciler
from queueing.bridge.settings import Namespaces, Settings
from queueing.bridge.work_queue import WorkQueue
from queueing.client.asynchronous import AsyncClient
from queueing.client.long_running import until_stopped
from queueing.model.errors import Forbidden, Gone, NotRegistered, QueueingError, Unavailable
from queueing.model.kubernetes import POLL_SECONDS

log = logging.getLogger(__name__)

_WORKERS = 256
"""Most of them wait for a request that they share."""
_RESYNC_SECONDS = 60


def run(settings: Settings, token: str) -> None:
    """It takes over the process's signals, so call it from the main thread."""
    asyncio.run(until_stopped(_serve(settings, token)))


async def _serve(settings: Settings, token: str) -> None:
    outages = Outages()
    async with (
        aclosing(Cluster(settings.kubeconfig, settings.context)) as cluster,
        AsyncClient(settings.url, token) as client,
    ):
        identity = await outages.at_start(client.whoami)
        if identity.role not in ("bridge", "admin"):
            raise Forbidden(f"Token {identity.name} has the role {identity.role}. Make one with `--role bridge`.")
        namespaces = Namespaces(settings.namespaces or {each: each for each in identity.namespaces or ()})
        if foreign := sorted(namespaces.pairs.keys() - set(identity.namespaces or namespaces.pairs)):
            raise Forbidden(f"Token {identity.name} has no rights in namespace {foreign[0]}.")
        service = Connection(client, settings.name or identity.name, await outages.at_start(cluster.identity))
        await _Bridge(settings, namespaces, cluster, service, outages).run()


class _Bridge:
    def __init__(
        self, settings: Settings, namespaces: Namespaces, cluster: Cluster, service: Connection, outages: Outages
    ) -> None:
        self._settings, self._cluster, self._service, self._outages = settings, cluster, service, outages
        self._served = sorted(namespaces.pairs) if settings.flavors else []
        self._kinds = [KINDS[name] for name in dict.fromkeys(["Job", *settings.kinds])]
        self._queue = WorkQueue()
        self._jobs = JobCache(namespaces, self._queue.add)
        self._reconciler = Reconciler(cluster, service, namespaces)
        self._tries = Counter[Key]()
        self._cursor: str | None = None
        self._resync_at = self._probe_at = 0.0

    async def run(self) -> None:
        settings, cluster, outages = self._settings, self._cluster, self._outages
        await outages.at_start(partial(cluster.check_access, self._kinds, settings.mirrors_nodes))
        await outages.at_start(self._register)
        log.info(
            "Bridge %s gates %s at %s", self._service.name, ", ".join(it.name for it in self._kinds), cluster.server
        )
        if settings.flavors and not self._served:
            log.warning("It creates no Jobs, since neither --namespace nor its token names a namespace")
        steps = [partial(cluster.follow_jobs, it, self._jobs.keep, partial(self._jobs.prune, it)) for it in self._kinds]
        steps += [partial(self._poll)] + [partial(self._work)] * _WORKERS
        if settings.mirrors_nodes:
            mirror = NodeMirror(self._service)
            steps += [partial(cluster.follow_nodes, mirror.keep, mirror.prune), partial(mirror.send)]
        async with asyncio.TaskGroup() as tasks:
            for step in steps:
                tasks.create_task(outages.for_ever(step))

    async def _register(self) -> None:
        for warning in (await self._service.register(self._settings.flavors, self._served)).warnings:
            log.warning("%s", warning)

    async def _poll(self) -> None:
        now = time.monotonic()
        # The poll is the bridge's sign of life. One that is cut off from its cluster must not give it.
        if now >= self._probe_at:
            if await self._cluster.identity() != self._service.cluster:
                raise Unavailable(f"{self._cluster.server} is now another cluster than the one that was registered")
            self._probe_at = now + POLL_SECONDS
        after = None if now >= self._resync_at else self._cursor
        try:
            changes = await self._service.changes(after, POLL_SECONDS)
        except (Gone, NotRegistered):
            self._resync_at = 0
            await self._register()
            return
        for each in changes.workloads:
            self._queue.add(Key(each.namespace, each.name))
        if after is None:
            self._resync_at = now + _RESYNC_SECONDS
            for key in self._jobs.not_done():
                self._queue.add(key)
        self._cursor = changes.cursor

    async def _work(self) -> None:
        key, again_in = await self._queue.take(), None
        try:
            again_in = await self._reconciler.reconcile(key, self._jobs.get(key))
            del self._tries[key]
        except Exception as error:
            is_routine = isinstance(error, NotYet | Stale) or (isinstance(error, Refused) and error.is_stale)
            if not (is_routine or isinstance(error, QueueingError)):
                log.exception("The Job of workload %s/%s could not be handled", *key)
            elif isinstance(error, QueueingError) and not is_routine:
                self._outages.note(error)
            again_in = pause_after(self._tries[key])
            self._tries[key] += 1
        finally:
            self._queue.done(key, again_in)
