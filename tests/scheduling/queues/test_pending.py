"""Who is next, and who waits outside the line."""

import pytest

from tests.support.quota_builders import check, cohort, job, local_queue, namespace, queue
from tests.support.world import World


def test_higher_priority_goes_first_and_then_the_earlier_submission():
    world = World(queue("q", 2))
    with world.at_once():
        world.submit(job("early"), job("late"), job("urgent", priority=1))
    assert world.admitted == ["early", "urgent"]


@pytest.mark.parametrize(("strategy", "admitted"), [("BestEffortFIFO", ["first", "small"]), ("StrictFIFO", ["first"])])
def test_only_strict_fifo_waits_behind_a_head_that_does_not_fit(strategy, admitted):
    world = World(queue("q", 4, queueingStrategy=strategy))
    world.submit(job("first", 2), job("large", 3), job("small", 1))
    assert world.admitted == admitted


def test_a_strict_queue_moves_on_when_its_head_leaves_the_line():
    world = World(queue("q", 4, queueingStrategy="StrictFIFO"))
    world.submit(job("huge", 5), job("small"))
    world.deactivate("huge")
    assert world.admitted == ["small"]


def test_a_parked_head_blocks_the_line_once_its_queue_turns_strict():
    world = World(queue("q", 4))
    world.submit(job("huge", 5))
    with world.at_once():
        world.apply(queue("q", 4, queueingStrategy="StrictFIFO"))
        world.submit(job("small"))
    assert world.admitted == []


def test_a_new_arrival_goes_before_parked_work():
    world = World(queue("q", 2))
    world.submit(job("running", 2), job("parked", 2))
    with world.at_once():
        world.apply(queue("q", 4))
        world.submit(job("new", 1))
    assert world.admitted == ["new", "running"]


def test_quota_that_a_finish_frees_goes_by_the_line_although_another_arrives_at_that_moment():
    world = World(queue("q", 2))
    world.submit(job("running", 2), job("parked", 2))
    with world.at_once():
        world.submit(job("new", 1))
        world.finish("running")
    assert world.admitted == ["parked"]


def test_a_new_arrival_does_not_overtake_parked_work_of_its_own_shape():
    world = World(queue("q", 2))
    world.submit(job("running", 2), job("parked", 2))
    with world.at_once():
        world.finish("running")
        world.submit(job("new", 2))
    assert world.admitted == ["parked"]


def test_a_request_above_its_limit_is_never_admitted_and_holds_nobody_up():
    world = World(queue("q", 4))
    world.submit(job("odd", 2, limits={"cpu": 1}), job("fine"))
    assert world.admitted == ["fine"]


def test_a_long_line_keeps_its_order_across_pages():
    world = World(queue("q", 30))
    with world.at_once():
        for batch in range(4):
            world.submit_copies(job(f"small{batch}", 1), 3)
            world.submit_copies(job(f"large{batch}", 2), 3)
    order = [each.name for each in world.events if each.type == "Admitted"]
    assert order == [each.name for each in world.workloads.values()][:21]


def test_a_namespace_waits_until_its_labels_match_the_selector():
    selector = {"matchLabels": {"team": "ml"}}
    world = World(
        queue("q", 4, namespaceSelector=selector, queueingStrategy="StrictFIFO"), local_queue("q", "q", "lab")
    )
    world.apply(namespace("default", team="ml"))
    world.submit(job("outsider", namespace="lab"), job("insider"))
    assert world.admitted == ["insider"]
    world.apply(namespace("lab", team="ml"))
    assert world.admitted == ["insider", "outsider"]


def test_every_namespace_has_its_name_as_a_label():
    selector = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": ["lab"]}]}
    world = World(queue("q", 4, namespaceSelector=selector), local_queue("q", "q", "lab"))
    world.submit(job("here"), job("there", namespace="lab"))
    assert world.admitted == ["there"]


def test_a_held_local_queue_keeps_what_runs_and_blocks_no_other():
    world = World(queue("q", 4, queueingStrategy="StrictFIFO"), local_queue("side", "q"))
    world.submit(job("running", queue="side"))
    world.apply(local_queue("side", "q", stopPolicy="Hold"))
    world.submit(job("held", queue="side"), job("other"))
    assert world.admitted == ["other", "running"]
    world.apply(local_queue("side", "q"))
    assert world.admitted == ["held", "other", "running"]


def test_a_held_local_queue_gives_up_its_reservations():
    world = World(check("budget"), queue("q", 1, checks={"budget": None}), local_queue("side", "q"))
    world.submit(job("held", queue="side"), job("other"))
    world.apply(local_queue("side", "q", stopPolicy="Hold"))
    assert world.names("QuotaReserved") == ["other"]


@pytest.mark.parametrize("grace", [None, 30])
def test_a_drained_local_queue_runs_its_work_again_when_resumed(grace):
    world = World(queue("q", 4), local_queue("side", "q"))
    world.submit(job("drained", queue="side", grace=grace), job("other"))
    world.apply(local_queue("side", "q", stopPolicy="HoldAndDrain"))
    world.wait(30)
    assert (world.admitted, world.evictions()) == (["other"], [("drained", "LocalQueueStopped")])
    world.apply(local_queue("side", "q"))
    assert world.admitted == ["drained", "other"]


@pytest.mark.parametrize(
    ("shut", "reopen"),
    [
        (local_queue("q", "q", "lab", stopPolicy="Hold"), local_queue("q", "q", "lab")),
        (namespace("lab", shut="yes"), namespace("lab")),
    ],
    ids=["held", "unselected"],
)
def test_a_victim_that_may_not_wait_just_now_is_not_forgotten(shut, reopen):
    selector = {"matchExpressions": [{"key": "shut", "operator": "DoesNotExist"}]}
    world = World(queue("q", 1, within="LowerPriority", namespaceSelector=selector), local_queue("q", "q", "lab"))
    world.submit(job("victim", namespace="lab"))
    world.apply(shut)
    world.submit(job("urgent", priority=1))
    world.finish("urgent")
    assert world.admitted == []
    world.apply(reopen)
    assert world.admitted == ["victim"]


def test_a_stopped_queue_still_lends_and_gives_back_what_it_borrowed():
    world = World(queue("a", 2, "all"), queue("b", 2, "all", reclaim="Any"))
    world.submit(job("borrower", 3, "a"))
    world.apply(queue("a", 2, "all", stopPolicy="Hold"))
    world.submit(job("owner", 2, "b"))
    assert world.admitted == ["owner"]
    world.submit(job("more", 2, "b"))
    assert world.admitted == ["more", "owner"]


def test_a_cycle_of_cohorts_admits_nothing_until_it_is_broken():
    world = World(cohort("x", "y"), cohort("y", "x"), queue("q", 2, "x"))
    world.submit(job("w"))
    assert world.admitted == []
    world.apply(cohort("y"))
    assert world.admitted == ["w"]


def test_a_queue_takes_its_usage_along_to_another_cohort():
    world = World(queue("a", 0, "old"), queue("b", 2, "old"), queue("c", 2, "new"))
    world.submit(job("borrower", 2, "a"), job("in-old", 2, "b"))
    world.apply(queue("a", 0, "new"))
    world.submit(job("in-new", 2, "c"))
    assert world.admitted == ["borrower", "in-old"]
