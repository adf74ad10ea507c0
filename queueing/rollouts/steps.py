"""Taking a plan's steps, as transitions in a journal."""

from collections.abc import Callable, Mapping
from functools import cache

from msgspec.structs import replace

from queueing.model import instances as marks
from queueing.model.errors import Invalid
from queueing.model.lifecycle import instances, submit
from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.states import HOLDING, State
from queueing.model.submission import Submission
from queueing.model.workload import Workload
from queueing.rollouts.state import Action, Post, Rollout, Step
from queueing.rollouts.versions import templates_of

_LONGEST_STEM = 240


class Actor:
    """New instances have a journal of their own, because the store inserts them and updates the others."""

    def __init__(
        self,
        rollout: Rollout,
        workloads: Mapping[int, Workload],
        journal: Journal,
        arrivals: Journal,
        new_uid: Callable[[], str],
    ) -> None:
        self._rollout, self._workloads, self._new_uid = rollout, workloads, new_uid
        self._journal, self._arrivals = journal, arrivals
        self._templates = cache(lambda version: templates_of(rollout.specs[version]))
        self.started: list[Record] = []
        self.revised: list[Record] = []
        self.posts: list[Post] = []
        self.forgotten: list[Post] = []

    def take(self, step: Step) -> None:
        post, workload = step.post, self._workloads.get(step.post.workload_id or 0)
        if step.action is Action.FORGET:
            self.forgotten.append(post)
            return
        if step.action is Action.STOP:
            post = replace(self._stop(post, workload, step.why), canary=False, replacing=False, restart_at=None)
        elif step.action is Action.START:
            post = self._start(self._stop(post, workload, step.why))
        elif workload and step.action is Action.LET_IN:
            instances.let_in(self._journal, workload)
        elif workload and step.action is Action.REVISE and workload.state is not State.FINISHED:
            self._revise(post, workload)
        self.posts.append(post)

    def _stop(self, post: Post, workload: Workload | None, why: str) -> Post:
        if workload is not None:
            node_is_gone = post.node not in self._journal.catalog.fleet.machines
            instances.retire(self._journal, workload, why, at_once=node_is_gone)
        for each in (workload, self._workloads.get(post.leaving_id or 0)):
            if each is not None and each.state in HOLDING:
                return replace(post, workload_id=None, leaving_id=each.id)
        return replace(post, workload_id=None, leaving_id=None)

    def _start(self, post: Post) -> Post:
        submission, uid = replace(self._submission(post), active=post.leaving_id is None), self._new_uid()
        # The random end is what keeps a submission from taking the name first.
        stem = f"{self._rollout.name}-{post.pod_set}-{post.node}"[:_LONGEST_STEM].rstrip(".-")
        try:
            workload = submit.submit(self._arrivals, submission, f"{stem}-{uid[:8]}", uid)
        except Invalid:
            if post.version == self._rollout.version:
                raise
            return post  # The queue or the priority class of an older version is gone.
        if post.leaving_id:
            workload.message = "it waits for the instance before it to stop"
        for variant in workload.variants:
            variant.queue_number = post.place or workload.id
        self.started.append(_record(workload, submission))
        place = post.place or workload.id
        return replace(post, workload_id=workload.id, place=place, started_at=self._arrivals.now, restart_at=None)

    def _revise(self, post: Post, workload: Workload) -> None:
        submission, journal = self._submission(post), self._journal
        priority = submission.priority
        if priority is None:
            priority = journal.catalog.priority_of(submit.priority_class_of(journal.catalog, submission) or "") or 0
        limit, lease = workload.terms.maximum_execution_time_seconds, workload.terms.lease_seconds
        submission = replace(submission, terms=replace(submission.terms, maximum_execution_time_seconds=limit))
        instances.revise(journal, workload, submission, priority, f"now of version {post.version}")
        if workload.running and workload.terms.lease_seconds != lease:
            journal.renew_lease(workload)
        self.revised.append(_record(workload, submission))

    def _submission(self, post: Post) -> Submission:
        shared, name = self._templates(post.version)[post.pod_set].submission, self._rollout.name
        values = (name, post.pod_set, str(post.version), marks.node_label(post.node))
        labels = shared.labels | dict(zip(marks.LABELS, values, strict=True))
        written = shared.document["podSets"][0] | {"nodeName": post.node}
        return replace(
            shared,
            namespace=self._rollout.namespace,
            labels=labels,
            pod_sets=(replace(shared.pod_sets[0], node_name=post.node),),
            terms=replace(shared.terms, system_workload=name),
            document=shared.document | {"labels": labels, "podSets": [written], "systemWorkload": name},
        )


def _record(workload: Workload, submission: Submission) -> Record:
    return Record(workload, submission.document | {"priority": workload.priority}, submission.labels)
