"""Follows the dependencies between the jobs of a trace, which the service keeps in its store."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from queueing.model.arrays import element_name
from queueing.model.dependencies import Dependency, Wanted
from queueing.model.states import Outcome
from queueing.simulation.trace import Job

_BEST_FIRST = (Outcome.SUCCEEDED, Outcome.CANCELLED, Outcome.FAILED)


class _Target:
    """A job or an array that others wait for."""

    def __init__(self, name: str, jobs: int) -> None:
        self.name = name
        self.unended = jobs
        self.outcome = Outcome.SUCCEEDED
        self.dependants: dict[Wanted, list[int]] = defaultdict(list)


class Dependencies:
    """Jobs are known by their index. A name means the latest job or array that has it when the dependant is submitted.

    A name that the trace does not have by then is taken to have ended as wanted, since a trace is a part of a history.
    """

    def __init__(self, jobs: Sequence[Job], in_order: Sequence[int]) -> None:
        self.not_met: dict[int, Dependency] = {}
        """By job, a dependency that can no longer be met."""
        self._open: dict[int, int] = defaultdict(int)
        self._targets_of: dict[int, list[_Target]] = defaultdict(list)
        if any(job.submission.after for job in jobs):
            self._link(jobs, in_order)

    def is_decided(self, job: int) -> bool:
        return job in self.not_met or not self._open[job]

    def note_ending(self, job: int, outcome: Outcome) -> Iterator[int]:
        """Yields the jobs that this decides."""
        for target in self._targets_of.pop(job, ()):
            target.unended -= 1
            target.outcome = max(target.outcome, outcome, key=_BEST_FIRST.index)
            for wanted in list(target.dependants):
                if not target.unended or (wanted is Wanted.SUCCEEDED and outcome is not Outcome.SUCCEEDED):
                    yield from self._tell(
                        target.dependants.pop(wanted), Dependency(target.name, wanted, target.outcome)
                    )

    def _tell(self, dependants: list[int], dependency: Dependency) -> Iterator[int]:
        for job in dependants:
            if job not in self.not_met:
                self._open[job] -= 1
                if dependency.state == "NotMet":
                    self.not_met[job] = dependency
                if self.is_decided(job):
                    yield job

    def _link(self, jobs: Sequence[Job], in_order: Sequence[int]) -> None:
        named: dict[tuple[str, str], list[int] | _Target] = {}
        for _, group in groupby(in_order, lambda index: jobs[index].submit_time):
            together, new = list(group), defaultdict[tuple[str, str], list[int]](list)
            for index in together:
                for name in filter(None, (jobs[index].name, jobs[index].array)):
                    new[jobs[index].submission.namespace, name].append(index)
            named |= new
            for index in together:
                job = jobs[index]
                for after in job.submission.after:
                    name = element_name(after.name, job.index) if after.elementwise else after.name
                    if isinstance(target := named.get(key := (job.submission.namespace, name)), list):
                        target = named[key] = self._new_target(name, target)
                    if target is not None:
                        target.dependants[after.outcome].append(index)
                        self._open[index] += 1

    def _new_target(self, name: str, members: list[int]) -> _Target:
        target = _Target(name, len(members))
        for job in members:
            self._targets_of[job].append(target)
        return target
