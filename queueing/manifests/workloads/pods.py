"""Validates a pod's spec, and works out what the pod requests."""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import ClassVar, Literal

from pydantic import Field

from queueing.manifests.fields import Labels, Resources, Seconds, Text
from queueing.manifests.problems import Problem
from queueing.manifests.selectors import Toleration
from queueing.manifests.strict import KubernetesPart, Note, Part
from queueing.manifests.workloads.affinity import Affinity
from queueing.model.errors import Invalid
from queueing.model.quantity import exact, round_up

Amounts = dict[str, Fraction]
NO_CLAIMS = "claimed devices are charged to no quota; request them as resources"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Requirements(Part):
    passed_over: ClassVar = {"claims": NO_CLAIMS}

    requests: Resources | None = None
    limits: Resources | None = None

    def amounts(self) -> Amounts:
        return {name: exact(amount) for name, amount in ((self.limits or {}) | (self.requests or {})).items()}

    def excess(self) -> Amounts:
        amounts = self.amounts()
        over = {name: amounts[name] - exact(limit) for name, limit in (self.limits or {}).items()}
        return {name: amount for name, amount in over.items() if amount > 0}


class Container(KubernetesPart):
    dropped = _words(
        "args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe "
        "resizePolicy restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath "
        "terminationMessagePolicy tty volumeDevices volumeMounts workingDir"
    )

    resources: Requirements = Field(default_factory=Requirements)
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None


class PodSpec(KubernetesPart):
    dropped = _words(
        "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks "
        "ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride "
        "imagePullSecrets nodeName os preemptionPolicy priority readinessGates restartPolicy schedulerName "
        "schedulingGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace "
        "subdomain volumes"
    )
    passed_over: ClassVar = {
        "resourceClaims": NO_CLAIMS,
        "topologySpreadConstraints": "the pods are packed, not spread; use podAntiAffinity to keep them apart",
    }

    containers: list[Container] = Field(min_length=1, max_length=128, fail_fast=True)
    init_containers: list[Container] = Field(default_factory=list, max_length=128, fail_fast=True)
    resources: Requirements = Field(default_factory=Requirements)
    overhead: Resources | None = None
    tolerations: list[Toleration] = Field(default_factory=list, max_length=64)
    node_selector: Labels | None = None
    affinity: Affinity | None = None
    priority_class_name: Text = ""
    runtime_class_name: Text = ""
    termination_grace_period_seconds: Seconds | None = None

    def notes(self) -> Iterator[Note]:
        if self.runtime_class_name and not self.overhead:
            yield ("runtimeClassName",), "is passed over: its overhead is not charged; write that under overhead"
        if others := [name for name in self.resources.amounts() if not _is_pod_level(name)]:
            yield ("resources",), f"is passed over for {', '.join(others)}: request that in a container"

    def requests(self) -> dict[str, int]:
        """Returns what one pod is charged, in accounting units."""
        running: Amounts = defaultdict(Fraction)
        starting: Amounts = defaultdict(Fraction)
        for container in self.init_containers:
            for name, amount in container.resources.amounts().items():
                if container.restart_policy == "Always":
                    running[name] += amount
                else:
                    starting[name] = max(starting[name], running[name] + amount)
        for container in self.containers:
            for name, amount in container.resources.amounts().items():
                running[name] += amount
        total = {name: max(running[name], starting[name]) for name in {*running, *starting}}
        total |= {name: amount for name, amount in self.resources.amounts().items() if _is_pod_level(name)}
        for name, overhead in (self.overhead or {}).items():
            total[name] = total.get(name, 0) + exact(overhead)
        units = {}
        for name in sorted(total):
            try:
                units[name] = round_up(name, total[name])
            except Invalid as error:
                raise Problem(f"asks for an amount of {name} that {error.detail}") from None
        return units

    def broken_limits(self, requests: dict[str, int]) -> dict[str, int]:
        """For each resource with a request above its limit, returns a limit for the pod that falls as far short."""
        limits: dict[str, int] = {}
        for each in (self.resources, *(container.resources for container in self.init_containers + self.containers)):
            for name, excess in each.excess().items():
                if not requests.get(name):
                    raise Problem(f"has a request for {name} above its limit; lower the request, or raise the limit")
                short = math.ceil(excess * 1000 if name == "cpu" else excess)
                limits[name] = min(limits.get(name, requests[name]), max(0, requests[name] - short))
        return dict(sorted(limits.items()))


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")
