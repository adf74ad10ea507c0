"""Reads what agents run from a Job or a Workload manifest that has the annotation `queueing/run: agent`.

An agent starts one command on its machine, with no container. What it would get wrong is refused, and what it merely
does without draws a warning. This takes the manifest as it was written, once it is known to be valid without agents.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from queueing.manifests import fields
from queueing.manifests.problems import Path, Problem, within
from queueing.manifests.strict import KubernetesPart, Note, Strict, validated
from queueing.manifests.workloads import commands
from queueing.manifests.workloads.annotations import RUN
from queueing.manifests.workloads.pods import Container, Requirements
from queueing.model.quantity import exact
from queueing.model.variable_references import expanded, references

AGENTS_RUN_IT = f"Agents run the command of each manifest that has the annotation {RUN}: agent"
NOTHING_STARTS_IT = (
    "A Job only gets quota here, and nothing starts it unless your own runner does; "
    f"to have agents run its command, give it the annotation {RUN}: agent, or for a bridge {RUN}: kubernetes"
)

_NO_SOURCES = "an agent has no Secrets, ConfigMaps or fields of a pod to read; write the values under env"
_REFUSED_IN_POD = {
    "initContainers": "an agent runs one command; put those steps before it in a script",
    "ephemeralContainers": "an agent runs one command; remove them",
}
_REFUSED_IN_JOB = {"successPolicy": "the workload succeeds only if every pod does; remove it"}

_NO_MOUNTS = "the command sees its machine's own files"
_NO_PROBES = "an agent runs no probes"
_ONLY_BACKOFF_LIMIT = "a command that fails is run again only as often as a Job's backoffLimit says"
_OWN_ACCOUNT = "the command runs as the account that its agent has for the namespace"
_OWN_NETWORK = "the command uses its machine's own name and network"
_UNUSED_IN_CONTAINER = {
    "image": "the command runs on the agent's machine, with the programs that are installed there",
    "restartPolicyRules": _ONLY_BACKOFF_LIMIT,
    "securityContext": _OWN_ACCOUNT,
    **dict.fromkeys(("volumeDevices", "volumeMounts"), _NO_MOUNTS),
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), _NO_PROBES),
    **dict.fromkeys(("stdin", "tty"), "the command gets no input and no terminal"),
}
_UNUSED_IN_POD = {
    "activeDeadlineSeconds": "the command runs on past it; give the workload a maximum execution time",
    "readinessGates": _NO_PROBES,
    "schedulingGates": "the command starts as soon as the workload is admitted",
    "volumes": _NO_MOUNTS,
    **dict.fromkeys(("securityContext", "serviceAccount", "serviceAccountName"), _OWN_ACCOUNT),
    **dict.fromkeys(("dnsConfig", "hostAliases", "hostname", "hostnameOverride", "subdomain"), _OWN_NETWORK),
}
_UNUSED_IN_JOB = {"podFailurePolicy": "every failure counts against backoffLimit"}


class Variable(Strict):
    name: commands.VariableName
    value: commands.Word = ""

    @model_validator(mode="before")
    @classmethod
    def _is_written_out(cls, value: Any) -> Any:
        if not isinstance(value, dict):  # It may hold a secret, so it is not shown.
            raise Problem("must be a mapping, as in {name: LEVEL, value: debug}")
        _refuse_any(value, {"valueFrom": _NO_SOURCES})
        return value


class AgentContainer(KubernetesPart):
    # These are fields here, so that a misspelling of one is refused.
    dropped = Container.dropped - {"args", "command", "env", "envFrom", "workingDir"}

    command: commands.Command | None = None
    args: list[commands.Word] = Field([], max_length=commands.MAX_WORDS, fail_fast=True)
    env: list[Variable] = Field([], max_length=commands.MAX_VARIABLES, fail_fast=True)
    env_from: Any = None
    working_dir: commands.Folder | None = None

    @model_validator(mode="before")
    @classmethod
    def _can_be_run(cls, value: dict[str, Any]) -> dict[str, Any]:
        _refuse_any(value, {"envFrom": _NO_SOURCES, "lifecycle": "an agent runs no hooks; put them in the command"})
        if not isinstance(value.get("env") or [], list):
            raise Problem("must be a list, as in [{name: LEVEL, value: debug}]", "env")
        return {field: item for field, item in value.items() if item != ""}

    @model_validator(mode="after")
    def _names_its_program(self) -> Self:
        if self.command is None:
            raise Problem("is required, since an agent does not know the image's entry point; add it", "command")
        return self

    def variables(self) -> dict[str, str]:
        """Each value may refer to those before it, and the last of a name counts."""
        variables: dict[str, str] = {}
        room = commands.MAX_EXPANDED_CHARACTERS
        for index, each in enumerate(self.env):
            if each.name in commands.SET_BY_AGENTS:
                raise Problem(f"cannot be {each.name}, which the agent sets; remove it", "env", index, "name")
            with within("env", index, "value"):
                room -= commands.expanded_length([each.value], variables, room)
            variables[each.name] = expanded(each.value, variables)
        return variables

    def reference_notes(self, *path: str | int) -> Iterator[Note]:
        """Kubernetes expands `$(JOB_COMPLETION_INDEX)`, so a Job that is moved here expects the same of the rank."""
        texts: dict[Path, str] = {("env", index, "value"): each.value for index, each in enumerate(self.env)}
        for field, words in (("command", self.command or []), ("args", self.args)):
            texts |= {(field, index): word for index, word in enumerate(words)}
        for where, text in texts.items():
            if name := next((each for each in references(text) if each in commands.SET_BY_AGENTS), None):
                remedy = f"have the program read the variable, or write ${name} under sh -c"
                yield (*path, *where), f"keeps $({name}) as it is, since only entries of env are expanded; {remedy}"

    def short_form(self) -> dict[str, Any]:
        words, variables = [*(self.command or ()), *self.args], self.variables()
        program: dict[str, Any] = {"env": variables, "workingDir": self.working_dir}
        # Everyone in the namespace can read the command, so no value of `env` is written into it.
        if any(name in variables for word in words for name in references(word)):
            program["expandEnv"] = True
        else:
            words = [expanded(word, {}) for word in words]
        with within("command"):
            commands.check_command(words, variables if "expandEnv" in program else None)
        return program | {"command": words}


def pod_set_fields(holder: Mapping[str, Any], *path: str | int) -> dict[str, Any]:
    """Returns the short form's fields for the template of a Job's spec, or of a pod set, to which `path` leads."""
    pod = holder["template"]["spec"]
    with within(*path, "template", "spec"):
        _refuse_any(pod, _REFUSED_IN_POD)
        if len(pod["containers"]) > 1:
            raise Problem("has several, and an agent runs one command for a pod; keep one of them", "containers")
        with within("containers", 0):
            program = validated(AgentContainer, pod["containers"][0]).short_form()
        with within("nodeName"):
            return program | {"nodeName": fields.name(pod["nodeName"]) if pod.get("nodeName") else None}


def check_job(spec: Mapping[str, Any], parallelism: int, completions: int | None) -> None:
    with within("spec"):
        _refuse_any(spec, _REFUSED_IN_JOB)
        if spec.get("completionMode") not in (None, "", "NonIndexed"):
            raise Problem(
                "must be NonIndexed, since an agent sets no JOB_COMPLETION_INDEX; remove it, and read QUEUEING_RANK",
                "completionMode",
            )
        if completions is not None and completions > parallelism:
            raise Problem(
                f"exceeds parallelism, and agents start all pods together, once; set parallelism to {completions}, "
                "or submit several Jobs",
                "completions",
            )


def job_notes(spec: Mapping[str, Any]) -> Iterator[Note]:
    yield from _unused(spec, _UNUSED_IN_JOB, "spec")
    yield from template_notes(spec, "spec")


def template_notes(holder: Mapping[str, Any], *path: str | int) -> Iterator[Note]:
    pod: Mapping[str, Any] = holder["template"]["spec"]
    in_pod: Path = (*path, "template", "spec")
    container, in_container = pod["containers"][0], (*in_pod, "containers", 0)
    yield from _unused(container, _UNUSED_IN_CONTAINER, *in_container)
    yield from _unused(pod, _UNUSED_IN_POD, *in_pod)
    yield from validated(AgentContainer, container).reference_notes(*in_container)
    for part, where in ((container, in_container), (pod, in_pod)):
        if part.get("restartPolicy") not in (None, "", "Never"):
            yield (*where, "restartPolicy"), f"is passed over: {_ONLY_BACKOFF_LIMIT}"
        resources = validated(Requirements, part.get("resources") or {})
        for name, limit in (resources.limits or {}).items():
            if name in ("cpu", "memory") and exact(limit) > resources.amounts()[name]:
                effect = "an agent that enforces limits holds the command to its request"
                yield (*where, "resources", "limits", name), f"is passed over: {effect}"


def _refuse_any(written: Mapping[str, Any], reasons: Mapping[str, str]) -> None:
    for field, reason in reasons.items():
        if written.get(field):
            raise Problem(f"cannot be used with {RUN}: agent, since {reason}", field)


def _unused(written: Mapping[str, Any], effects: Mapping[str, str], *path: str | int) -> Iterator[Note]:
    for field, effect in effects.items():
        if written.get(field) not in (None, "", "0", 0, [], {}):
            yield (*path, field), f"is passed over: {effect}"
