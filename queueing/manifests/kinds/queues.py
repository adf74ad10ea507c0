"""The ClusterQueue and LocalQueue manifests."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from queueing.manifests.fields import Count, Int32, Name, OptionalName, PositiveCount, PositiveSeconds, Seconds
from queueing.manifests.kinds.concurrent_admission import MAX_VARIANTS, ConcurrentAdmissionPolicy
from queueing.manifests.kinds.quotas import FairSharing, QuotaSpec
from queueing.manifests.metadata import Named
from queueing.manifests.problems import Problem, require_unique, within
from queueing.manifests.selectors import LabelSelector
from queueing.manifests.strict import Note, Part
from queueing.model.config.rules import StopPolicy
from queueing.model.quantity import exact

Search = Literal["MayStopSearch", "TryNextFlavor"]


class BorrowWithinCohort(Part):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Int32 | None = None


class Preemption(Part):
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort = Field(default_factory=BorrowWithinCohort)
    minimum_runtime_seconds: Seconds | None = None

    @model_validator(mode="after")
    def _borrowing_needs_reclaim(self) -> Self:
        if self.borrow_within_cohort.policy != "Never" and self.reclaim_within_cohort == "Never":
            message = "needs reclaimWithinCohort; set that to LowerPriority or Any, or this to Never"
            raise Problem(message, "borrowWithinCohort", "policy")
        return self


class FlavorFungibility(Part):
    when_can_borrow: Search = "MayStopSearch"
    when_can_preempt: Search = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None

    @model_validator(mode="after")
    def _preference_needs_a_full_search(self) -> Self:
        if self.preference and "MayStopSearch" in (self.when_can_borrow, self.when_can_preempt):
            message = "needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor; set them, or remove it"
            raise Problem(message, "preference")
        return self


class CheckRule(Part):
    name: Name
    on_flavors: list[Name] = Field(default_factory=list, max_length=256)


class ChecksStrategy(Part):
    admission_checks: list[CheckRule] = Field(default_factory=list, max_length=64)

    @model_validator(mode="after")
    def _each_check_once(self) -> Self:
        require_unique((rule.name, ("admissionChecks", at, "name")) for at, rule in enumerate(self.admission_checks))
        return self


class ExecutionTime(Part):
    default_seconds: PositiveSeconds | None = None
    maximum_seconds: PositiveSeconds | None = None

    @model_validator(mode="after")
    def _default_within_maximum(self) -> Self:
        if self.default_seconds and self.maximum_seconds and self.default_seconds > self.maximum_seconds:
            raise Problem(f"exceeds maximumSeconds; write at most {self.maximum_seconds}", "defaultSeconds")
        return self


class PriorityAgeing(Part):
    interval_seconds: PositiveSeconds
    step: PositiveCount = 1
    max_priority: Int32


class AdmissionScope(Part):
    admission_mode: Literal["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"]


class ClusterQueueSpec(QuotaSpec):
    cohort_name: OptionalName = None
    namespace_selector: LabelSelector = Field(default_factory=LabelSelector)
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO", "Backfill"] = "BestEffortFIFO"
    priority_ageing: PriorityAgeing | None = None
    admission_scope: AdmissionScope | None = None
    stop_policy: StopPolicy | None = None
    preemption: Preemption = Field(default_factory=Preemption)
    flavor_fungibility: FlavorFungibility = Field(default_factory=FlavorFungibility)
    admission_checks_strategy: ChecksStrategy | None = None
    concurrent_admission_policy: ConcurrentAdmissionPolicy | None = None
    execution_time: ExecutionTime | None = None
    max_submitter_priority: Int32 | None = None
    max_submitter_grace_period_seconds: Seconds | None = None
    max_pending_workloads: Count | None = None

    @model_validator(mode="after")
    def _without_empty_parts(self) -> Self:
        if self.admission_checks_strategy and not self.admission_checks_strategy.admission_checks:
            self.admission_checks_strategy = None
        if self.execution_time and not (self.execution_time.default_seconds or self.execution_time.maximum_seconds):
            self.execution_time = None
        return self

    @model_validator(mode="after")
    def _quotas_are_within_bounds(self) -> Self:
        resources = sum(len(group.covered_resources) for group in self.resource_groups)
        for count, things in ((len(self.flavor_names()), "flavors"), (resources, "resources")):
            if count > 256:
                raise Problem(f"list {count} {things}; give at most 256 in all", "resourceGroups")
        for index, group in enumerate(self.resource_groups):
            if (pairs := len(group.flavors) * len(group.covered_resources)) > 512:
                raise Problem(f"has {pairs} pairs of flavor and resource; give at most 512", "resourceGroups", index)
        if not self.cohort_name:
            self.refuse_limits("spec.cohortName")
        for path, quota in self.quotas():
            if quota.lending_limit and exact(quota.lending_limit) > exact(quota.nominal_quota):
                raise Problem(f"exceeds nominalQuota; write at most {quota.nominal_quota}", *path, "lendingLimit")
        return self

    @model_validator(mode="after")
    def _queue_suits_concurrent_admission(self) -> Self:
        if not (policy := self.concurrent_admission_policy):
            return self
        if self.queueing_strategy != "BestEffortFIFO":
            raise Problem("must be BestEffortFIFO with a concurrentAdmissionPolicy; change it", "queueingStrategy")
        if not policy.migration.variants() and (
            len(self.resource_groups) != 1 or len(self.flavor_names()) > MAX_VARIANTS
        ):
            raise Problem(
                f"must be exactly one group of at most {MAX_VARIANTS} flavors with a concurrentAdmissionPolicy; "
                "change them, or name the variants in migration.constraints.explicitVariants",
                "resourceGroups",
            )
        with within("concurrentAdmissionPolicy", "migration"):
            policy.migration.check_flavors(self.flavor_names())
        return self

    def notes(self) -> Iterator[Note]:
        if "namespace_selector" not in self.model_fields_set:
            message = "is absent, so the queue serves every namespace (in Kueue, none); write {} to say so"
            yield ("namespaceSelector",), message
        listed = set(self.flavor_names())
        rules = self.admission_checks_strategy.admission_checks if self.admission_checks_strategy else []
        for index, rule in enumerate(rules):
            if unlisted := [flavor for flavor in rule.on_flavors if flavor not in listed]:
                path = ("admissionChecksStrategy", "admissionChecks", index, "onFlavors")
                yield path, f"names {', '.join(unlisted)}, which this queue does not list, so no check runs there"


class ClusterQueue(Named):
    spec: ClusterQueueSpec = Field(default_factory=ClusterQueueSpec)


class LocalQueueSpec(Part):
    cluster_queue: Name
    fair_sharing: FairSharing | None = None
    stop_policy: StopPolicy | None = None
    max_pending_workloads: Count | None = None


class LocalQueue(Named):
    spec: LocalQueueSpec
