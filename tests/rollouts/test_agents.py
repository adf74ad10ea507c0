"""Which instances agents get, and what is kept and shown of them. The agents' calls are made for them."""

import json
from functools import partial

import pytest

from queueing.manifests.agent_nodes import Registration
from queueing.model.access import ADMIN, Caller, Role
from queueing.model.config.manifest import Key
from queueing.model.errors import NotFound
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.model.pods import Ending, PodEnd
from queueing.rollouts.versions import templates_of
from queueing.service.agents import logs, registration, reports
from queueing.service.config import apply, describe
from queueing.service.workloads.views import workload_for
from queueing.store.agents.logs import Piece
from tests.rollouts.systems import AGENT, agent
from tests.support.queues import whole_queue

SECRET = "hunter2"
TEAM = Caller("team", Role.SUBMITTER, frozenset({"default"}))


def daemon(*words, spec=None, pods=None, **update):
    return agent(None, pods={"command": ["run", *words], "env": {"KEY": SECRET}, **(pods or {})}, spec=spec, **update)


def join(site, node, namespace="default"):
    fields = {"namespaces": [namespace], "labels": {"block": "b1", "rack": "r1"}, "allocatable": {"cpu": 4}}
    registration.register(site.service, node, Registration(agent="one", **fields), ADMIN)
    site.service.settle()


def report(site, node, state="Admitted", output=None, **news):
    each = site.on(node, state)
    pod = PodReport(each["admission"]["attempt"], 0, **news)
    item = reports.Report("default", each["name"], each["uid"], pod, 0, output and Piece(0, output))
    reports.take(site.service, node, "one", [item], ADMIN)
    site.service.settle()
    return each["name"]


def stopped(site, node):
    report(site, node, "Evicting", end=PodEnd(Ending.STOPPED))


def crash(site, node, output):
    name = report(site, node, output=output, end=PodEnd(Ending.EXITED, 1))
    site.service.sql("UPDATE posts SET restart_at = now() WHERE restart_at IS NOT NULL")
    site.fire_timer()
    site.service.settle()
    return name


def runners(site):
    admitted = [each for each in site.instances() if each["state"] == "Admitted"]
    return {each["podSets"][0]["nodeName"]: "agent" if "pods" in each else "own" for each in admitted}


def shown(site, caller=TEAM):
    """Whether the manifest shows the secret, and the nodes whose instances do."""
    manifests = describe.describe_all(site.service, "SystemWorkload", caller=caller)
    views = [workload_for(caller, each) for each in site.instances()]
    return SECRET in str(manifests), [each["podSets"][0]["nodeName"] for each in views if SECRET in str(each)]


@pytest.fixture
def plain(site):
    """A queue without a topology."""
    site.apply(*whole_queue("plain", {"quota-only": 4}))
    return partial(daemon, spec={"queue": "plain"})


def test_each_node_decides_who_runs_its_instance(site):
    join(site, "a")
    join(site, "b", "other")
    site.apply(daemon())
    assert runners(site) == {"a": "agent", "c": "own"}
    assert shown(site) == (False, ["c"])
    assert shown(site, ADMIN) == (True, ["a", "c"])

    site.apply(daemon(pods={"image": "v1"}, maxParallel=0))
    stopped(site, "a")
    assert runners(site) == dict.fromkeys("abc", "own")
    assert shown(site)[0]


def test_an_agent_that_comes_takes_over_and_one_of_other_namespaces_disturbs_nothing(site):
    site.roll_out(daemon(spec={"gracePeriodSeconds": 30}))
    assert shown(site) == (True, ["a", "b", "c"])
    join(site, "b", "other")
    join(site, "a")
    assert (runners(site), site.shows("healthy")) == ({"b": "own", "c": "own"}, (2,))
    site.service.change(site.on("a", "Evicting")["name"], partial(commands.finish, force=True))
    site.service.settle()
    assert runners(site) == {"a": "agent", "b": "own", "c": "own"}

    join(site, "a", "other")
    assert "no longer has an agent" in site.on("a", "Evicting")["message"]
    stopped(site, "a")
    assert (len(site.instances()), runners(site)) == (2, {"b": "own", "c": "own"})


def test_an_agent_takes_an_outdated_instance_over_in_its_own_version(site):
    site.roll_out(daemon("v1"))
    site.apply(daemon("v2", canaryPercent=10))
    join(site, "c")
    assert (site.on("c")["podSets"][0]["command"], runners(site)["c"]) == (["run", "v1"], "agent")
    assert len(site.instances()) == 3


def test_without_a_topology_it_waits_for_agents_and_its_env_stays_secret_throughout(site, plain, service):
    (warning,) = site.apply(plain()).warnings
    assert "no agent serves namespace default" in warning
    assert shown(site) == (False, [])
    join(site, "x")
    report(site, "x", started=True)
    assert (runners(site), site.shows("state"), shown(site)) == ({"x": "agent"}, ("Succeeded",), (False, []))
    assert SECRET not in json.dumps(service.events())
    views = service.sql("SELECT table_name FROM information_schema.views WHERE table_schema = 'dashboard'")
    assert views and not [name for (name,) in views if SECRET in str(service.sql(f"TABLE dashboard.{name}"))]

    registration.leave(service, "x", "one", ADMIN)
    service.settle()
    assert runners(site) == {"x": "agent"}
    apply.delete(service, Key("Node", "", "x"))
    service.settle()
    assert (site.instances(), shown(site), service.sql("TABLE posts")) == ([], (False, []), [])


def test_an_edit_in_place_stays_with_the_agent_and_a_new_folder_replaces_the_instance(site, plain):
    join(site, "x")
    site.apply(plain())
    report(site, "x", started=True)
    uid = site.on("x")["uid"]
    edited = {"queue": "plain", "priority": 5, "leaseSeconds": 60}
    site.apply(plain(spec=edited))
    now = site.on("x")
    assert (now["uid"], now["priority"], now["leaseExpiresAt"], runners(site)) == (uid, 5, None, {"x": "agent"})

    site.apply(plain(spec=edited, pods={"workingDir": "/srv"}))
    stopped(site, "x")
    assert site.on("x")["uid"] != uid and site.on("x")["podSets"][0]["workingDir"] == "/srv"


def test_the_instance_that_ended_last_keeps_its_output_even_if_its_pod_set_goes(site, plain, service):
    join(site, "x")
    site.apply(plain())
    first, second = crash(site, "x", b"first"), crash(site, "x", b"second")
    with pytest.raises(NotFound):
        service.get(first)

    site.apply(plain(pods={"name": "renamed"}))
    stopped(site, "x")
    assert logs.read(service, "default", second, logs.Query()).text == b"second"
    service.change(second, commands.delete)
    service.settle()
    assert service.sql("SELECT pod_set FROM posts") == [("renamed",)]

    crash(site, "x", b"third")
    apply.delete(service, AGENT)
    service.settle()
    stopped(site, "x")
    assert service.sql("SELECT 1 FROM rollouts UNION ALL SELECT 2 FROM posts UNION ALL SELECT 3 FROM workloads") == []


def test_a_variable_that_agents_set_draws_a_warning(site):
    (warning,) = site.apply(daemon(pods={"env": {"CUDA_VISIBLE_DEVICES": "0"}})).warnings
    assert "env.CUDA_VISIBLE_DEVICES is passed over where an agent runs it" in warning


def test_a_stored_command_without_a_program_loads_and_is_not_for_agents():
    spec = {"queue": "q", "podSets": [{"name": "main", "requests": {"cpu": "1"}, "command": [""]}], "update": {}}
    assert not templates_of(spec)["main"].is_for_agents
