"""A workload together with what was submitted for it."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from queueing.model.submission import Submission
from queueing.model.workload import Workload


class Record(Struct):
    workload: Workload
    document: dict[str, Any]
    """The short form as submitted, with the priority that it resolved to."""
    labels: dict[str, str]
    lease_expires_at: datetime | None = None

    def came_from(self, submission: Submission) -> bool:
        """Whether submitting this again is a repeat. A priority class may have changed its value since."""
        priority = submission.priority
        if priority is None:
            priority = self.document["priority"] if submission.priority_class else 0
        return self.document == submission.document | {"priority": priority}
