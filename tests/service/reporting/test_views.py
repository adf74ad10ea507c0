"""Each view's numbers. `history.play` has the story behind them."""

from functools import partial

from pytest import approx

from queueing.model.lifecycle import commands
from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import Outcome
from queueing.service.operations import upkeep
from tests.service.reporting.history import GPU, apply, at
from tests.support import quota_builders as build
from tests.support.service import finish

GIB = 2**30
ZERO = approx(0, abs=1e-3)


def test_workloads(known):
    columns = "name, state, pinned_flavor, created_at, first_admitted_at, admitted_at, finished_at, attempts, evictions"
    assert known(f"SELECT {columns}, wait_seconds FROM workloads WHERE attempts > 0 ORDER BY created_at") == [
        ("low", "Admitted", None, 0, 10, 160, None, 2, 1, 10),
        ("high", "Finished", None, 100, 100, 100, 160, 1, 0, 0),
        ("borrower", "Admitted", None, 170, 190, 190, None, 1, 0, 20),
        ("winner", "Admitted", "slow", 200, 230, 230, None, 1, 0, 30),
        ("first", "Finished", None, 300, 300, 300, 360, 1, 0, 0),
        ("mover", "Admitted", None, 310, 310, 360, None, 2, 1, 0),
        ("leaver", "Evicting", None, 400, 400, 400, None, 1, 1, 0),
    ]
    assert known("SELECT name, state, NOW - wait_seconds FROM workloads WHERE attempts = 0 ORDER BY name") == [
        ("off", "Inactive", approx(190)),
        ("racer", "QuotaReserved", approx(240)),
        ("waiter", "Pending", approx(190)),
    ]
    columns = "namespace, queue, cluster_queue, priority, outcome, labels"
    assert known(f"SELECT {columns} FROM workloads WHERE name IN ('high', 'low') ORDER BY name") == [
        ("default", "a", "a", 5, "Succeeded", {}),
        ("default", "a", "a", 0, None, {"team": "vision"}),
    ]


def test_quota_usage(known):
    assert known("SELECT * FROM quota_usage ORDER BY cluster_queue, flavor, resource") == [
        ("a", "left", "std", "cpu", 4, 5, 0, 1, 1, 2),
        ("a", "left", "std", "memory", 8 * GIB, 3 * GIB, 0, 0, None, None),
        ("b", "root", "std", "cpu", 2.5, 0.5, 0, 0, None, None),
        ("b", "root", "std", GPU, 1, 1, 0, 0, None, None),
        ("b", "root", "std", "memory", 2e9, 0, 0, 0, None, None),
        ("hold", None, "fast", "cpu", 4, 1, 1, 0, None, None),
        ("hold", None, "slow", "cpu", 4, 3, 1, 0, None, None),
        ("move", None, "fast", "cpu", 2, 2, 0, 0, None, None),
        ("move", None, "slow", "cpu", 2, 0, 0, 0, None, None),
    ]


def test_cohort_usage_adds_up_everything_below(known):
    columns = "cohort, parent, resource, nominal, effective_total, used, borrowed"
    assert known(f"SELECT {columns} FROM cohort_usage ORDER BY cohort, resource") == [
        ("left", "root", "cpu", 0, 4, 5, 1),
        ("left", "root", "memory", 0, 8 * GIB, 3 * GIB, 0),
        ("root", None, "cpu", 2, 8.5, 5.5, 0),
        ("root", None, GPU, 0, 1, 1, 0),
        ("root", None, "memory", 0, 8 * GIB + 2e9, 3 * GIB, 0),
    ]


def test_queue_depth(known):
    columns = "cluster_queue, queue, pending, reserved, admitted, evicting, inactive, NOW - oldest_pending_seconds"
    assert known(f"SELECT {columns} FROM queue_depth ORDER BY 1, 2") == [
        ("a", "a", 1, 0, 2, 0, 1, approx(190)),
        ("b", "b", 0, 0, 0, 1, 0, None),
        ("b", "idle", 0, 0, 0, 0, 0, None),
        ("hold", "hold", 0, 1, 1, 0, 0, None),
        ("move", "move", 0, 0, 1, 0, 0, None),
    ]


def test_admissions_and_wait_times(known):
    columns = "time, workload, attempt, wait_seconds, ended, reason"
    assert known(f"SELECT {columns} FROM admissions WHERE cluster_queue = 'a' ORDER BY time") == [
        (10, "low", 1, 10, 100, "InClusterQueue"),
        (100, "high", 1, 0, 160, "Finished"),
        (160, "low", 2, None, None, None),
        (190, "borrower", 1, 20, None, None),
    ]
    assert known("SELECT * FROM wait_times WHERE cluster_queue IN ('a', 'hold') ORDER BY 1") == [
        ("a", 3, 10, 10, approx(18), approx(19), approx(19.8), 20),
        ("hold", 1, 30, 30, 30, 30, 30, 30),
    ]


def test_throughput(known):
    assert known("SELECT * FROM throughput WHERE cluster_queue IN ('a', 'move') ORDER BY time") == [
        (0, "a", 1, 1, 0, 0),
        (60, "a", 1, 1, 0, 1),
        (120, "a", 1, 1, 1, 0),
        (180, "a", 2, 1, 0, 0),
        (300, "move", 2, 2, 0, 0),
        (360, "move", 0, 1, 1, 1),
    ]


def test_evictions(known):
    columns = "time, victim, attempt, variant, reason, preemptor, lost_seconds, lost_resource_seconds"
    assert known(f"SELECT {columns} FROM evictions WHERE victim <> 'leaver' ORDER BY time") == [
        (100, "low", 1, "default", "InClusterQueue", "high", 90, {"cpu": 270, "memory": 270 * GIB}),
        (360, "mover", 1, "slow", "Migrated", None, 50, {"cpu": 100}),
    ]
    assert known("SELECT amounts FROM evictions WHERE victim = 'low'") == [({"cpu": 3, "memory": 3 * GIB},)]
    assert known("SELECT reason, NOW - lost_seconds FROM evictions WHERE victim = 'leaver'") == [
        ("Deactivated", approx(400))
    ]


def test_races(known):
    assert known("SELECT * FROM races ORDER BY cluster_queue, flavor") == [
        ("hold", "fast", 2, 0, 1, None, None, {"cpu": 60}, 0),
        ("hold", "slow", 2, 1, 0, 30, 30, {}, 0),
        ("move", "fast", 2, 2, 0, 0, 0, {}, 0),
        ("move", "slow", 1, 1, 0, 0, 0, {}, 1),
    ]
    assert known("SELECT * FROM race_losses") == [(230, "default", "winner", "hold", "fast", "cpu", 60)]
    columns = "time, workload, flavor, result, amounts"
    assert known(f"SELECT {columns} FROM race_entries WHERE cluster_queue = 'hold' ORDER BY time, flavor") == [
        (200, "winner", "fast", "Lost", {"cpu": 2}),
        (200, "winner", "slow", "Won", {"cpu": 2}),
        (240, "racer", "fast", "Racing", {"cpu": 1}),
        (240, "racer", "slow", "Racing", {"cpu": 1}),
    ]


def test_the_ledger_charges_each_attempt_for_what_it_held(known):
    columns = "workload, attempt, flavor, resource, amount, started, ended, resource_seconds, labels->>'team'"
    assert known(f"SELECT {columns} FROM usage_ledger WHERE ended IS NOT NULL ORDER BY ended, workload, resource") == [
        ("low", 1, "std", "cpu", 1, 10, 70, 60, "vision"),
        ("low", 1, "std", "memory", GIB, 10, 70, 60 * GIB, "vision"),
        ("low", 1, "std", "cpu", 3, 10, 100, 270, "vision"),
        ("low", 1, "std", "memory", 3 * GIB, 10, 100, 270 * GIB, "vision"),
        ("high", 1, "std", "cpu", 4, 100, 160, 240, None),
        ("first", 1, "fast", "cpu", 2, 300, 360, 120, None),
        ("mover", 1, "slow", "cpu", 2, 310, 360, 100, None),
    ]


def test_the_ledger_includes_running_work_but_no_reservation(known):
    columns = "workload, flavor, amount, started, resource_seconds - amount * (NOW - started_at), labels->>'team'"
    ledger = "usage_ledger, LATERAL (SELECT NOW - date_part('epoch', statement_timestamp() - started)) s (started_at)"
    assert known(f"SELECT {columns} FROM {ledger} WHERE ended IS NULL AND resource = 'cpu' ORDER BY started") == [
        ("low", "std", 3, 160, ZERO, "vision"),
        ("borrower", "std", 2, 190, ZERO, None),
        ("winner", "slow", 2, 230, ZERO, None),
        ("mover", "fast", 2, 360, ZERO, None),
        ("leaver", "std", 0.5, 400, ZERO, None),
    ]


def test_samples(known):
    assert known("SELECT * FROM utilisation WHERE cluster_queue = 'a' ORDER BY resource") == [
        (450, "a", "std", "cpu", 4, 5, 1.25),
        (450, "a", "std", "memory", 8 * GIB, 3 * GIB, 0.375),
    ]
    assert known("SELECT * FROM queue_depth_history ORDER BY cluster_queue") == [
        (450, "a", 1, 0, 2, 0),
        (450, "b", 0, 0, 0, 1),
        (450, "hold", 0, 1, 1, 0),
        (450, "move", 0, 0, 1, 0),
    ]
    assert known("SELECT * FROM cohort_utilisation WHERE resource = 'cpu' ORDER BY cohort") == [
        (450, "left", "std", "cpu", 4, 5, 1.25),
        (450, "root", "std", "cpu", 8.5, 5.5, approx(5.5 / 8.5)),
    ]
    totals = "SELECT cohort, flavor, resource, effective_total, used FROM {} ORDER BY 1, 2, 3"
    assert known(totals.format("cohort_utilisation")) == known(totals.format("cohort_usage"))


def test_work_that_succeeds_in_its_grace_period_is_not_lost(service, dashboard):
    apply(service, build.queue("team", 2, within="LowerPriority"))
    service.submit("done", "killed", gracePeriodSeconds=600)
    service.settle()
    service.submit("urgent", cpu=2, priority=5)
    service.settle()
    assert dashboard("SELECT victim FROM evictions ORDER BY 1") == [("done",), ("killed",)]

    service.change("done", finish)
    assert dashboard("SELECT victim FROM evictions") == [("killed",)]
    service.change("done", partial(commands.finish, fence=Fence(attempt=1)))
    service.change("killed", partial(commands.finish, fence=Fence(attempt=1), outcome=Outcome.FAILED))
    assert dashboard("SELECT name FROM workloads WHERE state = 'Finished' ORDER BY 1") == [("done",), ("killed",)]

    assert dashboard("SELECT victim, preemptor FROM evictions") == [("killed", "urgent")]
    assert dashboard("SELECT reason FROM admissions WHERE workload = 'done'") == [("Finished",)]
    assert dashboard("SELECT sum(evicted) FROM throughput") == [(1,)]


def test_the_ledger_outlives_retention_and_deletion(service, dashboard):
    keep = build.configuration(objectRetentionPolicies={"workloads": {"afterFinished": "1s"}})
    apply(service, keep, build.queue("team", 4))
    with at(0):
        service.submit("retired", "deleted", cpu=2, labels={"team": "vision"})
        service.settle()
    with at(30):
        service.change("retired", finish)
        service.change("deleted", commands.delete)

    assert upkeep.retire_workloads(service) == 1

    assert dashboard("SELECT name FROM workloads") == []
    assert dashboard("SELECT workload, resource_seconds, labels FROM usage_ledger ORDER BY 1") == [
        ("deleted", 60, {"team": "vision"}),
        ("retired", 60, {"team": "vision"}),
    ]
    assert dashboard("SELECT victim FROM evictions") == []


def test_every_spelling_of_a_quantity_comes_out_in_natural_units(service, dashboard):
    memory = {f"3{letter}i": 3 * 1024**power for power, letter in enumerate("KMGTPE", 1)}
    memory |= {f"3{letter}": 3 * 1000**power for power, letter in enumerate("kMGTPE", 1)}
    memory |= {"1.5Gi": 3 * 2**29, "1e3": 1000, "1001": 1001, "0": 0}
    cpu = {"1m": 0.001, "0.25": 0.25, "1500m": 1.5, "2k": 2000}
    quotas = [
        {f"{resource}-{number:02}": {resource: text} for number, text in enumerate(spellings)}
        for resource, spellings in (("cpu", cpu), ("memory", memory))
    ]
    apply(service, build.queue("team", quotas))

    nominal = [each for (each,) in dashboard("SELECT nominal FROM quota_usage ORDER BY flavor")]

    assert nominal == [*cpu.values(), *memory.values()]


def test_quota_that_is_held_but_no_longer_listed_stays_visible(service, dashboard):
    apply(service, build.queue("team", {"old": 2}, "named-only"))
    service.submit("a")
    service.settle()
    apply(service, build.queue("team", {"new": 3}, "named-only"))

    assert dashboard("SELECT flavor, nominal, used FROM quota_usage ORDER BY 1") == [("new", 3, 0), ("old", 0, 1)]
    assert dashboard("SELECT cohort, flavor, effective_total, used FROM cohort_usage ORDER BY 2") == [
        ("named-only", "new", 3, 0),
        ("named-only", "old", 0, 1),
    ]


def test_cohorts_in_a_cycle_count_everything_once(service, dashboard):
    apply(service, build.cohort("x", "y", 1), build.cohort("y", "x", 2), build.queue("team", 4, "x"))

    assert dashboard("SELECT cohort, parent, nominal, effective_total FROM cohort_usage ORDER BY 1") == [
        ("x", "y", 1, 7),
        ("y", "x", 2, 7),
    ]


def test_samples_are_taken_once_an_interval_then_thinned_then_dropped(service, dashboard):
    def sample(*seconds):
        for each in seconds:
            with at(boundary + each):
                upkeep.take_sample(service)
        times = dashboard("SELECT time FROM queue_depth_history ORDER BY 1")
        assert dashboard("SELECT time FROM cohort_utilisation ORDER BY 1") == times
        return [time - boundary for (time,) in times]

    apply(service, build.queue("team", 1, "all"))
    ((boundary,),) = dashboard("SELECT date_bin('5 minutes', now(), 'epoch')")
    hours, days = 3600, 24 * 3600

    assert sample(0, 14, 16, 15, 300, 315, 330) == [0, 15, 300, 315, 330]
    assert sample(6 * hours + 330) == [0, 300, 330, 6 * hours + 330]
    assert sample(90 * days + 300) == [300, 90 * days + 300]


def test_a_sample_repeats_the_last_only_while_nothing_has_changed(service, dashboard):
    def sample(seconds):
        with at(boundary + seconds):
            upkeep.take_sample(service)
        return dashboard(
            "SELECT pending, nominal, effective_total FROM queue_depth_history JOIN utilisation USING (time) "
            "JOIN cohort_utilisation USING (time) WHERE time = (SELECT max(time) FROM queue_depth_history)"
        )

    apply(service, build.queue("team", 1, "all"))
    ((boundary,),) = dashboard("SELECT date_bin('5 minutes', now(), 'epoch')")
    assert sample(0) == sample(15) == [(0, 1, 1)]

    service.submit("not-yet-in-the-feed", cpu=5)
    assert sample(30) == [(1, 1, 1)]
    service.submit("in-the-feed", cpu=5)
    service.events()
    assert sample(45) == sample(60) == [(2, 1, 1)]
    apply(service, build.queue("team", 2, "all"))
    assert sample(75) == [(2, 2, 2)]
    assert len(dashboard("SELECT time FROM queue_depth_history")) == 6
