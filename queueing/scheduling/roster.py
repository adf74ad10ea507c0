"""The workloads that a pass has read."""

from queueing.model.workload import Workload


class Roster(dict[int, Workload]):
    def current(self, stored: Workload) -> Workload:
        """The pass's own copy, which may be ahead of the stored one."""
        return self.setdefault(stored.id, stored)
