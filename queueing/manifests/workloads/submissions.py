"""Reads one submitted workload, in any of its three forms."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from msgspec.structs import replace

from queueing.manifests.kinds.registry import kind_of, workload_model
from queueing.manifests.problems import Problem, printable, sentence, shown
from queueing.manifests.strict import Note, first_notes, notes_in, validated
from queueing.manifests.workloads.digest import program_digest
from queueing.manifests.workloads.jobs import Submitted
from queueing.manifests.workloads.short_form import ShortForm, limit_notes, short_form_notes, submission_of
from queueing.model.submission import Submission


def read_submission(value: Any) -> Submission:
    """Reads the short form, a Workload manifest or a Job."""
    try:
        if not (isinstance(value, dict) and ("kind" in value or "apiVersion" in value)):
            form = validated(ShortForm, value)
            # Only the service writes a uid, so these requests were accepted before.
            if value.get("uid"):
                form.literal_requests = True
            return _with_warnings(submission_of(form), short_form_notes(form), value)
        kind, is_v1beta1 = kind_of(value)
        if not (model := workload_model(kind, is_v1beta1)):
            raise Problem(f"cannot be {shown(kind)} here; submit a Workload or a Job, and apply the rest", "kind")
        return read_workload(model, value)
    except Problem as problem:
        raise problem.about(title(value, "Workload")) from None


def read_workload(model: type[Submitted], value: dict[str, Any]) -> Submission:
    manifest = validated(model, value)
    submission = manifest.submission(value["spec"])
    submission = replace(submission, program_digest=program_digest(value), notice=manifest.notice())
    unused = manifest.agent_notes(value["spec"]) if manifest.is_for_agents else ()
    return _with_warnings(submission, chain(notes_in(manifest), unused), value)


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
