"""A workload together with its submitted document, as the API shows it and compares it with a repeat."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from queueing.model.fingerprint import fingerprint
from queueing.model.states import DEACTIVATED_BY_SERVICE, Outcome, State
from queueing.model.submission import DEFAULT_PRIORITY_CLASS, Submission
from queueing.model.workload import Workload

_GRACE = "gracePeriodSeconds"


class Record(Struct):
    workload: Workload
    document: dict[str, Any]
    """The short form as submitted or last edited, with the priority that it first resolved to."""
    labels: dict[str, str]
    lease_expires_at: datetime | None = None

    @property
    def workload_id(self) -> int:
        return self.workload.id

    def differing_field(self, submission: Submission) -> str | None:
        """Returns the first field in which a repeat differs, if any. Priority classes may have changed meanwhile."""
        given = submission.document
        if submission.priority is None:
            if not submission.priority_class and self.document.get("priorityClass") == DEFAULT_PRIORITY_CLASS:
                given = given | {"priorityClass": DEFAULT_PRIORITY_CLASS}
            given = given | {"priority": self.document["priority"] if "priorityClass" in given else 0}
        if submission.program_digest and self.workload.terms.program is None:
            # Like the digest, a pod's grace period is missing from manifests that schema 0011 stored.
            given = {field: value for field, value in given.items() if field != _GRACE or _GRACE in self.document}
        if given == self.document or fingerprint(given) == self.workload.run.original_document:
            return None if submission.terms.after == self.workload.terms.after else "after"
        return min(each for each in given.keys() | self.document.keys() if given.get(each) != self.document.get(each))

    @property
    def failure(self) -> str | None:
        """Why the work will not be done, as words that follow the workload's name."""
        workload = self.workload
        if workload.run.deleting:
            return "is being deleted"
        if (outcome := workload.outcome or workload.run.ending) in (Outcome.FAILED, Outcome.CANCELLED):
            return "has failed" if outcome is Outcome.FAILED else "was cancelled"
        reason = workload.run.eviction.reason if workload.run.eviction else workload.reason
        if not workload.active and workload.state is not State.FINISHED and reason in DEACTIVATED_BY_SERVICE:
            return f"was deactivated ({reason})"
        return None
