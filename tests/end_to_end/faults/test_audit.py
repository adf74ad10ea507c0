"""The audit of the fault suite can fail: a sound history passes, and each doctored one does not."""

import asyncio
from copy import deepcopy
from datetime import UTC, datetime

import pytest

from bench.chaos import run
from bench.chaos.audit import audit
from bench.chaos.balancer import Balancer, NoAnswer
from bench.chaos.history import History, ObservedPin, Report, Request
from bench.chaos.quotas import EDITS, METERED, NAMESPACE, PINNING, Node, Quota, available
from bench.wire import ServiceError

SPARE = {EDITS: Node(None, {EDITS: Quota(9)}), PINNING: Node(None, {"zone-a": Quota(1), "zone-b": Quota(1)})}
TOGETHER = SPARE | {"all": Node(None, {}), **{name: Node("all", {"spot": Quota(2)}) for name in ("vision", "speech")}}
APART = TOGETHER | {"speech": Node(None, {"spot": Quota(2)})}
SENT = {
    "together": Request(EDITS, 1),
    "apart": Request(EDITS, 1),
    "borrower": Request("vision", 4),
    "next": Request("vision", 2),
    "racer": Request(PINNING, 1),
}
# The name, the type, the attempt, and perhaps a reservation with its flavor.
STORY = """
    together Submitted 0
    borrower Submitted 0
    next Submitted 0
    borrower Admitted 1 1 spot
    apart Submitted 0
    borrower Finished 1 1 spot
    next Admitted 1 2 spot
    next Finished 1 2 spot
    racer Submitted 0
    racer QuotaReserved 0 3 zone-a
    racer QuotaReserved 0 4 zone-b
    racer Admitted 1 3 zone-a
    racer QuotaReleased 1 4 zone-b
    racer Finished 1 3 zone-a
    together Finished 0
    apart Finished 0
"""


def history_of(story=STORY):
    events = []
    for cursor, (name, type, attempt, *holding) in enumerate(map(str.split, story.strip().splitlines()), 1):
        event = {"cursor": str(cursor), "name": name, "type": type, "reason": type, "attempt": int(attempt)}
        if holding:
            event |= {"reservation": int(holding[0]), "podSets": {"main": {"flavors": {"cpu": holding[1]}}}}
        events.append(event | {"namespace": NAMESPACE, "clusterQueue": SENT[name].queue})
    return History(
        sent=dict(SENT),
        edits={"together": TOGETHER, "apart": APART},
        acknowledged={name: f"uid-{name}" for name in SENT},
        finishes=[("borrower", 1)],
        races=[[Report("racer", 3, 0, True, False), Report("racer", 4, 1, False, False)]],
        observed_pins=[ObservedPin("racer", 1, "zone-a")],
        live=events,
        stored=deepcopy(events),
        workloads=[{"name": name, "uid": f"uid-{name}", "state": "Finished"} for name in SENT],
    )


def objections(history):
    return "\n".join(audit(history).problems)


def test_a_sound_history_passes_although_an_edit_leaves_a_queue_over_its_quota():
    problems, counts = audit(history_of())

    assert problems == []
    assert (counts["grants"], counts["grants that borrowed"], counts["races across processes"]) == (4, 1, 1)


def swapped(first, second):
    assert f"{first}\n    {second}" in STORY
    return STORY.replace(f"{first}\n    {second}", f"{second}\n    {first}")


def inserted(after, *lines):
    assert after in STORY
    return STORY.replace(after, "\n".join([after, *lines]))


def without(line):
    assert line in STORY
    return STORY.replace(f"    {line}\n", "")


@pytest.mark.parametrize(
    ("story", "objection"),
    [
        (swapped("borrower Finished 1 1 spot", "next Admitted 1 2 spot"), "granted twice: event 6"),
        (swapped("borrower Admitted 1 1 spot", "apart Submitted 0"), "takes 4 cpu of spot, and 2 were left"),
        (STORY.replace("2 spot", "2 zone-a"), "takes 2 cpu of zone-a, and 0 were left"),
        (STORY.replace("next Admitted 1 2 spot", "next Admitted 1"), "no reservation of its own: event 7"),
        (STORY.replace("1 2 spot", "1 1 spot"), "no reservation of its own: event 7"),
        (without("next Finished 1 2 spot"), "next began 1 times and ended 0 times"),
        (inserted("next Finished 1 2 spot", "next Finished 1"), "next began 1 times and ended 2 times"),
        (inserted("next Submitted 0", "next Submitted 0"), "next began 2 times"),
        (inserted("next Finished 1 2 spot", "next Activated 1"), "next has events outside its life"),
        (inserted("next Admitted 1 2 spot", "next Admitted 2 2 spot"), "next runs twice"),
        (inserted("next Admitted 1 2 spot", "next Evicted 1 2 spot"), "releases quota that is not held"),
        (without("racer QuotaReleased 1 4 zone-b"), "Reservations [4] were never released"),
        (inserted("racer Admitted 1 3 zone-a", "racer Admitted 2 4 zone-b"), "A pin moved: event 13"),
        (inserted("racer QuotaReleased 1 4 zone-b", "racer QuotaReserved 1 5 zone-b"), "A pin moved: event 14"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_doctored_story_fails(story, objection):
    assert objection in objections(history_of(story))


@pytest.mark.parametrize(
    ("doctor", "objection"),
    [
        (lambda history: history.live.pop(2), "The feed has a gap: event 4"),
        (lambda history: history.live.insert(2, history.live[2]), "The feed has a repeat: event 3"),
        (lambda history: history.stored[4].update(name="next"), "differs from what was read live, from event 5"),
        (lambda history: history.stored.pop(), "differs from what was read live, from its end"),
        (lambda history: history.acknowledged.update(gone=None), "gone was acknowledged, and is lost"),
        (lambda history: history.acknowledged.update(next="an earlier uid"), "next was acknowledged, and is lost"),
        (lambda history: history.sent.pop("next"), "next was never submitted"),
        (lambda history: history.workloads[3].update(state="Admitted"), "is listed as Admitted"),
        (lambda history: history.finishes.append(("next", 2)), "The finish of next, attempt 2, was acknowledged"),
        (lambda history: history.live[13].update(reason="Migrated"), "A pin moved: event 14"),
        (lambda history: history.observed_pins.append(ObservedPin("racer", 1, "zone-b")), "shown pinned to zone-b"),
        (lambda history: history.races[0].append(Report("racer", 4, 0, True, True)), "it won, and was not admitted"),
        (lambda history: history.races[0].append(Report("racer", 3, 0, False, False)), "it lost, and was admitted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doctored_record_fails(doctor, objection):
    history = history_of()
    doctor(history)

    assert objection in objections(history)


@pytest.mark.parametrize(
    ("renewed_leases", "frozen_until", "objects"),
    [({}, 9, False), ({"next": 6}, 9, True), ({"next": 6}, 11, False), ({"next": 20}, 11, True)],
    ids=["dead runner", "after frozen locks", "short, under frozen locks", "long, under frozen locks"],
)
def test_a_runner_that_keeps_trying_must_keep_its_lease(renewed_leases, frozen_until, objects):
    history = history_of(STORY.replace("next Finished 1 2 spot", "next Evicted 1 2 spot\nnext Finished 1"))
    for feed in (history.live, history.stored):
        feed[7].update(reason="LeaseExpired", time="2000-01-01T10:00:00Z")
    history.renewed_leases = renewed_leases
    history.frozen_locks = [tuple(datetime(2000, 1, 1, hour, tzinfo=UTC) for hour in (8, frozen_until))]

    assert ["kept trying: event 8" in each for each in audit(history).problems] == [True] * objects


@pytest.mark.parametrize(("cpu", "overdrawn"), [(2, False), (3, True)])
def test_two_queues_must_not_overdraw_the_budget_that_they_share(cpu, overdrawn):
    story = swapped("borrower Finished 1 1 spot", "next Admitted 1 2 spot").replace("spot", METERED)
    history = history_of(story)
    history.sent["next"] = Request("speech", cpu)
    roomy = SPARE | {name: Node(None, {METERED: Quota(9)}) for name in ("vision", "speech")}
    history.edits = {"together": roomy, "apart": roomy}

    assert ["overdrawn: with event 6" in each for each in audit(history).problems] == [True] * overdrawn


def test_a_run_waits_for_what_its_load_has_not_yet_done_and_then_names_it(monkeypatch):
    monkeypatch.setattr(run, "_EXERCISE_SECONDS", 0.01)

    missing = "grants that took the budget's last hour, preemptions, grace periods, heartbeats, dead runners"
    with pytest.raises(ServiceError, match=f"The load had no {missing} in"):
        asyncio.run(run._exercised(history_of()))


@pytest.mark.parametrize(("header", "raised"), [(b"retry-after: 1\r\n", NoAnswer), (b"", ServiceError)])
def test_a_503_must_say_when_to_try_again(header, raised):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\n" + header + b"\r\n")
        writer.close()

    async def ask():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
            await Balancer([f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"], "token").once("GET", "/")

    with pytest.raises(raised):
        asyncio.run(ask())


@pytest.mark.parametrize(
    ("own", "sibling", "east", "held", "left"),
    [
        (Quota(4), Quota(6), Quota(0), {}, 15),
        (Quota(4), Quota(6), Quota(0), {"own": 3, "sibling": 8}, 4),
        (Quota(4, borrowing_limit=1), Quota(6), Quota(0), {"own": 3}, 2),
        (Quota(4), Quota(6, lending_limit=2), Quota(0), {"sibling": 4}, 11),
        (Quota(4, lending_limit=1), Quota(6), Quota(0), {"sibling": 12}, 3),
        (Quota(4), Quota(6), Quota(1, borrowing_limit=2), {"sibling": 6}, 7),
        (Quota(4), Quota(6), Quota(0), {"sibling": 20}, 0),
    ],
)
def test_the_audits_own_sums_follow_limits_through_the_tree(own, sibling, east, held, left):
    nodes = {"all": (None, Quota(5)), "east": ("all", east), "own": ("east", own), "sibling": ("east", sibling)}
    tree = {name: Node(parent, {"spot": quota}) for name, (parent, quota) in nodes.items()}

    assert available(tree, {(queue, "spot"): cpu for queue, cpu in held.items()}, "own", "spot") == left
