"""Whatever commits while a worker looks at a rollout, no node gets two instances and no step is lost."""

from functools import partial

import pytest

from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.rollouts import planner
from queueing.service.config import apply
from queueing.service.rollouts import commands as rollouts
from queueing.service.scheduling import admission
from tests.rollouts.sites import GRACEFUL, ROLLOUT
from tests.rollouts.systems import AGENT, agent


@pytest.fixture
def looking(service, threads, monkeypatch, caplog):
    """Starts a look, and holds it between its plan and its steps. Returns what lets it end."""

    def start():
        monkeypatch.setattr(planner, "plan", planned := threads.pause(planner.plan))
        look = threads.start(admission.admit, service, ROLLOUT, until=planned)
        return lambda: planned.resume() or look.result()

    yield start
    assert [each.getMessage() for each in caplog.get_records("call") if each.exc_info] == []


def report_ready(site, node):
    site.service.change(site.on(node)["name"], partial(runner_reports.ready, fence=Fence(attempt=1)))


def test_a_second_worker_leaves_and_the_first_sees_to_what_came_meanwhile(site, service, looking):
    site.apply(agent())
    report_ready(site, "a")
    end = looking()
    report_ready(site, "b")
    assert not admission.run(service, ROLLOUT).had_lock
    assert end() and site.shows("healthy") == (1,)
    service.settle()
    assert site.shows("healthy") == (2,)


def test_an_instance_that_is_admitted_meanwhile_is_not_replaced_as_if_it_only_waited(site, service, looking):
    service.apply([agent("v1")])
    admission.admit(service, ROLLOUT)
    service.apply([agent("v2")])
    end = looking()
    admission.admit(service, "nodes")
    end()
    service.settle()
    assert site.running() == {"a": "v2", "b": "v1", "c": "v1"}


@pytest.mark.parametrize("change", [commands.finish, commands.delete, commands.deactivate])
@pytest.mark.parametrize("image", ["v1", "v2"], ids=["in place", "replaced"])
def test_an_instance_that_ends_meanwhile_gets_one_successor(site, service, looking, image, change):
    site.roll_out(agent("v1"))
    name = site.on("a")["name"]
    service.apply([agent(image, spec={"priority": 1})])
    end = looking()
    service.change(name, change)
    end()
    service.settle()
    service.sql("UPDATE posts SET restart_at = now() WHERE restart_at IS NOT NULL")
    site.fire_timer()
    service.settle()
    assert site.running() == {"a": image, "b": "v1", "c": "v1"}
    assert (
        site.on("a")["priority"] == 1 and len([each for each in site.instances() if each["state"] != "Finished"]) == 3
    )


def test_a_replacement_gets_in_line_though_the_instance_before_it_leaves_during_a_look(site, service, looking):
    site.roll_out(agent("v1", spec=GRACEFUL))
    site.apply(agent("v2", spec=GRACEFUL))
    service.apply([agent("v3", spec=GRACEFUL)])
    end = looking()
    service.change(site.on("a", "Evicting")["name"], partial(runner_reports.release, fence=Fence(attempt=1)))
    end()
    service.settle()
    assert site.running() == {"a": "v3", "b": "v1", "c": "v1"} and len(site.instances()) == 3


def test_promotions_at_once_replace_no_more_than_one_would(site, service, threads, looking):
    site.roll_out(agent("v1"))
    site.apply(agent("v2", canaryPercent=10))
    report_ready(site, "a")
    end = looking()
    promotions = [threads.as_far_as_it_gets(rollouts.promote, service, "default", "agent", 2) for _ in range(2)]
    end()
    (promoted_at,) = {each.result()["promotedAt"] for each in promotions}
    service.settle()
    assert promoted_at and site.running() == {"a": "v2", "b": "v2", "c": "v1"}


def test_undos_at_once_go_back_once_to_what_is_stable_by_then(site, service, threads, looking):
    site.roll_out(agent("v1"))
    site.apply(agent("v2", maxParallel=3))
    for node in "abc":
        report_ready(site, node)
    end = looking()  # It finds that version 2 has succeeded.
    undos = [threads.as_far_as_it_gets(rollouts.undo, service, "default", "agent", 2) for _ in range(2)]
    end()
    assert [(each.result()["version"], each.result()["revertedFrom"]) for each in undos] == [(3, 2)] * 2
    service.settle()
    assert site.running()["a"] == "v1"


@pytest.mark.parametrize("deletes", [False, True], ids=["a new version", "a deletion"])
def test_a_look_does_not_overwrite_a_change_of_the_manifest(site, service, threads, looking, deletes):
    service.apply([agent("v1")])
    end = looking()
    change = partial(apply.delete, service, AGENT) if deletes else partial(service.apply, [agent("v2", maxParallel=0)])
    changing = threads.as_far_as_it_gets(change)
    end()
    changing.result()
    service.settle()
    assert site.running() == ({} if deletes else dict.fromkeys("abc", "v2"))
    assert len(site.instances()) == len(site.running())
