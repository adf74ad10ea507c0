"""Groups that place pods on nodes of their own, on real Postgres. Merges and splits are forced against passes."""

import pytest

from queueing.model.config.manifest import Key
from queueing.scheduling.scheduler import run_pass
from queueing.service.agents import registration
from queueing.service.config import apply, nodes
from queueing.service.operations import upkeep
from queueing.service.operations.doctor import damage
from queueing.service.scheduling import admission
from queueing.service.workloads import changes, lookups
from queueing.store.config.node_groups import regroup
from queueing.store.workloads import journals
from tests.store.agents.test_fleet import arrival
from tests.store.scheduling.test_costs import counted, names
from tests.support.service import finish
from tests.support.teams import flavor_on, on_site, team

FIRST, SECOND = "nodes", "nodes/queue/y"


@pytest.fixture
def sites(service):
    """The teams x and y each have a site with one node, and a namespace and a flavor of their own name."""
    service.apply([*team("x"), *team("y", within="LowerPriority"), on_site("a", "x"), on_site("b", "y")])
    service.settle()
    assert groups(service) == {"x": FIRST, "y": SECOND}
    return service


def groups(service):
    return dict(service.sql("SELECT name, domain FROM cluster_queues"))


def submit(service, name, **fields):
    """Its team is the first letter of its name."""
    service.submit(name, namespace=name[0], queue=name[0], **fields)


def start(service, name, **fields):
    submit(service, name, **fields)
    service.settle()


def end(service, name):
    (result,) = changes.change(service, [changes.Change(name[0], name, finish)])
    assert result["state"] == "Finished"


def placed(service):
    assert not damage(service.database)
    return dict(service.sql("SELECT w.name, node FROM placements JOIN workloads w ON w.id = workload_id"))


def get(service, name):
    return lookups.get(service, [(name[0], name)])[0]


def pass_under_way(service, threads, group):
    """Returns a function that lets the pass save what it has decided."""
    decided = threads.pause(run_pass)
    worker = threads.start(admission.admit, service, group, decided, until=decided)
    return lambda: (decided.resume(), worker.result())


def test_groups_without_a_common_node_are_scheduled_side_by_side(sites, threads):
    submit(sites, "x1")
    submit(sites, "y1")
    go_on = pass_under_way(sites, threads, FIRST)

    admission.admit(sites, SECOND)
    sites.apply([on_site("c", "y")])
    assert placed(sites) == {"y1": "b"}
    go_on()
    assert placed(sites) == {"x1": "a", "y1": "b"}


GIVE_B_TO_X = {
    "its label": lambda: [on_site("b", "x")],
    "a flavor": lambda: [flavor_on("x", "y")],
    "a queue": lambda: team("x", flavors=["x", "y"]),
    "both flavors": lambda: [flavor_on("x", "y"), flavor_on("y", "x")],
}


@pytest.mark.parametrize("change", GIVE_B_TO_X)
def test_a_node_that_changes_groups_during_a_pass_is_given_once(sites, threads, change):
    start(sites, "x0")
    start(sites, "x1")
    submit(sites, "y1")
    go_on = pass_under_way(sites, threads, SECOND)

    applying = threads.as_far_as_it_gets(sites.apply, GIVE_B_TO_X[change]())
    admission.admit(sites, FIRST)
    go_on()
    applying.result()
    sites.settle()
    assert placed(sites) == {"x0": "a", "y1": "b"}

    end(sites, "y1")
    sites.settle()
    assert placed(sites) == {"x0": "a", "x1": "b"}


def test_a_split_during_a_pass_gives_no_node_twice(sites, threads):
    sites.apply([flavor_on("x", "y")])
    sites.settle()
    assert groups(sites) == {"x": FIRST, "y": FIRST}
    submit(sites, "x1")
    go_on = pass_under_way(sites, threads, FIRST)
    submit(sites, "y1")

    applying = threads.as_far_as_it_gets(sites.apply, [flavor_on("x", "x")])
    admission.admit(sites, SECOND)
    go_on()
    applying.result()
    sites.settle()
    assert (groups(sites), placed(sites)) == ({"x": FIRST, "y": SECOND}, {"x1": "b"})

    end(sites, "x1")
    sites.settle()
    assert placed(sites) == {"y1": "b"}


def test_an_agent_that_joins_two_groups_during_a_pass_gives_no_node_twice(service, threads):
    service.apply([*team("x"), *team("y")])
    service.apply([flavor_on(name, None, topology=None) for name in "xy"])
    registration.register_many(
        service, [arrival("a", namespaces=["x"], allocatable={}), arrival("b", namespaces=["y"])]
    )
    start(service, "x1", command=["true"], cpu=4)
    assert groups(service) == {"x": FIRST, "y": SECOND}
    submit(service, "y1", command=["true"], cpu=4)
    go_on = pass_under_way(service, threads, SECOND)

    joining = threads.as_far_as_it_gets(registration.register, service, *arrival("b", namespaces=["x", "y"]))
    go_on()
    joining.result()
    service.settle()

    assert (groups(service), placed(service)) == ({"x": FIRST, "y": FIRST}, {"y1": "b"})


@pytest.fixture
def left_behind(sites):
    """y1 runs on b, which has gone to x. y has the new node c."""
    start(sites, "y1")
    start(sites, "x0")
    sites.apply([on_site("b", "x", 2), on_site("c", "y")])
    sites.settle()
    assert (groups(sites), placed(sites)) == ({"x": FIRST, "y": SECOND}, {"x0": "a", "y1": "b"})
    return sites


def preempt_y1(service):
    service.apply(team("y", quota=1, within="LowerPriority"))
    service.settle()
    submit(service, "y2", priority=1)


def test_two_passes_that_change_one_node_at_once_keep_its_count(left_behind, threads):
    service = left_behind
    preempt_y1(service)
    submit(service, "x1")
    submit(service, "x2")
    passes = [pass_under_way(service, threads, group) for group in (SECOND, FIRST)]

    for go_on in passes:
        go_on()
    assert placed(service) == {"x0": "a", "x1": "b", "y2": "c"}
    service.settle()
    assert placed(service) == {"x0": "a", "x1": "b", "x2": "b", "y2": "c"}


def test_room_that_a_pass_frees_reaches_the_group_that_gets_the_node_meanwhile(left_behind, threads):
    service = left_behind
    service.apply([*team("z"), on_site("d", "z", 0)])
    start(service, "z1", cpu=2)
    preempt_y1(service)
    go_on = pass_under_way(service, threads, SECOND)

    applying = threads.as_far_as_it_gets(service.apply, [on_site("b", "z", 2)])
    admission.admit(service, "nodes/queue/z")
    go_on()
    applying.result()
    service.settle()

    assert placed(service) == {"x0": "a", "y2": "c", "z1": "b"}


def test_a_pod_that_was_left_behind_is_moved_by_its_own_group_when_its_node_goes(left_behind):
    start(left_behind, "x1")
    apply.delete(left_behind, Key("Node", "", "b"))
    assert not damage(left_behind.database)

    admission.admit(left_behind, FIRST)
    assert placed(left_behind) == {"x0": "a", "y1": "b"}
    left_behind.settle()
    assert placed(left_behind) == {"x0": "a", "y1": "c"}


def test_a_pod_that_was_left_behind_hears_of_its_nodes_status(left_behind):
    left_behind.apply([on_site("b", "x", 2, ready=False)])
    left_behind.settle()

    assert get(left_behind, "y1")["admission"]["failingNodes"]["b"]["reason"] == "NodeNotReady"


def test_a_drain_evicts_the_pods_of_every_group(left_behind):
    start(left_behind, "x1")
    nodes.drain(left_behind, "b")
    left_behind.settle()

    assert placed(left_behind) == {"x0": "a", "y1": "c"}


def test_word_of_a_failed_node_follows_its_pods_through_a_split(sites):
    sites.apply([flavor_on("x", "y"), on_site("c", "y")])
    start(sites, "y1")
    apply.delete(sites, Key("Node", "", "b"))

    sites.apply([flavor_on("x", "x")])
    assert (groups(sites), placed(sites)) == ({"x": FIRST, "y": SECOND}, {"y1": "b"})
    sites.settle()
    assert placed(sites) == {"y1": "c"}


def test_a_pod_of_a_flavor_that_its_queue_has_dropped_is_not_moved_to_another_groups_node(sites):
    sites.apply([*team("x", flavors=["y"]), on_site("c", "y")])
    start(sites, "x1")
    sites.apply(team("x"))
    start(sites, "y1")
    assert (groups(sites), placed(sites)) == ({"x": FIRST, "y": SECOND}, {"x1": "b", "y1": "c"})
    sites.apply([on_site("d", "y")])

    apply.delete(sites, Key("Node", "", "b"))
    sites.settle()

    assert (placed(sites), get(sites, "x1")["evictions"]) == ({"x1": "a", "y1": "c"}, 1)


def test_a_status_that_commits_during_a_regrouping_reaches_the_new_group(sites, threads, monkeypatch):
    start(sites, "y1")
    saved = threads.pause(journals.save)
    monkeypatch.setattr(journals, "save", saved)
    failing = threads.start(sites.apply, [on_site("b", "y", ready=False)], until=saved)

    applying = threads.as_far_as_it_gets(sites.apply, [flavor_on("y", "elsewhere"), flavor_on("x", "y")])
    saved.resume()
    failing.result(), applying.result()
    sites.settle()

    assert list(get(sites, "y1")["admission"]["failingNodes"]) == ["b"]


def test_one_request_frees_room_in_two_groups_and_each_takes_only_its_own(sites):
    for name in ("x1", "y1", "x2", "y2"):
        start(sites, name)
    changes.change(sites, [changes.Change(name[0], name, finish) for name in ("x1", "y1")])

    admission.admit(sites, FIRST)
    assert (placed(sites), sites.sql("SELECT node FROM vacancies")) == ({"x2": "a"}, [("b",)])
    sites.settle()
    assert placed(sites) == {"x2": "a", "y2": "b"}


def test_upkeep_frees_the_room_of_every_group_and_of_nodes_that_none_can_use(sites):
    start(sites, "x1")
    start(sites, "y1")
    sites.apply([on_site("b", "elsewhere")])
    end(sites, "x1")
    end(sites, "y1")

    upkeep.clear_leftovers(sites)

    assert sites.sql("SELECT node FROM node_usage UNION ALL SELECT node FROM vacancies") == []


def test_a_pass_reads_no_node_of_another_group(sites):
    def turnover(ending):
        with counted(sites) as cost:
            end(sites, ending)
            sites.settle()
        return cost

    for name in names("x", 4):
        start(sites, name)
    few = turnover("x-0")
    sites.apply([on_site(name, "y") for name in names("more", 300)])
    start(sites, "y1", count=300)
    many = turnover("x-1")

    assert placed(sites)["x-2"] == "a"
    assert many.statements == few.statements
    assert many.rows < few.rows + 100


def test_an_upgrade_splits_the_one_group_with_its_released_room_and_its_news(sites):
    """The dumps in tests/upgrades go through the whole migration, and have two such groups."""
    sites.apply([on_site("c", "y")])
    for name in ("x1", "x2", "y1"):
        start(sites, name)
    end(sites, "x1")
    apply.delete(sites, Key("Node", "", "b"))
    sites.sql(
        """
        UPDATE cluster_queues SET domain = 'nodes'; DELETE FROM domains WHERE name <> 'nodes';
        UPDATE wakeups SET cluster_queue = 'x' WHERE nodes::text <> '[]'
        """
    )

    sites.database.transaction(regroup)

    assert (groups(sites), placed(sites)) == ({"x": FIRST, "y": SECOND}, {"y1": "b"})
    sites.settle()
    assert placed(sites) == {"x2": "a", "y1": "c"}


def test_an_upgrade_wakes_the_queues_that_stay_in_the_first_group(sites):
    """One queue carried the news of every node, and it may be one that leaves."""
    sites.apply([on_site("a", "x", ready=False)])
    start(sites, "x1")
    sites.apply([on_site("a", "x")])
    sites.sql("UPDATE cluster_queues SET domain = 'nodes'; UPDATE wakeups SET cluster_queue = 'y'")

    sites.database.transaction(regroup)
    sites.settle()

    assert placed(sites) == {"x1": "a"}
