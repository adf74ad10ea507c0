"""The client's exceptions. A problem response is raised as the same class of error that the service raised."""

import httpx2

from queueing.model.errors import (
    Conflict,
    Forbidden,
    Gone,
    Invalid,
    NodeTaken,
    NotFound,
    NotRegistered,
    QueueFull,
    QueueingError,
    TooLarge,
    Unauthenticated,
    Unavailable,
    Unreadable,
)
from queueing.schemas import Workload

__all__ = [
    "Conflict",
    "Evicted",
    "Forbidden",
    "Gone",
    "Invalid",
    "NotAdmitted",
    "NotFound",
    "QueueFull",
    "QueueingError",
    "Retrying",
    "TimedOut",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
]

_BY_STATUS = {
    kind.status: kind
    for kind in (Unreadable, Unauthenticated, Forbidden, NotFound, Conflict, Gone, TooLarge, Invalid, Unavailable)
}
_BY_REASON: dict[str | None, type[QueueingError]] = {
    kind.reason: kind for kind in (QueueFull, NodeTaken, NotRegistered)
}


class Unreachable(Unavailable):
    """No answer came. A write may or may not have happened."""


class TimedOut(QueueingError):
    """The workload did not reach the state in the time allowed."""


class _AboutWorkload(QueueingError):
    status = 409

    def __init__(self, detail: str, workload: Workload) -> None:
        super().__init__(detail)
        self.workload = workload

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.detail, self.workload)


class NotAdmitted(_AboutWorkload):
    """Waiting longer would not help: it is finished, deactivated by the service, or rejected on every variant."""


class Evicted(_AboutWorkload):
    """The attempt ended before its work did. Pass `workload` to `admitted` to wait for the next."""


class Retrying(Evicted):
    """The attempt failed, and the workload is back in line for a retry. The block's own exception is the cause."""


def refusal(response: httpx2.Response) -> QueueingError:
    """Returns the exception for a failed response."""
    kind = _BY_STATUS.get(response.status_code, QueueingError)
    try:
        problem = response.json()
        detail = str(problem["detail"])
        error = _BY_REASON.get(str(problem.get("reason")), kind)(detail, field=problem.get("field"))
    except (ValueError, LookupError, TypeError):
        # These three are what a proxy answers while the service behind it is away.
        error = (Unreachable if response.status_code in (502, 503, 504) else QueueingError)(
            f"{response.url.copy_with(userinfo=b'', query=None)} answered {response.status_code} "
            f"{response.reason_phrase}, and not as the queueing API does. Check the URL."
        )
    error.status = response.status_code
    return error
