"""Takes one recorded machine from its creation to its destruction. Every step is safe to take up after a crash.

Destroy starts only once create is known to have ended, and the record goes only once destroy has succeeded.
"""

import asyncio
import logging
import shutil
from contextlib import suppress
from functools import partial
from itertools import count

from queueing.client import machine_operations
from queueing.execution.process_tree import now
from queueing.model.errors import NotFound
from queueing.model.provisioning import Creation
from queueing.provisioner import wrapper
from queueing.provisioner.connection import Connection
from queueing.provisioner.scripts import Script
from queueing.provisioner.settings import Settings
from queueing.provisioner.variables import variables_for
from queueing.schemas import ProvisionedMachine

log = logging.getLogger(__name__)

DESTROY_SECONDS = 900
"""A destroy that takes longer is stopped, and started again."""
_LONGEST_PAUSE_SECONDS = 60
_STOPPED_WITHIN_SECONDS = wrapper.GRACE_SECONDS + 2


class Machine:
    def __init__(self, record: ProvisionedMachine, is_own: bool, settings: Settings, connection: Connection) -> None:
        self.record, self.is_own = record, is_own
        self.known_since = now()
        self.is_forgotten = False
        self._settings, self._connection = settings, connection
        self._folder = settings.data_dir / "machines" / record.name
        self.create, self._destroy = Script(self._folder, "create"), Script(self._folder, "destroy")
        self._creation = record.creation
        self._is_listed = True
        self._unwanted, self._creation_ended = asyncio.Event(), asyncio.Event()
        self.follow(record)

    def __str__(self) -> str:
        record = self.record
        return f"machine {record.name} on {record.flavor} for {record.namespace}/{record.workload}"

    def follow(self, record: ProvisionedMachine | None) -> None:
        """Takes in what the service now says. None means that it has no record of the machine any more."""
        self.record, self._is_listed = record or self.record, record is not None
        if record is None or not record.wanted:
            self._unwanted.set()
        if not self.is_own and self._creation == Creation.RUNNING:
            self._creation = self.record.creation
        if self._creation != Creation.RUNNING or (record is None and not self.is_own):
            self._creation_ended.set()

    async def start_creating(self, token: str, seconds: float) -> None:
        log.info("Creating %s", self)
        await self.create.start(self._settings.create, variables_for(self.record, self._settings.url, token), seconds)

    async def creation_ended(self) -> None:
        await self._creation_ended.wait()

    async def tend(self, destroying: asyncio.Semaphore) -> None:
        """Returns once the machine has been destroyed and forgotten."""
        async with asyncio.TaskGroup() as group:
            # The service hears of the creation on the side, so that an outage delays no destroy.
            if self.is_own and self._creation == Creation.RUNNING:
                group.create_task(self._await_creation())
            await self._unwanted.wait()
            await self._end_creation()
            if self.is_own or self._is_listed:
                await self._destroy_for_good(destroying)
        shutil.rmtree(self._folder, ignore_errors=True)
        await self._connection.call(
            partial(machine_operations.forget, self._settings.check, self.record.name), NotFound
        )
        self.is_forgotten = True

    async def _end_creation(self) -> None:
        if self.is_own and not self._creation_ended.is_set():
            self.create.stop()
        # Another provisioner's wrapper stops its command at the deadline, whatever has become of that provisioner.
        seconds = None if self.is_own else self.record.creation_seconds_left + _STOPPED_WITHIN_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._creation_ended.wait()

    async def _await_creation(self) -> None:
        result = await self.create.result()
        self._creation = Creation.SUCCEEDED if result == wrapper.SUCCEEDED else Creation.FAILED
        self._creation_ended.set()
        if self._creation == Creation.SUCCEEDED:
            log.info("Created %s", self)
        ending = partial(machine_operations.end_creation, self._settings.check, self.record.name, self._creation)
        await self._connection.call(ending, NotFound)

    async def _destroy_for_good(self, destroying: asyncio.Semaphore) -> None:
        await self._destroy_until_done(destroying)
        log.info("Destroyed %s", self)
        # A create that was cut short may have sent a request that the provider was still working on.
        if self._creation != Creation.SUCCEEDED and self._settings.destroy_again_seconds:
            await asyncio.sleep(self._settings.destroy_again_seconds)
            await self._destroy_until_done(destroying)

    async def _destroy_until_done(self, destroying: asyncio.Semaphore) -> None:
        variables = variables_for(self.record, self._settings.url)
        for failures in count():
            try:
                async with destroying:
                    await self._destroy.start(self._settings.destroy, variables, DESTROY_SECONDS)
                    result = await self._destroy.result()
            except OSError as error:
                result = f"could not be started ({error})"
            if result == wrapper.SUCCEEDED:
                return
            pause = min(2 ** min(failures, 10), _LONGEST_PAUSE_SECONDS)
            words = self._destroy.last_words()
            log.error("Destroy %s for %s, and runs again in %d s%s", result, self, pause, words and f": {words}")
            await asyncio.sleep(pause)
