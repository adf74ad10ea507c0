"""Decides what to report for a reservation, from its machines: Ready, Retry with a back-off, Rejected, or nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from queueing.model.provisioning import Creation
from queueing.model.states import CheckState
from queueing.provisioner.machines import Machine
from queueing.provisioner.scripts import INTERRUPTED, NEVER_STARTED
from queueing.schemas import Json, WaitingReservation

FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 10, 600
MOST_UNUSED = 3
"""After so many reservations in a row whose machines were made and then not usable, no more are paid for."""
_MOST_REMEMBERED = 10_000
_MOST_NAMED = 256
"""More names than this might not fit in a check's output."""


class Verdict(NamedTuple):
    state: CheckState
    message: str | None = None
    output: Json | None = None
    retry_after_seconds: int | None = None


class _Failures(NamedTuple):
    total: int = 0
    unused: int = 0


class Verdicts:
    """Remembers each variant's failures, in memory only."""

    def __init__(self) -> None:
        self._failures: dict[tuple[str, str], _Failures] = {}

    async def of(self, reservation: WaitingReservation, machines: Sequence[Machine], is_late: bool) -> Verdict | None:
        """`is_late` says that the check is about to time out, which would requeue the variant without a back-off."""
        for machine in machines:
            # Only a machine's own provisioner knows why its creation failed.
            if machine.is_own and machine.record.creation == Creation.FAILED:
                result = await machine.create.result()
                message = _with_last_words(f"create {result} for machine {machine.record.name}", machine)
                if result in (NEVER_STARTED, INTERRUPTED):
                    return Verdict(CheckState.RETRY, message, retry_after_seconds=1)
                return self._retry(reservation, message)
        created = [each for each in machines if each.record.creation == Creation.SUCCEEDED]
        if shortage := next((each.record.shortage for each in created if each.record.shortage), None):
            return Verdict(CheckState.REJECTED, f"{shortage}; request less, or have create make a larger one")
        unready = [each for each in created if each.record.waits_for]
        if len(created) >= sum(each.pods for each in reservation.pod_sets) and not unready:
            self._failures.pop((reservation.uid, reservation.variant), None)
            names = [each.record.name for each in created]
            return Verdict(CheckState.READY, output={"machines": names[:_MOST_NAMED]})
        if not is_late:
            return None
        if running := next((each for each in machines if each.record.creation == Creation.RUNNING), None):
            message = _with_last_words(f"create did not end in time for machine {running.record.name}", running)
            return self._retry(reservation, message)
        if unready:
            message = _with_last_words(f"create succeeded, but {unready[0].record.waits_for}", unready[0])
            return self._retry(reservation, message, is_unused=True)
        return self._retry(reservation, "its machines were not all created in time, since other creates came first")

    def _retry(self, reservation: WaitingReservation, message: str, is_unused: bool = False) -> Verdict:
        key = reservation.uid, reservation.variant
        before = self._failures.pop(key, _Failures())
        failures = _Failures(before.total + 1, before.unused + 1 if is_unused else 0)
        if failures.unused >= MOST_UNUSED:
            return Verdict(CheckState.REJECTED, f"{MOST_UNUSED} times in a row, {message}")
        self._failures[key] = failures
        if len(self._failures) > _MOST_REMEMBERED:
            del self._failures[next(iter(self._failures))]
        delay = min(FIRST_DELAY_SECONDS * 2 ** min(before.total, 10), LONGEST_DELAY_SECONDS)
        return Verdict(CheckState.RETRY, message, retry_after_seconds=delay)


def _with_last_words(message: str, machine: Machine) -> str:
    return f"{message}: {words}" if (words := machine.create.last_words()) else message
