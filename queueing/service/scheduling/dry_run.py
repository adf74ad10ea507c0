"""Works out what a submission would lead to. It reads one snapshot, and neither writes nor locks."""

from queueing import schemas
from queueing.model.errors import QueueingError
from queueing.model.lifecycle import dependants
from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.visibility import Visibility
from queueing.scheduling.explain.blockers import Blocker, Explanation
from queueing.scheduling.explain.dry_run import Prospect, arrival_journal, what_if
from queueing.service.context import Service
from queueing.service.pipelines.submitting import Batch
from queueing.service.scheduling.estimates import never_fits
from queueing.service.workloads import pending_limits, submissions
from queueing.service.workloads.views import assignment_view
from queueing.store.pipelines import arrays
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction
from queueing.store.workloads import records


def preview_submission(service: Service, item: submissions.Named) -> schemas.DryRun:
    """Raises the error that the submission would be refused with, if there is one."""
    key = item.submission.namespace, item.name

    def read(transaction: Transaction) -> schemas.DryRun:
        existing = records.find(transaction, [key]).get(key) or arrays.find(transaction, [key]).get(key)
        journal = arrival_journal(transaction.catalog, transaction.now)
        result = unsaved_result(transaction, journal, item, existing)
        # Planning changes the workload, so its warnings are taken first.
        warnings = submissions.warnings_for(item, result)
        prospect = _prospect(transaction, journal, item, result)
        seen = [each for each in prospect.victims if item.caller.covers(each.namespace)]
        view = schemas.DryRun(
            namespace=key[0],
            name=key[1],
            exists=not result.created,
            wouldAdmit=prospect.would_admit,
            waitsFor=list(prospect.waits_for),
            podSets=assignment_view(prospect.assignment or {}, transaction.catalog),
            wouldEvict=[schemas.Victim(namespace=each.namespace, name=each.name) for each in seen],
            wouldEvictOthers=len(prospect.victims) - len(seen),
            blockers=list(prospect.blockers),
            neverFits=never_fits(transaction.catalog, Explanation(prospect.blockers, prospect.hopeless)),
        )
        if prospect.assignment is None:
            view["podSets"] = None  # The attribute reads this as empty.
        if warnings:
            view.warnings = list(warnings)
        if item.submission.notice:
            view.notice = item.submission.notice
        if result.failure:
            view.failure = result.failure
        return view

    return service.database.transaction(read, snapshots.ISOLATION)


def unsaved_result(
    transaction: Transaction, journal: Journal, item: submissions.Named, existing: Record | None
) -> submissions.Submitted:
    if item.submission.is_in_a_pipeline:
        return _result_in_a_pipeline(transaction, journal, item)
    made = submissions.make(journal, item)
    if existing is not None:
        if isinstance(repeat := submissions.judge_repeat(item, made, existing, journal.catalog), QueueingError):
            raise repeat
        return repeat
    if isinstance(made, QueueingError):
        raise made
    if full := pending_limits.over_pending_limit(transaction, [made.workload], exact=False).get(made.workload.id):
        raise full
    return submissions.Submitted(made, True, journal.catalog)


def _result_in_a_pipeline(transaction: Transaction, journal: Journal, item: submissions.Named) -> submissions.Submitted:
    """For an array, the answer is that of its first element."""
    batch = Batch(transaction, journal, [item])
    batch.refuse_over_limits(exact=False)
    if isinstance(result := batch.results()[0], QueueingError):
        raise result
    ends = ((each, batch.targets[item.submission.namespace, each.name].ended_as) for each in item.submission.after)
    if result.created and all(outcome and each.outcome.is_met_by(outcome) for each, outcome in ends):
        dependants.follow(journal, result.record.workload, None)
    return result


def _prospect(
    transaction: Transaction, journal: Journal, item: submissions.Named, result: submissions.Submitted
) -> Prospect:
    catalog, workload = result.catalog, result.record.workload
    if not result.created:
        message = f"It exists already, and is {workload.state}. Submitting it again changes nothing."
        return Prospect(blockers=[Blocker("AlreadyExists", message)])
    snapshot = snapshots.Pass(transaction, catalog.scheduling_group_of(workload.cluster_queue)).preview()
    return what_if(snapshot, journal, Visibility(catalog, item.caller))
