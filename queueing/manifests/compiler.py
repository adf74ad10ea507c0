"""Compiles stored manifests into the rules that decisions read.

The models in `kinds` declare every field and its default. Nothing here validates, so whatever an earlier release stored
loads, even if it would be refused as new input.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec
from msgspec.structs import replace

from queueing.manifests import selectors
from queueing.manifests.availability import Reliability
from queueing.manifests.kinds import (
    admission_checks,
    budgets,
    configuration,
    maintenance_windows,
    nodes,
    queues,
    quotas,
    simple_kinds,
)
from queueing.manifests.kinds.companions import COMPANION_KINDS
from queueing.manifests.kinds.concurrent_admission import ConcurrentAdmissionPolicy
from queueing.manifests.kinds.registry import KINDS
from queueing.manifests.kinds.system_workloads import SystemWorkload, SystemWorkloadSpec, is_for_agents
from queueing.manifests.unvalidated import decoder_for
from queueing.model.amounts import Pair, pair
from queueing.model.config import rules
from queueing.model.config.budgets import Budget, Limit, cost_of_an_hour
from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.config.manifest import Body, Key, Manifest
from queueing.model.matching import Requirement, Taint, Toleration
from queueing.model.quantity import exact, to_units

_json = msgspec.json.decode


def manifest(key: Key, json: str, status: rules.NodeStatus | None = None) -> Manifest:
    if key.kind == rules.Bridge.kind:
        return Manifest(key, json, _json(json, type=rules.Bridge))
    compiled = _COMPILERS[key.kind](decoder_for(KINDS[key.kind].model)(json))
    # The model lacks the agent's fields, so that no manifest can set them.
    if isinstance(compiled, rules.Machine) and '"agent"' in json:
        compiled = replace(compiled, agent=msgspec.convert(_json(json)["spec"].get("agent"), rules.Agent | None))
    return Manifest(key, json, compiled, status)


def from_body(key: Key, body: Body) -> Manifest:
    """Compiles a manifest that is given as JSON values, and sets a Node's status apart."""
    rest = {field: value for field, value in body.items() if field != "status"}
    status = node_status(msgspec.json.encode(body["status"]).decode()) if "status" in body else None
    return manifest(key, msgspec.json.encode(rest).decode(), status)


def node_status(json: str) -> rules.NodeStatus:
    status = decoder_for(nodes.NodeStatus)(json)
    allocatable = {each: to_units(each, amount) for each, amount in (status.allocatable or {}).items()}
    is_ready = all(each.status == "True" for each in status.conditions)
    agent = {} if is_ready else _json(json).get("agent", {})
    since = agent.get("silentSince")
    return rules.NodeStatus(json, allocatable, is_ready, since and datetime.fromisoformat(since), agent.get("problem"))


def _node(node: nodes.Node) -> rules.Machine:
    name, spec = node.metadata.name, node.spec
    labels = {rules.HOSTNAME: name} | (node.metadata.labels or {})
    return rules.Machine(name, labels, _taints(spec.taints), bool(spec.unschedulable), _availability(spec))


def _flavor(flavor: simple_kinds.ResourceFlavor) -> rules.Flavor:
    spec = flavor.spec
    return rules.Flavor(
        name=flavor.metadata.name,
        node_labels=spec.node_labels or {},
        taints=_taints(spec.node_taints),
        tolerations=tuple(
            Toleration(each.key or "", each.operator or "Equal", each.value, each.effect) for each in spec.tolerations
        ),
        topology=spec.topology_name,
        availability=_availability(spec),
    )


def _taints(taints: Iterable[selectors.Taint]) -> tuple[Taint, ...]:
    return tuple([Taint(each.key, each.effect, each.value) for each in taints if each.effect != "PreferNoSchedule"])


def _availability(spec: Reliability) -> Decimal | None:
    if spec.failure_probability:
        return 1 - Decimal(spec.failure_probability)
    return Decimal(spec.availability) if spec.availability else None


def _cohort(cohort: quotas.Cohort) -> rules.Cohort:
    spec = cohort.spec
    return rules.Cohort(
        cohort.metadata.name, spec.parent_name, _quotas(spec), _weight(spec.fair_sharing), _flavors(spec)
    )


def _cluster_queue(queue: queues.ClusterQueue) -> rules.ClusterQueue:
    spec = queue.spec
    flavors, checks, limits = _flavors(spec), spec.admission_checks_strategy, spec.execution_time
    groups = tuple(
        rules.ResourceGroup(tuple(group.covered_resources), tuple([each.name for each in group.flavors]))
        for group in spec.resource_groups
    )
    race = _race(spec.concurrent_admission_policy) if spec.concurrent_admission_policy else None
    variants = list(_variants(race, flavors)) if race else [rules.PLAIN_VARIANT]
    ageing, scope = spec.priority_ageing, spec.admission_scope
    return rules.ClusterQueue(
        name=queue.metadata.name,
        cohort=spec.cohort_name,
        groups=groups,
        group_of={resource: index for index, group in enumerate(groups) for resource in group.resources},
        flavors=flavors,
        quotas=_quotas(spec),
        weight=_weight(spec.fair_sharing),
        strict_fifo=spec.queueing_strategy == "StrictFIFO",
        backfills=spec.queueing_strategy == "Backfill",
        ageing=rules.Ageing(ageing.interval_seconds, ageing.step, ageing.max_priority) if ageing else None,
        by_usage=scope is not None and scope.admission_mode == "UsageBasedAdmissionFairSharing",
        namespace_selector=_selector(spec.namespace_selector),
        stop_policy=spec.stop_policy or "None",
        preemption=_preemption(spec.preemption),
        fungibility=_fungibility(spec.flavor_fungibility),
        checks=tuple(_check_rule(each, flavors) for each in checks.admission_checks) if checks else (),
        race=race,
        variants={each.name: each for each in variants},
        migration_targets=frozenset(each.name for each in variants if each.is_migration_target),
        migration_seconds={each.name: it for each in variants if (it := each.max_delete_delay_seconds) is not None},
        default_execution_seconds=limits.default_seconds if limits else None,
        maximum_execution_seconds=limits.maximum_seconds if limits else None,
        max_submitter_priority=spec.max_submitter_priority,
        max_submitter_grace_period_seconds=spec.max_submitter_grace_period_seconds,
        max_pending_workloads=spec.max_pending_workloads,
    )


def _local_queue(queue: queues.LocalQueue) -> rules.LocalQueue:
    spec = queue.spec
    weight = _weight(spec.fair_sharing)
    return rules.LocalQueue(spec.cluster_queue, weight, spec.stop_policy or "None", spec.max_pending_workloads)


def _flavors(spec: quotas.QuotaSpec) -> tuple[str, ...]:
    return tuple([each.name for group in spec.resource_groups for each in group.flavors])


def _weight(sharing: quotas.FairSharing | None) -> float:
    return float(sharing.weight if sharing else rules.DEFAULT_WEIGHT)


def _quotas(spec: quotas.QuotaSpec) -> dict[Pair, rules.Quota]:
    return {
        pair(flavor.name, each.name): rules.Quota(
            to_units(each.name, each.nominal_quota),
            to_units(each.name, each.borrowing_limit) if each.borrowing_limit else None,
            to_units(each.name, each.lending_limit) if each.lending_limit else None,
        )
        for group in spec.resource_groups
        for flavor in group.flavors
        for each in flavor.resources
    }


def _selector(selector: selectors.LabelSelector) -> tuple[Requirement, ...]:
    return (
        *[Requirement(key, "In", (value,)) for key, value in (selector.match_labels or {}).items()],
        *[Requirement(each.key, each.operator, tuple(each.values)) for each in selector.match_expressions],
    )


def _preemption(spec: queues.Preemption) -> rules.Preemption:
    return rules.Preemption(
        within_queue=spec.within_cluster_queue,
        reclaim=spec.reclaim_within_cohort,
        while_borrowing=spec.borrow_within_cohort.policy != "Never",
        max_priority_threshold=spec.borrow_within_cohort.max_priority_threshold,
        minimum_runtime_seconds=spec.minimum_runtime_seconds or 0,
    )


def _fungibility(spec: queues.FlavorFungibility) -> rules.Fungibility:
    return rules.Fungibility(
        stops_when_borrowing=spec.when_can_borrow == "MayStopSearch",
        stops_when_preempting=spec.when_can_preempt == "MayStopSearch",
        prefers_preemption=spec.preference == "PreemptionOverBorrowing",
    )


def _check_rule(rule: queues.CheckRule, flavors: tuple[str, ...]) -> rules.CheckRule:
    named = frozenset(rule.on_flavors)
    return rules.CheckRule(rule.name, None if not named or named.issuperset(flavors) else named)


def _race(policy: ConcurrentAdmissionPolicy) -> rules.RacePolicy:
    holds, constraints = policy.migration.mode == "HoldFirstAdmission", policy.migration.constraints
    return rules.RacePolicy(
        holds_first_admission=holds,
        keeps_flavor=policy.migration.after_eviction == "KeepFlavor",
        max_reserved_variants=policy.max_reserved_variants,
        last_acceptable_flavor=constraints.last_acceptable_flavor_name if constraints else None,
        explicit_variants=tuple(
            rules.VariantRule(
                each.name,
                tuple(each.allowed_resource_flavors),
                not holds,
                each.create_delay_seconds or 0,
                each.max_delete_delay_seconds,
            )
            for each in (constraints.explicit_variants if constraints else None) or ()
        ),
    )


def _variants(race: rules.RacePolicy, flavors: tuple[str, ...]) -> Iterable[rules.VariantRule]:
    last = race.last_acceptable_flavor
    targets = () if race.holds_first_admission else flavors[: flavors.index(last) + 1] if last else flavors
    return race.explicit_variants or [rules.VariantRule(name, (name,), name in targets) for name in flavors]


def _admission_check(check: admission_checks.AdmissionCheck) -> rules.AdmissionCheck:
    spec, hook = check.spec, check.spec.webhook
    if spec.controller_name == rules.PROVISIONER:
        return rules.AdmissionCheck(rules.PROVISIONER, spec.timeout_seconds or rules.PROVISIONER_CHECK_TIMEOUT_SECONDS)
    if hook is None:
        return rules.AdmissionCheck(spec.controller_name, spec.timeout_seconds)
    secrets = [hook.secret] if isinstance(hook.secret, str) else hook.secret or []
    timeout = spec.timeout_seconds or rules.WEBHOOK_CHECK_TIMEOUT_SECONDS
    return rules.AdmissionCheck(spec.controller_name, timeout, rules.Webhook(hook.url, secrets, hook.timeout_seconds))


def _budget(budget: budgets.Budget) -> Budget:
    spec = budget.spec
    limits = tuple(
        Limit(each.resource, each.flavor, int(exact(each.hours) * cost_of_an_hour(each.resource)))
        for each in spec.limits
    )
    return Budget(budget.metadata.name, spec.cluster_queue, spec.namespace, spec.period, limits)


def _maintenance_window(window: maintenance_windows.MaintenanceWindow) -> MaintenanceWindow:
    spec = window.spec
    return MaintenanceWindow(
        name=window.metadata.name,
        start=datetime.fromisoformat(spec.start),
        end=datetime.fromisoformat(spec.end),
        selector=maintenance_windows.requirements_of(spec.node_selector) if spec.node_selector else None,
        flavors=frozenset(spec.flavors),
        lead_seconds=spec.lead_time_seconds,
    )


def system_workload(spec: SystemWorkloadSpec) -> rules.SystemWorkload:
    resources = [name for each in spec.pod_sets for name, amount in (each.requests or {}).items() if amount != "0"]
    requested, for_agents = tuple(dict.fromkeys(resources)), all(map(is_for_agents, spec.pod_sets))
    return rules.SystemWorkload(spec.queue, spec.priority, spec.priority_class, requested, for_agents)


def _configuration(spec: configuration.Configuration) -> rules.Configuration:
    retention = spec.object_retention_policies
    finished = retention.workloads.after_finished if retention and retention.workloads else None
    events = retention.events.after if retention and retention.events else None
    logs, usual = retention.logs if retention else None, rules.Configuration()
    return rules.Configuration(
        usage=_usage(spec.admission_fair_sharing) if spec.admission_fair_sharing else rules.UsagePolicy(),
        fair_strategies=tuple(spec.fair_sharing.preemption_strategies) if spec.fair_sharing else (),
        pods_ready=_pods_ready(spec.wait_for_pods_ready) if spec.wait_for_pods_ready else None,
        keep_finished_seconds=_seconds(finished) if finished else None,
        keep_events_seconds=_seconds(events) if events else None,
        keep_logs_seconds=_seconds(logs.after) if logs and logs.after else usual.keep_logs_seconds,
        max_log_bytes=to_units("memory", size) if logs and (size := logs.max_per_namespace) else usual.max_log_bytes,
        repair=_repair(spec.anti_affinity_repair) if spec.anti_affinity_repair else rules.RepairPolicy(),
    )


def _usage(spec: configuration.AdmissionFairSharing) -> rules.UsagePolicy:
    weights = {resource: float(weight) for resource, weight in (spec.resource_weights or {}).items()}
    return rules.UsagePolicy(_seconds(spec.usage_half_life_time), _seconds(spec.usage_sampling_interval), weights)


def _pods_ready(spec: configuration.WaitForPodsReady) -> rules.PodsReadyPolicy:
    requeuing = spec.requeuing_strategy
    return rules.PodsReadyPolicy(
        timeout_seconds=_seconds(spec.timeout),
        blocks_admission=spec.block_admission,
        requeues_at_back=requeuing.timestamp == "Eviction",
        backoff_limit=requeuing.backoff_limit_count,
        backoff_base_seconds=requeuing.backoff_base_seconds,
        backoff_max_seconds=requeuing.backoff_max_seconds,
    )


def _repair(spec: configuration.AntiAffinityRepair) -> rules.RepairPolicy:
    return rules.RepairPolicy(
        interval_seconds=int(_seconds(spec.interval)),
        dry_run=spec.dry_run,
        per_node=spec.max_evictions_per_node,
        per_namespace=spec.max_evictions_per_namespace,
        per_run=spec.max_evictions_per_run,
        node_fit=spec.node_fit,
    )


def _seconds(duration: str) -> float:
    return float(duration.removesuffix("s"))


def _topology(topology: nodes.Topology) -> rules.Topology:
    return rules.Topology(tuple(each.node_label for each in topology.spec.levels))


def _priority_class(priority_class: simple_kinds.WorkloadPriorityClass) -> rules.PriorityClass:
    return rules.PriorityClass(priority_class.value)


def _namespace(namespace: simple_kinds.Namespace) -> rules.Namespace:
    return rules.Namespace(namespace.metadata.labels or {})


def _system_workload(workload: SystemWorkload) -> rules.SystemWorkload:
    return system_workload(workload.spec)


_COMPILERS: dict[str, Callable[[Any], rules.Rules]] = {
    "AdmissionCheck": _admission_check,
    "Budget": _budget,
    "ClusterQueue": _cluster_queue,
    "Cohort": _cohort,
    "Configuration": _configuration,
    "LocalQueue": _local_queue,
    "MaintenanceWindow": _maintenance_window,
    "Namespace": _namespace,
    "Node": _node,
    "ResourceFlavor": _flavor,
    "SystemWorkload": _system_workload,
    "Topology": _topology,
    **dict.fromkeys(COMPANION_KINDS, lambda _: rules.Companion()),
    "WorkloadPriorityClass": _priority_class,
}
