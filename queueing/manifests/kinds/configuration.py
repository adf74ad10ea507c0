"""The Configuration manifest, which holds the settings of the whole service."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from queueing.manifests.fields import MAX_RESOURCES, Count, Duration, Quantity, Seconds, checked_quantity, mapping
from queueing.manifests.kinds.quotas import decimal_weight
from queueing.manifests.metadata import Envelope
from queueing.manifests.problems import Problem, within
from queueing.manifests.strict import Note, Part
from queueing.model.config.rules import HALF_LIFE_SECONDS, SAMPLING_SECONDS
from queueing.model.quantity import to_units

Strategy = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
_BOTH: list[Strategy] = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
_ABOUT_KUBERNETES = {
    "clientConnection",
    "controller",
    "health",
    "integrations",
    "internalCertManagement",
    "leaderElection",
    "managedJobsNamespaceSelector",
    "metadata",
    "metrics",
    "namespace",
    "pprofBindAddress",
    "queueVisibility",
    "tls",
    "visibilityServer",
    "webhook",
}


class FairSharing(Part):
    preemption_strategies: list[Strategy] = Field(default_factory=list, max_length=2)

    @model_validator(mode="after")
    def _a_supported_order(self) -> Self:
        self.preemption_strategies = self.preemption_strategies or list(_BOTH)
        if len(self.preemption_strategies) == 2 and self.preemption_strategies != _BOTH:
            raise Problem(f"must be one strategy, or {' then '.join(_BOTH)}", "preemptionStrategies")
        return self


def _weights(value: object) -> dict[str, str]:
    return mapping(value, lambda weight: decimal_weight(checked_quantity(weight)), MAX_RESOURCES)


class AdmissionFairSharing(Part):
    usage_half_life_time: Duration = f"{HALF_LIFE_SECONDS}s"
    usage_sampling_interval: Duration = f"{SAMPLING_SECONDS}s"
    resource_weights: Annotated[dict[str, str], PlainValidator(_weights)] | None = None

    @model_validator(mode="after")
    def _samples(self) -> Self:
        if self.usage_sampling_interval == "0s":
            raise Problem("must be above 0; write a duration such as 5m", "usageSamplingInterval")
        return self


class RequeuingStrategy(Part):
    timestamp: Literal["Eviction", "Creation"] = "Eviction"
    backoff_limit_count: Count | None = None
    backoff_base_seconds: Seconds = 60
    backoff_max_seconds: Seconds = 3600


class WaitForPodsReady(Part):
    passed_over: ClassVar = {
        "recoveryTimeout": "a workload that was ready once is not evicted for losing a pod; give it leaseSeconds",
        "unscheduledTimeout": "a workload that does not become ready is evicted only after the full timeout",
    }

    timeout: Duration = "1800s"
    block_admission: bool = False
    requeuing_strategy: RequeuingStrategy = Field(default_factory=RequeuingStrategy)

    @model_validator(mode="after")
    def _leaves_time_to_start(self) -> Self:
        if self.timeout == "0s":
            raise Problem("would evict every workload at once; write a duration above 0, such as 5m", "timeout")
        return self


class WorkloadRetention(Part):
    passed_over: ClassVar = {
        "afterDeactivatedByKueue": "a deactivated workload is kept until it is finished or deleted"
    }

    after_finished: Duration | None = None


class EventRetention(Part):
    after: Duration | None = None


class LogRetention(Part):
    after: Duration | None = None
    max_per_namespace: Quantity | None = None

    @model_validator(mode="after")
    def _is_a_size(self) -> Self:
        with within("maxPerNamespace"):
            if self.max_per_namespace and to_units("memory", self.max_per_namespace) < 2**20:
                raise Problem("must be 1Mi at least; write a size such as 2Gi")
        return self


class Retention(Part):
    workloads: WorkloadRetention | None = None
    events: EventRetention | None = None
    logs: LogRetention | None = None


class AntiAffinityRepair(Part):
    interval: Duration = "300s"
    dry_run: bool = False
    max_evictions_per_node: Count | None = None
    max_evictions_per_namespace: Count | None = None
    max_evictions_per_run: Count | None = None
    node_fit: bool = False

    @model_validator(mode="after")
    def _pauses(self) -> Self:
        if self.interval == "0s":
            raise Problem("must be above 0; write a duration such as 5m", "interval")
        return self


class ResourceHandling(Part):
    passed_over: ClassVar = {
        "deviceClassMappings": "devices claimed through resourceClaims are charged to no quota",
        "excludeResourcePrefixes": "every requested resource needs quota, or its workload waits",
        "quotaCheckStrategy": "every requested resource needs quota, or its workload waits",
        "transformations": "requests are charged as they are written, not converted into other resources",
    }


class Configuration(Envelope):
    dropped = Envelope.dropped | _ABOUT_KUBERNETES
    passed_over: ClassVar = {
        "featureGates": "decisions follow Kueue's default gates, with concurrent admission on",
        "multiKueue": "only `queueing bridge` sends Jobs to other clusters",
    }

    fair_sharing: FairSharing | None = None
    admission_fair_sharing: AdmissionFairSharing | None = None
    wait_for_pods_ready: WaitForPodsReady | None = None
    object_retention_policies: Retention | None = None
    anti_affinity_repair: AntiAffinityRepair | None = None
    resources: ResourceHandling | None = Field(None, exclude=True)
    manage_jobs_without_queue_name: bool = Field(False, exclude=True)

    def notes(self) -> Iterator[Note]:
        if self.manage_jobs_without_queue_name:
            effect = "a Job that names no queue goes to the LocalQueue named default"
            yield ("manageJobsWithoutQueueName",), f"is passed over: {effect}"
