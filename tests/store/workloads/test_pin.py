"""Reports that meet other changes of the same workload. Each test stops one side in mid-transaction."""

import psycopg
import pytest

from queueing.model.errors import Conflict
from queueing.scheduling.scheduler import run_pass
from queueing.service.scheduling.admission import admit
from queueing.store.workloads import journals, records
from tests.support.queues import PREEMPTS, whole_queue
from tests.support.service import finish, ready


def start_race(service, mode="HoldFirstAdmission", checks=("capacity",), quotas=None):
    service.apply(whole_queue("team", quotas or {"on-demand": 1, "spot": 1}, mode=mode, checks=checks, **PREEMPTS))
    service.submit("train")
    service.settle()
    assert set(service.variants("train").values()) == {"QuotaReserved"}


def overlap(service, threads, first, second):
    """The second arrives after the first has read the workload and decided, and before it has written."""
    paused = threads.pause(first)
    earlier = threads.start(service.change, "train", paused, until=paused)
    later = threads.as_far_as_it_gets(service.change, "train", second)
    paused.resume()
    earlier.result()
    return later


@pytest.mark.parametrize(("winner", "loser"), [("spot", "on-demand"), ("on-demand", "spot")])
def test_of_two_ready_reports_at_once_the_first_pins_and_the_second_loses(service, threads, winner, loser):
    start_race(service)
    service.submit("next")
    service.settle()

    later = overlap(service, threads, ready(winner), ready(loser))

    with pytest.raises(Conflict, match=f"{winner} was admitted"):
        later.result()
    assert [each["variant"] for each in service.events("train", "Admitted")] == [winner]
    assert service.get("train")["pinnedFlavor"] == winner
    service.settle()
    assert service.variants("next") == {winner: "Pending", loser: "QuotaReserved"}


def test_two_ready_reports_at_once_migrate_when_the_better_flavor_is_second(service, threads):
    start_race(service, mode="TryPreferredFlavors")

    moved = overlap(service, threads, ready("spot"), ready("on-demand")).result()

    assert (moved["admission"]["variant"], moved["admission"]["attempt"], moved["evictions"]) == ("on-demand", 2, 1)
    runs = [(each["type"], each["variant"]) for each in service.events() if each["type"] in ("Admitted", "Evicted")]
    assert runs == [("Admitted", "spot"), ("Evicted", "spot"), ("Admitted", "on-demand")]


def test_two_checks_of_one_variant_reporting_at_once_both_count(service, threads):
    start_race(service, checks=("capacity", "budget"))

    later = overlap(service, threads, ready("spot", "capacity"), ready("spot", "budget"))

    assert later.result()["pinnedFlavor"] == "spot"
    assert len(service.events("train", "Admitted")) == 1


def test_a_ready_that_waited_behind_a_finish_does_not_revive_the_workload(service, threads):
    start_race(service)

    later = overlap(service, threads, finish, ready("spot"))

    with pytest.raises(Conflict, match="holds no quota"):
        later.result()
    assert service.states("train") == ["Finished"]
    assert service.events("train", "Admitted") == []


def test_a_finish_that_waited_behind_a_ready_releases_the_admission(service, threads):
    start_race(service)

    finished = overlap(service, threads, ready("spot"), finish).result()

    assert (finished["state"], finished["pinnedFlavor"]) == ("Finished", None)
    service.submit("next")
    service.settle()
    assert service.variants("next") == {"on-demand": "QuotaReserved", "spot": "QuotaReserved"}


def test_a_pass_that_chose_a_reservation_as_victim_decides_again_after_its_ready(service, threads):
    start_race(service)
    service.submit("urgent", priority=10)
    scheduler = threads.pause(run_pass)
    worker = threads.start(admit, service, "queue/team", scheduler, until=scheduler)

    service.change("train", ready("on-demand"))
    scheduler.resume()
    worker.result()
    service.settle()

    # The stale pass would have taken a mere reservation. What was really lost is an admission.
    assert scheduler.calls > 1
    assert service.get("train")["evictions"] == 1
    assert [each["reason"] for each in service.events("train", "Evicted")] == ["InClusterQueue"]
    assert service.variants("urgent")["on-demand"] == "QuotaReserved"


def test_a_ready_that_waited_behind_a_preemption_is_refused(service, threads, monkeypatch):
    start_race(service, quotas={"spot": 1})
    service.submit("urgent", priority=10)
    monkeypatch.setattr(journals, "save", uncommitted := threads.pause(journals.save))
    worker = threads.start(admit, service, "queue/team", until=uncommitted)

    report = threads.as_far_as_it_gets(service.change, "train", ready("spot"))
    uncommitted.resume()
    worker.result()

    with pytest.raises(Conflict, match="holds no quota"):
        report.result()
    assert service.states("train", "urgent") == ["Pending", "QuotaReserved"]


def test_a_change_that_waited_for_the_lock_is_dated_after_what_it_waited_for(service, threads, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("train")
    lock, begun = records.try_lock, threads.pause(lambda: None)
    monkeypatch.setattr(records, "try_lock", lambda *arguments: begun() or lock(*arguments))
    finishing = threads.start(service.change, "train", finish, until=begun)

    service.settle()
    begun.resume()

    finished = finishing.result()
    assert finished["createdAt"] < finished["admittedAt"] < finished["finishedAt"]


@pytest.mark.parametrize("state", ["Admitted", "Evicting"])
def test_the_index_refuses_a_second_admitted_variant(service, state):
    start_race(service)
    service.change("train", ready("spot"))

    with pytest.raises(psycopg.errors.UniqueViolation, match="variants_one_admitted_a_workload"):
        service.sql("UPDATE variants SET state = %s, reservation = 0 WHERE name = 'on-demand'", state)
