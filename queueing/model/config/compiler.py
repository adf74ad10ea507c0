"""From stored manifests, which are already valid and have their defaults, to rules."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from queueing.model.amounts import Pair, pair
from queueing.model.config import rules
from queueing.model.fingerprint import fingerprint
from queueing.model.matching import Requirement, Taint, Toleration
from queueing.model.quantity import to_units

Spec = Mapping[str, Any]
WEBHOOK_CONTROLLER = "queueing/webhook"
WEBHOOK_CHECK_TIMEOUT_SECONDS = 900
"""For a webhook's check that names none. It is not stored, so that checks of earlier releases get it too."""


def _layout(variants: list[rules.VariantRule], availability: Mapping[str, Decimal], *more: object) -> int:
    named = [(variant.name, variant.flavors) for variant in variants]
    return fingerprint([*named, *sorted(availability.items()), *filter(None, more)])


PLAIN_LAYOUT = _layout([rules.PLAIN_VARIANT], {})
"""Only a queue without concurrent admission has it, and a workload there never gains a variant."""


def flavor(name: str, spec: Spec) -> rules.Flavor:
    tolerations = tuple(
        Toleration(each.get("key", ""), each.get("operator") or "Equal", each.get("value", ""), each.get("effect", ""))
        for each in spec.get("tolerations", ())
    )
    taints, labels = _taints(spec.get("nodeTaints", ())), spec.get("nodeLabels", {})
    return rules.Flavor(name, labels, taints, tolerations, spec.get("topologyName"), _availability(spec))


def machine(name: str, body: Spec) -> rules.Machine:
    spec, status = body.get("spec", {}), body.get("status", {})
    return rules.Machine(
        name=name,
        labels={rules.HOSTNAME: name} | body["metadata"].get("labels", {}),
        taints=_taints(spec.get("taints", ())),
        allocatable={each: to_units(each, amount) for each, amount in status.get("allocatable", {}).items()},
        ready=all(each["status"] == "True" for each in status.get("conditions", ()) if each["type"] == "Ready"),
        cordoned=spec.get("unschedulable", False),
        availability=_availability(spec),
    )


def _taints(taints: Iterable[Spec]) -> tuple[Taint, ...]:
    return tuple(
        Taint(each["key"], each["effect"], each.get("value", ""))
        for each in taints
        if each["effect"] != "PreferNoSchedule"
    )


def _availability(spec: Spec) -> Decimal | None:
    if "failureProbability" in spec:
        return 1 - Decimal(str(spec["failureProbability"]))
    return Decimal(str(spec["availability"])) if "availability" in spec else None


def cohort(name: str, spec: Spec) -> rules.Cohort:
    return rules.Cohort(name, spec.get("parentName"), _quotas(spec), _weight(spec))


def flavors_named(spec: Spec) -> list[str]:
    return [each["name"] for group in spec.get("resourceGroups", ()) for each in group["flavors"]]


def check_names(spec: Spec) -> list[str]:
    return [each["name"] for each in _checks(spec)]


def _checks(spec: Spec) -> list[Spec]:
    return list(spec.get("admissionChecksStrategy", {}).get("admissionChecks", ()))


def cluster_queue(
    name: str,
    spec: Spec,
    check_specs: Mapping[str, Spec],
    offered: list[rules.Flavor],
    is_timed: bool,
    inactive: tuple[str, str] | None,
) -> rules.ClusterQueue:
    groups = tuple(
        rules.ResourceGroup(tuple(group["coveredResources"]), tuple(each["name"] for each in group["flavors"]))
        for group in spec.get("resourceGroups", ())
    )
    flavors = flavors_named(spec)
    policy = spec.get("concurrentAdmissionPolicy")
    variants = _variants(policy, flavors) if policy else [rules.PLAIN_VARIANT]
    availability = {
        each.name: each.availability for each in offered if each.availability is not None and not each.topology
    }
    ageing = _ageing(spec["priorityAgeing"]) if "priorityAgeing" in spec else None
    execution_time = spec.get("executionTime", {})
    return rules.ClusterQueue(
        name=name,
        cohort=spec.get("cohortName"),
        groups=groups,
        group_of={resource: index for index, group in enumerate(groups) for resource in group.resources},
        quotas=_quotas(spec),
        weight=_weight(spec),
        strict_fifo=spec.get("queueingStrategy") == "StrictFIFO",
        backfills=spec.get("queueingStrategy") == "Backfill",
        is_timed=is_timed,
        ageing=ageing,
        by_usage=spec.get("admissionScope", {}).get("admissionMode") == "UsageBasedAdmissionFairSharing",
        namespace_selector=_selector(spec.get("namespaceSelector", {})),
        stop_policy=spec.get("stopPolicy", "None"),
        preemption=_preemption(spec.get("preemption", {})),
        fungibility=_fungibility(spec.get("flavorFungibility", {})),
        checks=tuple(_check(each, check_specs.get(each["name"], {}), flavors) for each in _checks(spec)),
        race=_race(policy) if policy else None,
        variants={variant.name: variant for variant in variants},
        placing=frozenset(each.name for each in offered if each.topology),
        availability=availability,
        layout=_layout(variants, availability, ageing, is_timed),
        default_execution_seconds=execution_time.get("defaultSeconds"),
        maximum_execution_seconds=execution_time.get("maximumSeconds"),
        max_submitter_priority=spec.get("maxSubmitterPriority"),
        max_submitter_grace_period_seconds=spec.get("maxSubmitterGracePeriodSeconds"),
        max_pending_workloads=spec.get("maxPendingWorkloads"),
        inactive=inactive,
    )


def local_queue(spec: Spec) -> rules.LocalQueue:
    return rules.LocalQueue(
        spec["clusterQueue"], _weight(spec), spec.get("stopPolicy", "None"), spec.get("maxPendingWorkloads")
    )


def configuration(body: Spec) -> rules.Configuration:
    retention = body.get("objectRetentionPolicies", {})
    keep_finished = retention.get("workloads", {}).get("afterFinished")
    keep_events = retention.get("events", {}).get("after")
    return rules.Configuration(
        usage=_usage_policy(body.get("admissionFairSharing", {})),
        fair_strategies=tuple(body.get("fairSharing", {}).get("preemptionStrategies", ())),
        pods_ready=_pods_ready(body["waitForPodsReady"]) if "waitForPodsReady" in body else None,
        keep_finished_seconds=_seconds(keep_finished) if keep_finished else None,
        keep_events_seconds=_seconds(keep_events) if keep_events else None,
    )


def _ageing(spec: Spec) -> rules.Ageing:
    return rules.Ageing(spec["intervalSeconds"], spec["step"], spec["maxPriority"])


def _usage_policy(spec: Spec) -> rules.UsagePolicy:
    return rules.UsagePolicy(
        _seconds(spec.get("usageHalfLifeTime", f"{rules.HALF_LIFE_SECONDS}s")),
        _seconds(spec.get("usageSamplingInterval", f"{rules.SAMPLING_SECONDS}s")),
        {resource: float(weight) for resource, weight in spec.get("resourceWeights", {}).items()},
    )


def _seconds(duration: str) -> float:
    return float(duration.removesuffix("s"))


def _pods_ready(spec: Spec) -> rules.PodsReadyPolicy:
    requeuing = spec["requeuingStrategy"]
    return rules.PodsReadyPolicy(
        timeout_seconds=_seconds(spec["timeout"]),
        blocks_admission=spec["blockAdmission"],
        requeues_at_back=requeuing["timestamp"] == "Eviction",
        backoff_limit=requeuing.get("backoffLimitCount"),
        backoff_base_seconds=requeuing["backoffBaseSeconds"],
        backoff_max_seconds=requeuing["backoffMaxSeconds"],
    )


def _weight(spec: Spec) -> float:
    return float(spec.get("fairSharing", {}).get("weight", 1))


def _quotas(spec: Spec) -> dict[Pair, rules.Quota]:
    def limit(quota: Spec, field: str) -> int | None:
        return to_units(quota["name"], quota[field]) if field in quota else None

    return {
        pair(each["name"], quota["name"]): rules.Quota(
            to_units(quota["name"], quota["nominalQuota"]), limit(quota, "borrowingLimit"), limit(quota, "lendingLimit")
        )
        for group in spec.get("resourceGroups", ())
        for each in group["flavors"]
        for quota in each["resources"]
    }


def _selector(spec: Spec) -> tuple[Requirement, ...]:
    return (
        *(Requirement(key, "In", (value,)) for key, value in spec.get("matchLabels", {}).items()),
        *(
            Requirement(each["key"], each["operator"], tuple(each.get("values", ())))
            for each in spec.get("matchExpressions", ())
        ),
    )


def _preemption(spec: Spec) -> rules.Preemption:
    borrowing = spec.get("borrowWithinCohort", {})
    return rules.Preemption(
        within_queue=spec.get("withinClusterQueue", "Never"),
        reclaim=spec.get("reclaimWithinCohort", "Never"),
        while_borrowing=borrowing.get("policy", "Never") != "Never",
        max_priority_threshold=borrowing.get("maxPriorityThreshold"),
        minimum_runtime_seconds=spec.get("minimumRuntimeSeconds", 0),
    )


def _fungibility(spec: Spec) -> rules.Fungibility:
    return rules.Fungibility(
        stops_when_borrowing=spec.get("whenCanBorrow") != "TryNextFlavor",
        stops_when_preempting=spec.get("whenCanPreempt") == "MayStopSearch",
        prefers_preemption=spec.get("preference") == "PreemptionOverBorrowing",
    )


def _check(entry: Spec, spec: Spec, flavors: list[str]) -> rules.CheckRule:
    named = frozenset(entry.get("onFlavors", ()))
    calls_webhook = spec.get("controllerName") == WEBHOOK_CONTROLLER
    return rules.CheckRule(
        name=entry["name"],
        on_flavors=None if not named or named.issuperset(flavors) else named,
        timeout_seconds=spec.get("timeoutSeconds", WEBHOOK_CHECK_TIMEOUT_SECONDS if calls_webhook else None),
        calls_webhook=calls_webhook,
    )


def _race(policy: Spec) -> rules.RacePolicy:
    return rules.RacePolicy(
        holds_first_admission=policy["migration"]["mode"] == "HoldFirstAdmission",
        keeps_flavor=policy["migration"].get("afterEviction") == "KeepFlavor",
        max_reserved_variants=policy.get("maxReservedVariants"),
    )


def _variants(policy: Spec, flavors: list[str]) -> list[rules.VariantRule]:
    migrates = policy["migration"]["mode"] == "TryPreferredFlavors"
    constraints = policy["migration"].get("constraints", {})
    if explicit := constraints.get("explicitVariants"):
        return [
            rules.VariantRule(
                each["name"],
                tuple(each["allowedResourceFlavors"]),
                migrates,
                each.get("createDelaySeconds", 0),
                each.get("maxDeleteDelaySeconds"),
            )
            for each in explicit
        ]
    last = constraints.get("lastAcceptableFlavorName")
    acceptable = flavors[: flavors.index(last) + 1] if last else flavors
    return [rules.VariantRule(name, (name,), migrates and name in acceptable) for name in flavors]
