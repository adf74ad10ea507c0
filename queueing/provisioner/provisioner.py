"""Follows the service's list of reservations and machines, and keeps a task for each.

The list is the only state that matters, so a new process carries on where any earlier one was killed. Several
provisioners may serve one check: the service gives each pod's machine to one, and any may destroy what is unwanted.
"""

import asyncio
import logging
import shutil
from collections import defaultdict
from contextlib import suppress
from functools import partial

from queueing.client import machine_operations, operations
from queueing.client.calls import Operation, once
from queueing.execution.process_tree import now
from queueing.model.errors import Conflict, NotFound
from queueing.model.provisioning import POLL_SECONDS
from queueing.model.states import CheckState
from queueing.provisioner.connection import Connection
from queueing.provisioner.machines import Machine
from queueing.provisioner.reservations import Verdict, Verdicts
from queueing.provisioner.settings import Settings
from queueing.schemas import MachineList, MachineOrder, NewMachine, ProvisionedMachine, WaitingReservation, Workload

log = logging.getLogger(__name__)

_EARLY_SECONDS, _EARLY_SHARE = 5, 0.25
"""It gives up on a reservation this much before the check would time out, whichever is less."""
_LEAST_PAUSE_SECONDS = 0.02


class Provisioner:
    def __init__(self, connection: Connection, settings: Settings, id: str) -> None:
        self._connection, self._settings, self._id = connection, settings, id
        self._tasks = asyncio.TaskGroup()
        self._creating, self._destroying = (asyncio.Semaphore(settings.parallel) for _ in range(2))
        self._verdicts = Verdicts()
        self.machines: dict[str, Machine] = {}
        self._listed: list[ProvisionedMachine] = []
        self._by_reservation: dict[int, dict[tuple[str, int], Machine]] = defaultdict(dict)
        self._serving: dict[int, asyncio.Task[None]] = {}
        self._recording: set[tuple[int, str, int]] = set()
        """The pods whose machines the list may show before their creates have started."""
        self._news = asyncio.Event()

    async def run(self) -> None:
        """Returns only by an error."""
        asked_at, listing = now(), await self._list(None)
        log.info("Serving check %s. Machines: %d", self._settings.check, len(listing.machines))
        self._clear_stale_folders(listing)
        async with self._tasks:
            while True:
                self._follow_machines(listing, asked_at)
                self._follow_reservations(listing)
                await asyncio.sleep(_LEAST_PAUSE_SECONDS)
                asked_at, listing = now(), await self._list(listing.revision)

    async def _list(self, after: str | None) -> MachineList:
        listing = await self._connection.call(
            partial(machine_operations.list_machines, self._settings.check, after, POLL_SECONDS)
        )
        assert listing is not None
        return listing

    def _clear_stale_folders(self, listing: MachineList) -> None:
        listed = {each.name for each in listing.machines}
        for folder in (self._settings.data_dir / "machines").glob("*"):
            if folder.name not in listed:
                log.warning(
                    "The service no longer lists machine %s. Unless another provisioner has it, destroy it by hand.",
                    folder.name,
                )
                shutil.rmtree(folder, ignore_errors=True)

    def _follow_machines(self, listing: MachineList, asked_at: float) -> None:
        self._listed = listing.machines
        listed = {each.name: each for each in self._listed}
        for name, machine in list(self.machines.items()):
            if name in listed or machine.known_since < asked_at:
                machine.follow(listed.get(name))
            if name not in listed and machine.is_forgotten:
                del self.machines[name]
                self._by_reservation.pop(machine.record.reservation, None)
        self._take_up_machines()

    def _take_up_machines(self) -> None:
        for each in self._listed:
            if each.name not in self.machines and (each.reservation, each.pod_set, each.pod) not in self._recording:
                self._tend(Machine(each, each.provisioner == self._id, self._settings, self._connection))
        self._news.set()
        self._news = asyncio.Event()

    def _tend(self, machine: Machine) -> None:
        record = machine.record
        self.machines[record.name] = self._by_reservation[record.reservation][record.pod_set, record.pod] = machine
        self._tasks.create_task(machine.tend(self._destroying))

    def _follow_reservations(self, listing: MachineList) -> None:
        waiting = {each.reservation: each for each in listing.waiting}
        for number in self._serving.keys() - waiting.keys():
            self._serving.pop(number).cancel()
        for number, reservation in waiting.items():
            if number not in self._serving:
                self._serving[number] = self._tasks.create_task(self._serve(reservation))

    async def _serve(self, reservation: WaitingReservation) -> None:
        """Runs until it is cancelled, when the reservation no longer waits."""
        left = reservation.seconds_left
        give_up_at = now() + left - min(_EARLY_SECONDS, left * _EARLY_SHARE)
        ordering = self._tasks.create_task(self._order_machines(reservation))
        try:
            while True:
                news, machines = self._news, self._by_reservation.get(reservation.reservation, {})
                if verdict := await self._verdicts.of(reservation, list(machines.values()), now() >= give_up_at):
                    ordering.cancel()
                    if await self._report(reservation, verdict):
                        return
                # A Ready is refused if a machine has just failed, so the next list decides anew.
                with suppress(TimeoutError):
                    async with asyncio.timeout(give_up_at - now() if now() < give_up_at else None):
                        await news.wait()
        finally:
            ordering.cancel()

    async def _order_machines(self, reservation: WaitingReservation) -> None:
        for order in reservation.pod_sets:
            for pod in range(order.pods):
                if (order.pod_set, pod) not in self._by_reservation.get(order.reservation, ()):
                    await self._creating.acquire()
                    # It has a task of its own, which is not cancelled between the record and the start.
                    self._tasks.create_task(self._create(order, pod))

    async def _create(self, order: MachineOrder, pod: int) -> None:
        """The caller has taken one of the places for creates, which this gives back."""
        self._recording.add(key := (order.reservation, order.pod_set, pod))
        asked_at, machine = now(), None

        def recording() -> Operation[NewMachine]:
            nonlocal asked_at
            asked_at = now()
            return machine_operations.record(self._settings.check, self._id, order, pod)

        if record := await self._connection.call(recording, Conflict):
            machine = Machine(record, True, self._settings, self._connection)
            try:
                await machine.start_creating(record.token, asked_at + record.creation_seconds_left - now())
            except OSError as error:
                log.error("Create could not be started for %s: %s", machine, error)
            self._tend(machine)
        self._recording.discard(key)
        self._take_up_machines()  # If an answer was lost, the machine is recorded, and counts as never started.
        if machine:
            await machine.creation_ended()
        self._creating.release()

    async def _report(self, reservation: WaitingReservation, verdict: Verdict) -> bool:
        def reporting() -> Operation[Workload]:
            report = operations.report_check(
                reservation.workload,
                self._settings.check,
                **verdict._asdict(),
                namespace=reservation.namespace,
                uid=reservation.uid,
                reservation=reservation.reservation,
            )
            return once(report, 30)

        level = logging.INFO if verdict.state is CheckState.READY else logging.WARNING
        subject = f"{reservation.namespace}/{reservation.workload} on {reservation.variant}"
        log.log(
            level, "Reporting %s for %s%s", verdict.state, subject, f": {verdict.message}" if verdict.message else ""
        )
        return await self._connection.call(reporting, Conflict, NotFound) is not None
