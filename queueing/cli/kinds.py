"""The kinds of object that commands can name (workloads, queues, nodes, ...), and the columns of their tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from queueing.cli.output import cells, maintenance, pipelines
from queueing.cli.output.cells import Item, at

Columns = Mapping[str, Callable[[Item], object]]


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    plural: str
    short_names: tuple[str, ...] = ()
    namespaced: bool = False
    columns: Columns = field(default_factory=dict)
    wide_columns: Columns = field(default_factory=dict)

    @property
    def singular(self) -> str:
        return self.name.lower()


_COUNTS: Columns = {"PENDING": at("status", "pendingWorkloads"), "ADMITTED": at("status", "admittedWorkloads")}
_RESERVING: Columns = {"RESERVING": at("status", "reservingWorkloads")}

WORKLOADS = Kind(
    "Workload",
    "workloads",
    ("wl",),
    namespaced=True,
    columns={
        "QUEUE": at("queue"),
        "PRIORITY": at("priority"),
        "STATE": cells.state,
        "FLAVORS": cells.held_flavors,
        "PINNED": at("pinnedVariant"),
        "AGE": lambda workload: cells.age(workload["createdAt"]),
    },
    wide_columns={
        "OWNER": at("owner"),
        "CLUSTERQUEUE": at("clusterQueue"),
        "REASON": at("reason"),
        "EVICTIONS": at("evictions"),
        "RUNTIME": cells.run_time,
        "NODES": cells.held_nodes,
        "FAILING": cells.failing_nodes,
        "REQUESTS": cells.requests,
        "EXIT": at("exitCode"),
        "COMMAND": cells.commands,
    },
)
ARRAYS = Kind(
    "Array",
    "arrays",
    namespaced=True,
    columns={
        "QUEUE": at("queue"),
        "INDEXES": pipelines.indexes,
        "STATE": pipelines.array_state,
        **{name.upper(): at("counts", name) for name in pipelines.COUNTS},
        "AGE": lambda array: cells.age(array["createdAt"]),
    },
    wide_columns={
        "OWNER": at("owner"),
        "CLUSTERQUEUE": at("clusterQueue"),
        "PRIORITY": at("priority"),
        "REQUESTS": cells.requests,
        "COMMAND": cells.commands,
    },
)
LOCAL_QUEUES = Kind(
    "LocalQueue",
    "localqueues",
    ("lq", "queue", "queues"),
    namespaced=True,
    columns={"CLUSTERQUEUE": at("spec", "clusterQueue"), "STATUS": cells.queue_status, **_COUNTS},
    wide_columns={**_RESERVING, "USAGE": cells.weighted_usage},
)
CLUSTER_QUEUES = Kind(
    "ClusterQueue",
    "clusterqueues",
    ("cq",),
    columns={
        "COHORT": at("spec", "cohortName"),
        "STATUS": cells.queue_status,
        **_COUNTS,
        "FLAVORS": cells.quota_flavors,
    },
    wide_columns={
        **_RESERVING,
        "STRATEGY": at("spec", "queueingStrategy"),
        "MIGRATION": at("spec", "concurrentAdmissionPolicy", "migration", "mode"),
        "CHECKS": cells.queue_checks,
        "RESERVATION": cells.reserved_for,
    },
)
COHORTS = Kind(
    "Cohort",
    "cohorts",
    columns={"PARENT": at("spec", "parentName"), "FLAVORS": cells.quota_flavors},
    wide_columns={"WEIGHT": at("spec", "fairSharing", "weight")},
)
CONFIGURATIONS = Kind(
    "Configuration",
    "configurations",
    ("config",),
    columns={
        "FAIRSHARING": lambda configuration: "on" if "fairSharing" in configuration else "off",
        "WAITFORPODSREADY": at("waitForPodsReady", "timeout"),
        "RETENTION": at("objectRetentionPolicies", "workloads", "afterFinished"),
    },
)
NODES = Kind(
    "Node",
    "nodes",
    ("no",),
    columns={
        "STATUS": cells.node_status,
        "AVAILABILITY": cells.availability,
        "PODS": cells.node_pods,
        "CPU": cells.use_of("cpu"),
        "MEMORY": cells.use_of("memory"),
        "OTHER": cells.other_use,
        "FLAVORS": lambda node: ",".join(node["status"]["flavors"]),
    },
    wide_columns={
        "TAINTS": lambda node: cells.taints(at("spec", "taints")(node)),
        "AGENT": at("status", "agent", "version"),
        "NAMESPACES": cells.agent_namespaces,
        "LIMITS": cells.agent_limits,
        "SILENT": lambda node: (since := at("status", "agent", "silentSince")(node)) and cells.age(since),
    },
)
SYSTEM_WORKLOADS = Kind(
    "SystemWorkload",
    "systemworkloads",
    ("sw",),
    namespaced=True,
    columns={
        "QUEUE": at("spec", "queue"),
        "VERSION": at("status", "version"),
        "STATE": lambda manifest: cells.rollout_state(manifest["status"]),
        "DESIRED": at("status", "desiredTotal"),
        "UPDATED": at("status", "updated"),
        "HEALTHY": at("status", "healthy"),
        "OUTDATED": at("status", "outdated"),
        "CANARIES": lambda manifest: cells.canaries(manifest["status"]),
    },
    wide_columns={
        "STABLE": at("status", "stableVersion"),
        "FULL": at("status", "full"),
        "IMAGES": cells.of_pod_sets("image"),
    },
)
BUDGETS = Kind(
    "Budget",
    "budgets",
    columns={
        "SCOPE": cells.budget_scope,
        "PERIOD": at("spec", "period"),
        "RESETS": cells.period_end,
        "HOURS-LEFT": cells.hours_left,
    },
)
MAINTENANCE_WINDOWS = Kind(
    "MaintenanceWindow",
    "maintenancewindows",
    ("mw", "window", "windows"),
    columns={
        "PHASE": at("status", "phase"),
        "START": lambda window: cells.moment(window["spec"]["start"]),
        "END": lambda window: cells.moment(window["spec"]["end"]),
        "CLOSES": maintenance.closes,
        "WORKLOADS": at("status", "workloads"),
        "TO-EVICT": at("status", "toEvict"),
    },
    wide_columns={
        "NODES": at("status", "nodes"),
        "FLAVORS": lambda window: ",".join(window["status"]["flavors"]),
        "LEAD-SECONDS": at("spec", "leadTimeSeconds"),
    },
)
KINDS = (
    WORKLOADS,
    SYSTEM_WORKLOADS,
    BUDGETS,
    MAINTENANCE_WINDOWS,
    LOCAL_QUEUES,
    CLUSTER_QUEUES,
    COHORTS,
    Kind(
        "ResourceFlavor",
        "resourceflavors",
        ("rf", "flavor", "flavors"),
        columns={
            "NODELABELS": lambda flavor: cells.assignments(at("spec", "nodeLabels")(flavor)),
            "TAINTS": lambda flavor: cells.taints(at("spec", "nodeTaints")(flavor)),
        },
        wide_columns={"TOPOLOGY": at("spec", "topologyName"), "AVAILABILITY": cells.availability},
    ),
    Kind("Topology", "topologies", columns={"LEVELS": cells.levels}),
    NODES,
    Kind(
        "AdmissionCheck",
        "admissionchecks",
        ("ac",),
        columns={"CONTROLLER": at("spec", "controllerName"), "TIMEOUT": cells.check_timeout},
        wide_columns={"URL": at("spec", "webhook", "url")},
    ),
    Kind("WorkloadPriorityClass", "workloadpriorityclasses", ("wpc",), columns={"VALUE": at("value")}),
    Kind("PriorityClass", "priorityclasses", ("pc",), columns={"VALUE": at("value")}),
    Kind("LimitRange", "limitranges", ("limits",), namespaced=True),
    Kind("ClusterTrainingRuntime", "clustertrainingruntimes"),
    Kind("TrainingRuntime", "trainingruntimes", namespaced=True),
    Kind("Namespace", "namespaces", ("ns",)),
    CONFIGURATIONS,
)
"""Each kind comes before the kinds that it refers to, so objects can be deleted in this order."""
NAMED_KINDS = (WORKLOADS, ARRAYS, *KINDS[1:])
"""Those that a command can name. `all` leaves out arrays, since it has their elements."""


def find_kind(text: str) -> Kind | None:
    word = text.lower().removesuffix(".kueue.x-k8s.io")
    return next((kind for kind in NAMED_KINDS if word in (kind.singular, kind.plural, *kind.short_names)), None)
