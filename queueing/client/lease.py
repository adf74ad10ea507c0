"""Works out how long an attempt's work may go on, by this machine's clock alone. It does no I/O.

The service renews a lease some time after the heartbeat was sent, so counting from the sending errs on the safe side.
The same answer says when the lease ends on the service's clock. That places the end of a grace period on ours, however
far apart the two clocks are.
"""

import sys
import time
from datetime import datetime, timedelta
from math import inf

from queueing.client.calls import OUTAGE_SECONDS
from queueing.client.errors import QueueingError
from queueing.client.placement import PlacementTracker
from queueing.model.config.rules import RECLAIM_SECONDS
from queueing.model.workload import DEFAULT_GRACE_SECONDS, EDIT_NOTICE_SECONDS
from queueing.schemas import Workload

LEASE_SECONDS = OUTAGE_SECONDS + 60
"""The extra minute covers the time since the last heartbeat, and the warning before the kill."""
GRACE_PERIOD_SECONDS = DEFAULT_GRACE_SECONDS
UNREACHABLE, LOST = "Unreachable", "Lost"
"""The reasons to stop that the client gives itself."""
_NOTICE_SECONDS = 1
"""How long after the time limit a service that can be reached has reported the eviction itself."""


def now() -> float:
    """Returns a monotonic time. On Linux it counts the time that the machine slept, as the lease does."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic()


class Lease:
    def __init__(self, claimed: Workload, sent: float, runner: str) -> None:
        """`claimed` is the answer to the attempt's first heartbeat."""
        self.workload = claimed
        self.fence = claimed.fence(runner)
        assert claimed.admission is not None
        self.placement = PlacementTracker(claimed.admission)
        self.reason: str | None = None
        self.message = ""
        self.refusal: str | None = None
        """Why the token was refused, if it has been since the last renewal."""
        self._seconds = claimed.lease_seconds or inf
        self._grace = claimed.grace_period_seconds
        self._evict_by = inf
        self._admitted_at_least_until = -inf
        self.renew(claimed, sent)

    @property
    def interval(self) -> float:
        """The seconds between heartbeats. They must also notice an eviction in time, should the long poll hang."""
        return min(self._seconds / 6, max(self._grace / 3, 1), 10)

    def next_heartbeat(self, sent: float) -> float:
        """Returns when to send the one after this. One goes just before the time limit, which may have been raised."""
        last_call = self._time_is_up - EDIT_NOTICE_SECONDS / 2
        return min(sent + self.interval, last_call if sent < last_call else inf)

    @property
    def timeout(self) -> float:
        """The time-out of one heartbeat. One that hangs must leave time for others."""
        return min(max(self._seconds / 4, 1), 10)

    @property
    def ends_at(self) -> float:
        return self._renewal[0] + self._seconds

    @property
    def deadline(self) -> float:
        """The work must be killed at this time, so that it is gone before its quota can be somebody else's."""
        out_of_time = self._time_is_up + self._grace - _margin(self._grace)
        return min(self.ends_at - _margin(self._seconds), out_of_time, self._evict_by, self.placement.deadline)

    @property
    def _time_is_up(self) -> float:
        """When the time limit is reached. The service waits for no silent runner beyond that and the grace period."""
        ends_at = self.placement.admission.ends_at
        return self._on_our_clock(ends_at) if ends_at and self._grace and self._seconds < inf else inf

    @property
    def unattended_deadline(self) -> float:
        """The deadline for a runner that is suspended now, and so would miss an eviction that began at once."""
        # The service waits for a silent runner until its lease ends, but only so long if another team needs the quota.
        waited = self._grace if self._grace == 0 or self._seconds == inf else RECLAIM_SECONDS
        return min(self.deadline, now() + min(waited, RECLAIM_SECONDS) - _margin(waited))

    @property
    def is_running_out(self) -> bool:
        """True once the lease has only enough time left to warn the work and stop it."""
        return now() >= self.ends_at - _margin(self._seconds) - min(self._grace, self._seconds / 5)

    def on_service_clock(self, moment: float) -> datetime | None:
        """Converts a local time to the service's. Returns None without a lease, since nothing then relates the two."""
        sent, expires_at = self._renewal
        return expires_at and expires_at + timedelta(seconds=moment - sent - self._seconds)

    def must_stop(self) -> bool:
        """True if the work must stop. Once true, it stays so."""
        if self.reason is None and self.is_running_out:
            why = f" ({self.refusal})" if self.refusal else ""
            self._stop(UNREACHABLE, f"no heartbeat gets through{why}, and the lease is running out")
        elif self.reason is None and now() >= self._time_is_up + _NOTICE_SECONDS:
            self._stop("MaximumExecutionTimeExceeded", "it has run for its time limit")
        return self.reason is not None

    def renew(self, workload: Workload, sent: float) -> None:
        # This is one assignment, because another thread reads both.
        self._renewal = sent, workload.lease_expires_at
        self.refusal = None
        self.observe(workload, sent)

    def observe(self, workload: Workload, sent: float) -> None:
        admission = workload.admission
        if workload.uid != self.fence["uid"] or admission is None or admission.attempt != self.fence["attempt"]:
            self.lose(f"attempt {self.fence['attempt']} is no longer live")
        elif eviction := workload.eviction:
            self.workload = workload
            # A preemptor of another team may shorten the grace period, also after it has begun.
            self._grace = grace = min(self._grace, eviction.grace_period_seconds)
            held_until = self._on_our_clock(eviction.quota_held_until)
            self._evict_by = min(self._evict_by, min(now() + grace, held_until) - _margin(grace))
            self._stop(workload.reason, workload.message or "")
        elif self._evict_by == inf:
            self.workload = workload
            self.placement.observe(admission, sent, self._leave_node_by)
            if sent >= self._admitted_at_least_until:  # Answers overtake each other.
                self.placement.move_end(admission)
            self._admitted_at_least_until = max(sent, self._admitted_at_least_until)

    def note_failure(self, error: QueueingError) -> None:
        if error.status in (401, 403):
            self.refusal = error.detail

    def lose(self, message: str) -> None:
        """Notes that the quota is gone already, so the work must be killed at once."""
        self._evict_by = -inf
        self._stop(LOST, message)

    def _leave_node_by(self, stops_at: datetime | None) -> float:
        """Returns when the work must be off a failing node.

        Without `stops_at` the service has stopped waiting, so the work gets its grace period.
        """
        return (now() + self._grace if stops_at is None else self._on_our_clock(stops_at)) - _margin(self._grace)

    def _on_our_clock(self, grace_ends_at: datetime | None) -> float:
        sent, expires_at = self._renewal
        if expires_at is None or grace_ends_at is None:
            return self._admitted_at_least_until + self._grace
        return sent + self._seconds + (grace_ends_at - expires_at).total_seconds()

    def _stop(self, reason: str, message: str) -> None:
        if self.reason is None:
            self.message, self.reason = message, reason


def _margin(period: float) -> float:
    """Returns the seconds that are set aside for a kill to take effect."""
    return min(period / 5, 2)
