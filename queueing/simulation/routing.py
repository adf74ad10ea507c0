"""Chooses the LocalQueue of a job from a log, by its labels and the rules that `--queue` gives."""

import re
from collections.abc import Mapping, Sequence

from queueing.manifests.problems import shown, suggestion
from queueing.model.errors import Invalid

LABELS = ("account", "cluster", "group", "partition", "qos", "queue", "user")
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class Routing:
    """A rule is `[LABEL=VALUE:][NAMESPACE/]NAME`. The first that matches wins, and one without a condition is last."""

    def __init__(self, rules: Sequence[str] = (), only_queue: str | None = None) -> None:
        self._rules = sorted(map(_rule, rules), key=lambda rule: not rule[0])
        self._only_queue = only_queue
        self.has_rules = bool(rules)
        self.labels = {label for own, _, queue in self._rules for label in (own, *_PLACEHOLDER.findall(queue)) if label}
        """The labels that the rules go by."""
        if unknown := sorted(self.labels.difference(LABELS)):
            raise Invalid(f"--queue: {shown(unknown[0])} is no label of a job; {suggestion(unknown[0], LABELS)}")

    def require(self, labels: Sequence[str]) -> None:
        """Refuses rules that go by a label which the log does not have."""
        if lacking := sorted(self.labels.difference(labels)):
            raise Invalid(f"--queue goes by {lacking[0]}, but the trace has no such column")

    def queue_of(self, labels: Mapping[str, str], own: str | None = None) -> tuple[str, str]:
        """Returns a namespace and a name. `own` is the queue that the job names, which any rule overrules."""
        for label, value, queue in self._rules:
            if not label or labels.get(label, "").lower() == value:
                chosen = _PLACEHOLDER.sub(lambda found: as_name(labels.get(found[1], "")), queue)
                break
        else:
            if not (chosen := own or self._only_queue or ""):
                known = ", ".join(f"{label}={value}" for label, value in labels.items()) or "no labels"
                raise Invalid(
                    f"no --queue applies to this job ({known}), and the manifests do not have exactly one LocalQueue; "
                    "add one such as --queue NAME or --queue '{partition}'"
                )
        namespace, _, name = chosen.rpartition("/")
        return namespace or "default", name


def as_name(text: str) -> str:
    """Slurm's names may have capitals and underscores, which ours may not."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") or "unknown"


def _rule(text: str) -> tuple[str, str, str]:
    condition, colon, queue = text.rpartition(":")
    label, equals, value = condition.partition("=")
    if not queue or "=" in queue or (colon and not (label and equals)):
        raise Invalid(f"--queue: {shown(text)} is no rule; write NAME, or LABEL=VALUE:NAME as in partition=gpu:ml/gpus")
    return label, value.lower(), queue
