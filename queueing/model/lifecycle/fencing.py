"""Fencing: refuses a request that is about an earlier attempt, reservation or workload of the same name."""

from msgspec import Struct

from queueing.model.errors import Conflict
from queueing.model.workload import Variant, Workload


class Fence(Struct, frozen=True):
    """What the caller believes to be current. A field that is None is not checked."""

    uid: str | None = None
    attempt: int | None = None
    reservation: int | None = None
    runner: str | None = None

    def check_uid(self, workload: Workload) -> None:
        if self.uid not in (None, workload.uid):
            raise Conflict(
                f"{workload}: uid {self.uid} is that of an earlier workload of this name; this one is {workload.uid}",
                field="uid",
            )

    def check(self, workload: Workload) -> None:
        self.check_uid(workload)
        if self.attempt is not None:
            self.live(workload)
        if self.reservation is not None and all(each.reservation != self.reservation for each in workload.variants):
            raise Conflict(
                f"{workload}: reservation {self.reservation} no longer holds quota; get the workload for its live ones",
                field="reservation",
            )

    def live(self, workload: Workload) -> Variant:
        """Returns the running variant. Raises Conflict if there is none, or if it is another attempt's or runner's."""
        self.check_uid(workload)
        running = workload.running
        if running is None or self.attempt not in (None, workload.attempt):
            now = f"attempt {workload.attempt} is" if running else f"the workload is {workload.state}"
            subject = "it is not running" if self.attempt is None else f"attempt {self.attempt} is not live"
            raise Conflict(f"{workload}: {subject} ({now}); stop its work", field="attempt")
        if self.runner is not None and workload.run.runner not in (None, self.runner):
            raise Conflict(
                f"{workload}: attempt {workload.attempt} belongs to runner {workload.run.runner}; do not run it twice",
                field="runner",
            )
        return running


UNFENCED = Fence()


def refuse_other_runners(workload: Workload) -> None:
    """Only its agents or its bridge know whether its pods run, so no runner may speak for it."""
    if workload.runs_in_kubernetes:
        raise Conflict(f"{workload} runs in Kubernetes, so a bridge reports on it; to stop it, cancel or requeue it")
    if workload.runs_on_agents:
        raise Conflict(f"{workload} has a command, so agents run it and report on it; to stop it, cancel or requeue it")
