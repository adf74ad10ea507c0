"""Reads one submitted workload, in the short form or as a manifest."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from queueing.manifests.kinds.registry import kind_of, workload_model
from queueing.manifests.problems import Problem, printable, sentence, shown
from queueing.manifests.strict import Note, first_notes, notes_in, validated
from queueing.manifests.workloads.annotations import runner_in
from queueing.manifests.workloads.companions import Companions
from queueing.manifests.workloads.jobs import Submitted
from queueing.manifests.workloads.kubernetes_jobs import with_manifest, with_manifest_of
from queueing.manifests.workloads.other_kinds import OtherWork
from queueing.manifests.workloads.short_form import ShortForm, limit_notes, short_form_notes, submission_of
from queueing.model.kubernetes import MANIFEST
from queueing.model.submission import Submission


def read_submission(value: Any, companions: Companions | None = None) -> Submission:
    """Reads the short form, or a manifest of work."""
    try:
        if not (isinstance(value, dict) and ("kind" in value or "apiVersion" in value)):
            if isinstance(value, dict) and MANIFEST in value:
                return _read_dispatched(value, companions or Companions())
            form = validated(ShortForm, value)
            # Only the service writes a uid, so these requests were accepted before.
            if value.get("uid"):
                form.literal_requests = True
            return _with_warnings(submission_of(form), short_form_notes(form), value)
        kind, is_v1beta1 = kind_of(value)
        if not (model := workload_model(kind, is_v1beta1)):
            raise Problem(f"cannot be {shown(kind)} here; submit a Workload or a Job, and apply the rest", "kind")
        return read_workload(model, value, companions or Companions())
    except Problem as problem:
        raise problem.about(title(value, "Workload")) from None


def read_workload(
    model: type[Submitted], value: dict[str, Any], companions: Companions, group: Sequence[dict[str, Any]] = ()
) -> Submission:
    manifest = OtherWork.read(value, companions, group) if model is OtherWork else validated(model, value)
    for _, template in manifest.templates():
        companions.give_defaults(manifest.namespace_or(companions.default_namespace), template.spec)
    submission, unknown = _with_pod_priority(manifest.submission(value["spec"]), manifest, companions)
    submission = replace(submission, program_digest=manifest.digest(value), notice=manifest.notice())
    if runner_in(manifest.metadata.annotations) == "kubernetes":
        submission = with_manifest(submission, value)
    unused = manifest.agent_notes(value["spec"]) if manifest.is_for_agents else ()
    return _with_warnings(submission, chain(notes_in(manifest), unknown, unused), value)


def _with_pod_priority(
    submission: Submission, manifest: Submitted, companions: Companions
) -> tuple[Submission, list[Note]]:
    """As in Kueue, a PriorityClass counts only without a WorkloadPriorityClass."""
    if submission.priority is not None or submission.priority_class or not (named := manifest.named_priority_class()):
        return submission, []
    name, path = named
    if (priority := companions.priority(name)) is None:
        effect = f"the PriorityClass {shown(name)} is not known, so it gives no priority"
        return submission, [(path, f"is passed over: {effect}; put it in the same file, or have it applied")]
    return replace(submission, priority=priority, document=submission.document | {"priority": priority}), []


def _read_dispatched(value: dict[str, Any], companions: Companions) -> Submission:
    """Reads a short form that has the Job for a bridge to create, as `submit -f` sends it and GET shows it."""
    form, job = {field: each for field, each in value.items() if field != MANIFEST}, value[MANIFEST]
    if job is None:
        return read_submission(form)
    if not (isinstance(job, dict) and job.get("kind") == "Job" and isinstance(job.get("metadata"), dict)):
        raise Problem("must be a whole Job", MANIFEST)
    submission = read_submission(form | {"literalRequests": True})
    namespace = submission.namespace if submission.names_namespace else companions.default_namespace
    job = job | {"metadata": job["metadata"] | {"namespace": namespace}}
    return with_manifest_of(submission, read_submission(job, companions))


def _with_warnings(submission: Submission, found: Iterable[Note], value: dict[str, Any]) -> Submission:
    if not (notes := first_notes(found) + limit_notes(submission)):
        return submission
    what = title(value, "Workload")
    return replace(submission, warnings=tuple(sentence(what, path, message) for path, message in notes))


def title(value: Any, default_kind: str) -> str:
    """Returns what to call an object in a message, however little of it is valid."""
    if not isinstance(value, dict):
        return default_kind
    kind = value["kind"] if value.get("kind") and isinstance(value["kind"], str) else default_kind
    metadata = value["metadata"] if isinstance(value.get("metadata"), dict) else value
    name, namespace = metadata.get("name") or metadata.get("generateName"), metadata.get("namespace")
    if not isinstance(name, str | int | float):
        return printable(kind)
    prefix = f"{printable(namespace)}/" if namespace and isinstance(namespace, str) else ""
    return f"{printable(kind)} {prefix}{printable(str(name))}"
