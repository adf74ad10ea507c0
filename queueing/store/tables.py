"""The database's tables. The columns of `workloads` and `variants` are the fields of their model classes."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    DateTime,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Sequence,
    Table,
    Text,
    UniqueConstraint,
    Uuid,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, DOUBLE_PRECISION, JSONB

REVISION = "0036"
"""The migration that produces this schema."""

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
    }
)
Name = Text(collation="C")
Time = DateTime(timezone=True)


def required(name: str, *type_and_key: Any, **options: Any) -> Column[Any]:
    return Column(name, *type_and_key, nullable=False, **options)


def of_workload() -> Column[int]:
    return Column("workload_id", BigInteger, ForeignKey("workloads.id", ondelete="CASCADE"), primary_key=True)


def by_time(table: str, *columns: str, minutes_of: tuple[str, ...]) -> Index:
    """Only the views use such a range index. It takes almost no room, and an insert hardly touches it."""
    minutes = (text(f"date_bin('1 minute', {each}, 'epoch')") for each in minutes_of)
    return Index(f"{table}_by_time", *columns, *minutes, postgresql_using="brin")


numbers = Sequence("numbers", metadata=metadata)
"""It orders submissions, grants and retries, since timestamps tie within a transaction."""

catalog = Table("catalog", metadata, required("revision", BigInteger, primary_key=True, autoincrement=False))

objects = Table(
    "objects",
    metadata,
    Column("kind", Name, primary_key=True),
    Column("namespace", Name, primary_key=True),
    Column("name", Name, primary_key=True),
    Column("body", JSON),  # Null once deleted, so that cached catalogs learn of the deletion.
    required("revision", BigInteger),
    Column("has_ended", Boolean),  # True for a MaintenanceWindow once a worker has seen its end pass.
    Index("objects_by_revision", "revision"),
)

node_statuses = Table(
    "node_statuses",
    metadata,
    Column("node", Name, primary_key=True),
    Column("status", JSON),  # Null once the Node is deleted. The row stays, so that the highest version never falls.
    required("version", BigInteger),  # Versions commit in order, so a cached catalog reads only the higher ones.
    Index("node_statuses_by_version", "version"),
)

# A row for each scheduling group.
domains = Table(
    "domains",
    metadata,
    Column("name", Name, primary_key=True),
    required("epoch", BigInteger, server_default=text("0")),
    required("failures", Integer, server_default="0"),
    Column("error", Text),
    Column("retry_at", Time),
)

cluster_queues = Table(
    "cluster_queues",
    metadata,
    Column("name", Name, primary_key=True),
    required("domain", Name, ForeignKey("domains.name")),
    required("usage", JSONB, server_default="{}"),  # Includes releases that still wait in wakeups.
    required("layout", BigInteger),  # The layout of variants that all its unfinished workloads have.
    Column("booking", JSONB),
    required("past_use", JSONB, server_default="{}"),
    required("preemptors", JSONB, server_default="[]"),
    required("budget_claims", JSONB, server_default="[]"),
    Index("cluster_queues_by_domain", "domain"),
)

MAY_HAVE_AFFINITY = "coalesce(outline->>3 = 'true' OR outline->>6 = 'true', true)"
"""A condition on a shape. The numbers are those of `has_affinity` and `has_anti_affinity` in a `ShapeSummary`."""
SHAPE_PLACE = ("coalesce(- (outline->>0)::bigint, -4294967296)", "coalesce((outline->>1)::bigint, 0)", "key")
"""`StoredShape.place`."""
SCARCEST = ("coalesce(outline->12->>0, '')", "coalesce((outline->12->>1)::numeric, 0)")
"""`ShapeSummary.scarcest`."""

# Groups of pending variants that the scheduler treats alike.
shapes = Table(
    "shapes",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    required("cluster_queue", Name),
    required("parked", Boolean),
    Column("outline", JSON),
    Index("shapes_in_order", "cluster_queue", "parked", *map(text, SHAPE_PLACE)),
    Index("shapes_by_need", "cluster_queue", *map(text, SCARCEST), postgresql_where=text("parked")),
    Index("shapes_with_affinity", "cluster_queue", postgresql_where=text(f"parked AND {MAY_HAVE_AFFINITY}")),
)

# Notes for the next pass, which commit with their cause.
wakeups = Table(
    "wakeups",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("cluster_queue", Name),
    Column("origin", BigInteger),  # The oldest wake-up that it continues, if a pass left it behind.
    required("causes", JSON),
    required("shapes", JSON),
    required("released", JSON),
    required("created_at", Time, server_default=text("clock_timestamp()")),
    required("nodes", JSON, server_default="[]"),
    required("released_by", JSON, server_default="{}"),
    required("left_shapes", JSON, server_default="[]"),
    Index("wakeups_by_queue", "cluster_queue"),
)

UNFINISHED_IN_KUBERNETES = "state <> 'Finished' AND terms->>'kubernetes' IS NOT NULL"

workloads = Table(
    "workloads",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    required("uid", Uuid(as_uuid=False)),
    required("namespace", Name),
    required("name", Name),
    required("queue", Name),
    required("cluster_queue", Name),
    required("priority", Integer),
    required("pod_sets", JSON),
    required("terms", JSON),
    required("active", Boolean),
    required("state", Name),
    required("reason", Name),
    Column("message", Text),
    Column("outcome", Name),
    required("attempt", Integer),
    required("evictions", Integer),
    Column("pinned_variant", Name),
    Column("pinned_flavor", Name),
    required("run", JSON),
    required("starting", Boolean),
    required("strikes", Integer),
    Column("strike_epoch", BigInteger),
    required("layout", BigInteger),
    required("created_at", Time),
    Column("admitted_at", Time),
    Column("finished_at", Time),
    Column("due_at", Time),
    required("version", BigInteger),
    required("owner", Name),
    Column("array_id", BigInteger),
    Column("array_index", Integer),
    required("has_dependants", Boolean, server_default=text("false")),
    UniqueConstraint("namespace", "name", name="workloads_one_of_a_name"),
    Index("workloads_by_array", "array_id", "state", postgresql_where=text("array_id IS NOT NULL")),
    CheckConstraint("(state = 'Finished') = (outcome IS NOT NULL)", name="workloads_finish_with_an_outcome"),
    Index("workloads_by_namespace", "namespace", "id"),
    Index("workloads_by_owner", "owner", "id"),
    Index("single_workloads_by_state", "state", "owner", "id", postgresql_where=text("array_id IS NULL")),
    Index("workloads_by_queue", "cluster_queue", "state", "id"),
    by_time("workloads", "created_at", minutes_of=("created_at", "finished_at")),
    Index("workloads_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
    Index("workloads_finished", "finished_at", postgresql_where=text("finished_at IS NOT NULL")),
    Index("workloads_in_kubernetes", "id", postgresql_where=text(UNFINISHED_IN_KUBERNETES)),
    Index("workloads_in_transit", "cluster_queue", postgresql_where=text("starting OR state = 'Evicting'")),
)

UNSAVED_SINCE = "(timestamptz 'epoch' - coalesce(checkpointed_at, reserved_at))"
"""The middle part of `Variant.victim_order`. It is negated, since a comparison of rows has only one direction."""

variants = Table(
    "variants",
    metadata,
    of_workload(),
    Column("name", Name, primary_key=True),
    required("cluster_queue", Name),
    required("priority", Integer),
    required("rank", Integer),
    Column("flavors", JSON),
    Column("flavor", Name),
    required("state", Name),
    required("queue_number", BigInteger),
    Column("shape", BigInteger),
    Column("reservation", BigInteger),
    Column("reserved_at", Time),
    required("assignment", JSON),
    required("usage", JSON),
    required("checks", JSON),
    Column("receipt", JSON),
    required("preempted", Boolean),
    required("rejected", Boolean),
    Column("not_before", Time),
    Column("hold_seconds", BigInteger),
    Column("ends_by", Time),
    Column("checkpointed_at", Time),
    CheckConstraint(
        "(reservation IS NOT NULL) = (state IN ('QuotaReserved', 'Admitted', 'Evicting'))",
        name="variants_hold_quota_by_a_reservation",
    ),
    CheckConstraint("shape IS NULL OR state = 'Pending'", name="variants_wait_only_while_pending"),
    Index(
        "variants_one_admitted_a_workload",
        "workload_id",
        unique=True,
        postgresql_where=text("state IN ('Admitted', 'Evicting')"),
    ),
    Index("variants_ending", "cluster_queue", "ends_by", "reservation", postgresql_where=text("ends_by IS NOT NULL")),
    Index("variants_waiting", "shape", "queue_number", postgresql_where=text("shape IS NOT NULL")),
    Index(
        "variants_holding",
        "cluster_queue",
        "priority",
        text(UNSAVED_SINCE),
        text("(- reservation)"),
        postgresql_where=text("reservation IS NOT NULL"),
    ),
)

# The `nodes` of the holders' assignments, a row each.
placements = Table(
    "placements",
    metadata,
    of_workload(),
    Column("variant", Name, primary_key=True),
    Column("pod_set", Name, primary_key=True),
    Column("node", Name, primary_key=True),
    required("pods", Integer),
    required("usage", JSON),  # By resource, of all those pods.
    required("flavors", ARRAY(Text)),
    required("namespace", Name),
    required("repels", Boolean),  # The pod set has required anti-affinity.
    Index("placements_by_node", "node"),
    Index("placements_by_namespace", "namespace", "repels"),
)

# Written only under the lock of the node's group. A row outlives its Node for as long as pods are on it.
node_usage = Table(
    "node_usage",
    metadata,
    Column("node", Name, primary_key=True),
    required("usage", JSON),  # Includes releases that still wait in vacancies.
)

# Room on nodes that has been released, and that no pass has yet taken out of node_usage.
vacancies = Table(
    "vacancies",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("node", Name),
    required("load", JSON),
    Index("vacancies_by_node", "node"),
)

# A row for each Node that an agent has registered.
agents = Table(
    "agents",
    metadata,
    Column("node", Name, primary_key=True),
    required("id", Name),  # It tells the agent from another one that was given the same name.
    Column("token", Name),  # Null if an admin's token registered it.
    required("seen_at", Time),  # When it was last answered, which is when its pods' leases last began.
    required("silent", Boolean),  # Then its Node is not ready, and it is answered only after it has registered again.
    UniqueConstraint("token", name="agents_one_of_a_token"),
)

# A row for each machine that a provisioner may have made: from before its creation until after its destruction.
# It has no foreign key, because it outlives its workload.
provisioned_machines = Table(
    "provisioned_machines",
    metadata,
    Column("name", Name, primary_key=True),
    required("check_name", Name),
    required("namespace", Name),
    required("workload_id", BigInteger),
    required("reservation", BigInteger),
    required("pod_set", Name),
    required("pod", Integer),
    required("body", JSON),  # What was ordered, which never changes.
    required("provisioner", Name),
    required("creation", Name),
    required("creation_ends_by", Time),
    UniqueConstraint("check_name", "reservation", "pod_set", "pod", name="provisioned_machines_one_of_a_pod"),
)

# When each Kubernetes bridge last called. What it has registered is in `objects`.
bridges = Table("bridges", metadata, Column("name", Name, primary_key=True), required("seen_at", Time))

# The gated workloads that were removed lately, so that no bridge submits them again.
removed_gated_workloads = Table(
    "removed_gated_workloads",
    metadata,
    Column("namespace", Name, primary_key=True),
    Column("name", Name, primary_key=True),
    Column("digest", Name, primary_key=True),
    required("removed_at", Time),
    Index("removed_gated_workloads_by_time", "removed_at"),
)

# What pods have printed, in pieces. A piece that is missing was dropped.
pod_logs = Table(
    "pod_logs",
    metadata,
    of_workload(),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("rank", Integer, primary_key=True, autoincrement=False),
    Column("end_offset", BigInteger, primary_key=True, autoincrement=False),  # In all that the pod has printed.
    required("data", LargeBinary),
    required("namespace", Name),
    required("written_at", Time),
    Index("pod_logs_by_age", "written_at"),
)

# The totals of each pod that an agent has measured. It has no foreign key, which would lock the workload.
pod_measurements = Table(
    "pod_measurements",
    metadata,
    Column("workload_id", BigInteger, primary_key=True, autoincrement=False),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    Column("rank", Integer, primary_key=True, autoincrement=False),
    required("uid", Uuid(as_uuid=False)),
    *(required(each, Name) for each in ("namespace", "name", "owner", "queue", "cluster_queue", "node")),
    required("has_ended", Boolean),
    required("measured_at", Time),
    *(required(each, DOUBLE_PRECISION) for each in ("seconds", "cpu_asked", "cpu_seconds")),
    required("memory_asked", BigInteger),
    *(required(each, DOUBLE_PRECISION) for each in ("memory_seconds", "memory_byte_seconds")),
    Column("memory_peak", BigInteger),
    required("gpus_asked", BigInteger),
    *(required(each, DOUBLE_PRECISION) for each in ("gpu_seconds", "gpu_busy_seconds")),
    Column("gpus", JSONB),
)

# A row for each report whose pods no worker has yet added to the two tables below.
measurement_changes = Table(
    "measurement_changes",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("workload_ids", ARRAY(BigInteger)),
)

MEASURED_HOURS = (
    *(f"{resource}_{each}_hours" for resource in ("cpu", "memory", "gpu") for each in ("asked", "used")),
    "gpu_unknown_hours",
)
"""Each is null until some of it has been measured."""

workload_measurements = Table(
    "workload_measurements",
    metadata,
    Column("workload_id", BigInteger, primary_key=True, autoincrement=False),
    required("uid", Uuid(as_uuid=False)),
    *(required(each, Name) for each in ("namespace", "name", "owner", "queue", "cluster_queue")),
    required("started_at", Time),
    required("measured_at", Time),
    required("memory_asked", BigInteger),
    Column("memory_peak", BigInteger),
    *(Column(each, DOUBLE_PRECISION) for each in MEASURED_HOURS),
    Index("workload_measurements_by_age", "measured_at"),
)

daily_measurements = Table(
    "daily_measurements",
    metadata,
    Column("day", Date, primary_key=True),
    *(Column(each, Name, primary_key=True) for each in ("namespace", "owner", "queue", "cluster_queue")),
    *(Column(each, DOUBLE_PRECISION) for each in MEASURED_HOURS),
)

# One row: the latest periodic anti-affinity repair.
repairs = Table("repairs", metadata, Column("ran_at", Time), Column("report", JSON))

# A row for each SystemWorkload, which outlives it until its instances have stopped.
rollouts = Table(
    "rollouts",
    metadata,
    Column("namespace", Name, primary_key=True),
    Column("name", Name, primary_key=True),
    required("rollout", JSON),
    Column("status", JSON),  # As the API shows it. Null once the SystemWorkload is deleted.
    required("awaited_nodes", ARRAY(Text)),  # Room that is freed on one of them may let it go on.
    Column("due_at", Time),
    Index("rollouts_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
)

# The slots of rollouts, written under their rollout's lock. No foreign keys, because a slot outlives its instances.
posts = Table(
    "posts",
    metadata,
    *(Column(each, Name, primary_key=True) for each in ("namespace", "name", "node", "pod_set")),
    required("version", Integer),
    *(Column(each, BigInteger) for each in ("workload_id", "leaving_id", "place")),
    *(required(each, Boolean) for each in ("canary", "replacing", "proven")),
    required("failures", Integer),
    Column("started_at", Time),
    Column("restart_at", Time),
    Column("ended_id", BigInteger),
    required("on_agent", Boolean, server_default=text("false")),
    Index("posts_by_leaving", "leaving_id", postgresql_where=text("leaving_id IS NOT NULL")),
)

rollout_wakeups = Table(
    "rollout_wakeups",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # From the sequence of `wakeups`.
    required("domain", Name),
    Column("origin", BigInteger),
    required("created_at", Time, server_default=text("clock_timestamp()")),
    Index("rollout_wakeups_by_domain", "domain"),
)

# A row for each Budget. Every pass that changes one updates its row, so of two at once only one can commit.
accounts = Table(
    "accounts",
    metadata,
    Column("budget", Name, primary_key=True),
    required("period_start", Time),
    required("spent", JSON),  # By pair, in accounting units times milliseconds.
    required("held", JSON),  # Includes holdings whose end still waits in settlements.
)

# Budget charges that no pass has yet entered in their account.
settlements = Table(
    "settlements",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("budget", Name),
    required("usage", JSON),
    Column("hold_seconds", BigInteger),
    Column("admitted_at", Time),
    required("ended_at", Time),
    Index("settlements_by_budget", "budget"),
)

submissions = Table(
    "submissions",
    metadata,
    of_workload(),
    required("document", JSON),  # As submitted. Kept apart, so that a change of state does not rewrite it.
    required("labels", JSONB),
    Index(
        "submissions_by_node",
        text("(labels ->> 'queueing/node')"),
        "workload_id",
        postgresql_where=text("(labels ->> 'queueing/node') IS NOT NULL"),
    ),
)

arrays = Table(
    "arrays",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # No workload has the same.
    required("namespace", Name),
    required("name", Name),
    required("owner", Name),
    required("cluster_queue", Name),
    required("size", Integer),
    required("template", JSON),  # The workload of which each element began as a copy.
    required("document", JSON),
    required("labels", JSONB),
    Column("outcome", Name),
    required("deleting", Boolean),
    required("created_at", Time),
    Column("finished_at", Time),
    Column("edits", JSON),  # Those that its follow-ups refer to.
    Column("kept_elements", ARRAY(BigInteger)),  # Those that held quota when maxParallel last changed.
    UniqueConstraint("namespace", "name", name="arrays_one_of_a_name"),
    Index("arrays_by_queue", "cluster_queue"),
    Index("arrays_finished", "finished_at", postgresql_where=text("finished_at IS NOT NULL")),
)

# How each element has ended. A row outlasts its element, so that deletion and retention change no count.
element_outcomes = Table(
    "element_outcomes",
    metadata,
    Column("array_id", BigInteger, primary_key=True, autoincrement=False),
    Column("array_index", Integer, primary_key=True, autoincrement=False),
    required("outcome", Name),
    Index("element_outcomes_unsuccessful", "array_id", "outcome", postgresql_where=text("outcome <> 'Succeeded'")),
)

IS_UNMET = "ended_as IS NULL OR (wanted <> 'Any' AND wanted <> ended_as)"
"""A condition on a dependency."""
DEPENDANT_STEP = "COALESCE(array_id, dependant_id)"
"""The array, or the workload outside any, that a dependency is of."""

# Both ends are ids, of workloads or arrays, so the reuse of a name changes nothing.
dependencies = Table(
    "dependencies",
    metadata,
    Column("dependant_id", BigInteger, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    required("target_id", BigInteger),
    required("target_index", Integer),  # An element is named by its array and its index. For anything else it is -1.
    required("name", Name),
    required("wanted", Name),
    Column("ended_as", Name),
    Column("array_id", BigInteger),  # The dependant's array, if the dependency is elementwise.
    Index("dependencies_by_target", "target_id", text(DEPENDANT_STEP)),
    Index("dependencies_waiting", "target_id", "target_index", postgresql_where=text("ended_as IS NULL")),
    Index("dependencies_unmet", "dependant_id", "ended_as", "number", postgresql_where=text(IS_UNMET)),
)

# What workers have yet to do about arrays and dependencies. Their wake-ups are in `rollout_wakeups`.
follow_ups = Table(
    "follow_ups",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("namespace", Name),
    required("rank", Integer),  # Lower goes first, so that work on a whole array holds up nothing else.
    required("action", Name),
    required("workload_id", BigInteger),
    Column("array_id", BigInteger),
    Column("array_index", Integer),
    Column("outcome", Name),
    Column("actor", Name),
    Column("edit", Integer),  # An index into its array's edits.
    Index("follow_ups_editing", "array_id", postgresql_where=text("action = 'Edit'")),
    Index("follow_ups_in_order", "namespace", "rank", "id"),
    Index("follow_ups_cancelling", "array_id", postgresql_where=text("action IN ('Cancel', 'Delete')")),
)

leases = Table(
    "leases",
    metadata,
    of_workload(),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    required("expires_at", Time),
    required("alive_at", Time),  # When its last heartbeat was sent. An outage moves only expires_at.
    Index("leases_by_expiry", "expires_at"),
)

# The outbox of calls to admission checks' webhooks.
hook_calls = Table(
    "hook_calls",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("reservation", BigInteger),
    required("check_name", Name),
    required("body", JSON),
    required("attempts", Integer, server_default="0"),
    required("due_at", Time, server_default=text("clock_timestamp()")),
    required("in_flight", Boolean, server_default="false"),  # Then due_at is when its sender counts as dead.
    Column("error", Text),
    required("created_at", Time, server_default=text("clock_timestamp()")),
    Index("hook_calls_due", "due_at"),
    Index("hook_calls_by_reservation", "reservation", "check_name"),
)

# Events that have committed, but have no position in the feed yet.
new_events = Table(
    "new_events",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    required("lines", Text),  # One transaction's events, each the columns of `events` with tabs between them.
)

events = Table(
    "events",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    required("namespace", Name),
    required("uid", Uuid(as_uuid=False)),
    required("time", Time),
    required("body", JSON),
    Index("events_by_namespace", "namespace", "position"),
    Index("events_by_workload", "uid"),
    Index("events_by_time", "time"),
)

feed = Table(
    "feed",
    metadata,
    required("head", BigInteger),  # The position of the newest event.
    required("trimmed", BigInteger),  # Events up to this position are no longer kept.
)

# The usage ledger: a row for each reservation that has ended.
past_holdings = Table(
    "past_holdings",
    metadata,
    required("workload_id", BigInteger),
    required("uid", Uuid(as_uuid=False)),
    required("namespace", Name),
    required("name", Name),
    required("queue", Name),
    required("cluster_queue", Name),
    required("priority", Integer),
    required("variant", Name),
    Column("flavor", Name),
    required("reservation", BigInteger),
    Column("attempt", Integer),
    required("usage", JSONB),
    required("submitted_at", Time),
    required("reserved_at", Time),
    Column("admitted_at", Time),
    required("ended_at", Time),
    required("reason", Name),
    Column("preemptor_namespace", Name),
    Column("preemptor_name", Name),
    required("labels", JSONB),
    Column("hold_seconds", BigInteger),
    required("owner", Name),
    Column("checkpointed_at", Time),
    Column("first_queued_at", Time),
    Index("past_holdings_by_end", "ended_at"),
    by_time("past_holdings", "reserved_at", "admitted_at", minutes_of=("admitted_at", "ended_at")),
    Index(
        "past_holdings_finished",
        "cluster_queue",
        "ended_at",
        postgresql_where=text("reason = 'Finished' AND admitted_at IS NOT NULL"),
    ),
)

# The ends of the periods of the ledger that have been summed. Each begins where the one before it ends.
summed_periods = Table(
    "summed_periods",
    metadata,
    Column("until", Time, primary_key=True),
    required("omitted_labels", ARRAY(Text), server_default="{}"),  # They have too many values to be in usage_sums.
)

race_sums = Table(
    "race_sums",
    metadata,
    Column("until", Time, ForeignKey("summed_periods.until", ondelete="CASCADE"), primary_key=True),
    Column("cluster_queue", Name, primary_key=True),
    Column("flavor", Name, primary_key=True),
    *(required(each, BigInteger) for each in ("entered", "won", "lost", "migrations")),
    Column("to_ready", ARRAY(DOUBLE_PRECISION)),  # The seconds of each winner, so that the percentile is exact.
    Column("loser_quota_seconds", JSONB),
)

# The attempts that ended in a period, summed. They held `amount` together on each day between the first and the last.
usage_sums = Table(
    "usage_sums",
    metadata,
    required("until", Time, ForeignKey("summed_periods.until", ondelete="CASCADE")),
    required("resource", Name),
    *(required(each, Time) for each in ("first_day", "last_day")),
    *(required(each, Name) for each in ("namespace", "owner", "queue", "cluster_queue", "flavor")),
    required("labels", JSONB),
    *(required(each, DOUBLE_PRECISION) for each in ("amount", "first_hours", "last_hours")),
    Index("usage_sums_by_period", "until", "resource"),
)

# The largest of those attempts, for each resource, first day and namespace.
top_charges = Table(
    "top_charges",
    metadata,
    required("until", Time, ForeignKey("summed_periods.until", ondelete="CASCADE")),
    required("resource", Name),
    required("first_day", Time),
    *(required(each, Name) for each in ("namespace", "workload")),
    Column("attempt", Integer),
    required("flavor", Name),
    required("hours", DOUBLE_PRECISION),
    Index("top_charges_by_period", "until", "resource"),
)

# The times at which late results have changed the ledger. The sums from then on are outdated.
late_holdings = Table("late_holdings", metadata, required("ended_at", Time))

samples = Table(
    "samples",
    metadata,
    Column("time", Time, primary_key=True),
    Column("cluster_queue", Name, primary_key=True),
    required("pending", Integer),
    required("reserved", Integer),
    required("admitted", Integer),
    required("pairs", ARRAY(Text)),
    required("nominal", ARRAY(DOUBLE_PRECISION)),
    required("used", ARRAY(DOUBLE_PRECISION)),
    required("evicting", Integer, server_default="0"),
)

cohort_samples = Table(
    "cohort_samples",
    metadata,
    Column("time", Time, primary_key=True),
    Column("cohort", Name, primary_key=True),
    required("pairs", ARRAY(Text)),
    required("effective_total", ARRAY(DOUBLE_PRECISION)),
    required("used", ARRAY(DOUBLE_PRECISION)),
)

sampling = Table(
    "sampling",
    metadata,
    required("sampled_at", Time),
    required("thinned_until", Time),
    Column("saw", ARRAY(BigInteger)),  # The revision, the feed's head and the sum of arrays' ids, unless events waited.
)

# A row for each ClusterQueue whose line workers have explained.
explained_queues = Table(
    "explained_queues",
    metadata,
    Column("cluster_queue", Name, primary_key=True),
    Column("version", Text),  # Of its scheduling group, when it was explained.
    required("is_lasting", Boolean),  # Its reasons hold for as long as that version does.
    required("is_complete", Boolean),
    required("checked_at", Time),  # When its reasons were last known to be true.
    required("due_at", Time),  # It is not explained again before this.
    Column("reason", Text),  # With the message, what holds for the shapes that a bound has left out.
    Column("message", Text),
)

# Why a shape waits, or a workload that differs from the rest of its shape.
reasons = Table(
    "reasons",
    metadata,
    Column("subject", BigInteger, primary_key=True, autoincrement=False),
    Column("is_shape", Boolean, primary_key=True),
    Column("cluster_queue", Name, primary_key=True),
    required("precedence", Integer),
    Column("reason", Text),
    Column("message", Text),
    Index("reasons_by_queue", "cluster_queue"),
)

# The counters and histograms of the metrics.
tallies = Table(
    "tallies",
    metadata,
    Column("metric", Name, primary_key=True),
    Column("labels", ARRAY(Text), primary_key=True),
    Column("bound", DOUBLE_PRECISION, primary_key=True),
    required("count", BigInteger),
    required("total", DOUBLE_PRECISION),
)

tallying = Table("tallying", metadata, required("position", BigInteger))  # Events up to this one are in the tallies.

tokens = Table(
    "tokens",
    metadata,
    Column("name", Name, primary_key=True),
    required("digest", LargeBinary),
    required("role", Name),
    Column("namespaces", ARRAY(Text)),  # Null for every namespace.
    required("created_at", Time),
    required("created_by", Name),
    Column("expires_at", Time),
    Column("checks", ARRAY(Text)),  # Null for every admission check.
    Column("flavors", ARRAY(Text)),  # Those that a bridge may serve.
    UniqueConstraint("digest", name="tokens_one_of_a_digest"),
)

workers = Table(
    "workers",
    metadata,
    Column("name", Name, primary_key=True),
    required("queues", ARRAY(Text)),
    required("version", Text),
    required("started_at", Time),
    required("seen_at", Time),
)

# One row: when an API process last could have stored a heartbeat, which is null until the first has started, and the
# latest outage.
contact = Table("contact", metadata, *(Column(each, Time) for each in ("reachable_at", "outage_since", "outage_until")))
