"""What a fleet costs is guarded by counts: of workloads that are read, of statements, and of revisions."""

import asyncio
import gc
import resource
import socket
import subprocess
import sys
import weakref
from contextlib import ExitStack, contextmanager

import pytest
import uvloop

from queueing.api.accepting import more_listeners
from queueing.api.auth.tokens import TokenCache
from queueing.api.idle_polls import IdlePolls
from queueing.api.long_polling import Watcher
from queueing.manifests.agent_nodes import Registration
from queueing.manifests.measurements import PodMeasurement
from queueing.model.access import ADMIN, Caller, Role
from queueing.model.errors import Conflict, Forbidden, NodeTaken, NotRegistered
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.service.agents import assignments, measurements, node_pods, registration, reports
from queueing.service.agents.registration import Arrival
from queueing.service.config import nodes
from queueing.service.context import Service
from queueing.store.workloads import records
from tests.store.scheduling.test_costs import counted, names
from tests.support.quota_builders import queue


def arrival(node, caller=ADMIN, **fields):
    usual = {"agent": node, "namespaces": ["default"], "allocatable": {"cpu": 4}}
    return Arrival(node, Registration.model_validate(usual | fields), caller)


def token(name):
    return Caller(name, Role.AGENT, frozenset({"default"}))


class Api:
    """An API process, and what the agents have heard from it."""

    def __init__(self, service, known=None):
        self.service, self.known = Service(service.database, service.nudges), known or {}

    def ask(self, *nodes):
        questions = [assignments.Question(node, node, ADMIN, self.known.get(node, {}), 0) for node in nodes]
        answers = [each["items"] for each in assignments.answer(self.service, questions)]
        for node, pods in zip(nodes, answers, strict=True):
            self.known[node] = {each["id"]: each["revision"] for each in pods}
        return [pod for pods in answers for pod in pods]


@contextmanager
def decoded():
    found, decode = [], records.decode

    def noting(*row):
        found.append(workload := decode(*row))
        return workload

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "decode", noting)
        yield found


@pytest.fixture
def api(service):
    service.apply(queue("team", 100))
    registration.register_many(service, [arrival("a"), arrival("b")])
    service.submit(*names("w", 8), command=["true"])
    service.settle()
    api = Api(service)
    assert ["program" in pod for pod in api.ask("a", "b")] == [True] * 8
    return api


def test_an_idle_poll_reads_no_workload_and_renews_the_lease(service, api):
    (before,) = service.sql("SELECT max(seen_at) FROM agents")
    with decoded() as read, counted(service) as both:
        pods = api.ask("a", "b")
    with counted(service) as one:
        api.ask("a")

    assert ([pod["name"] for pod in pods], read) == (names("w", 8), [])
    assert one.statements == both.statements <= 5
    assert service.sql("SELECT min(seen_at) FROM agents")[0] > before


def test_a_poll_reads_only_the_workload_that_has_changed(service, api):
    pod = api.ask("a")[1]
    report = reports.Report("default", pod["name"], pod["uid"], PodReport(1, 0, False, None, True, None), 0, None)
    reports.take(service, "a", "a", [report], ADMIN)

    with decoded() as read:
        assert [each["started"] for each in api.ask("a")] == [False, True, False, False]
    assert [each.name for each in read] == [pod["name"]]


def test_measurements_share_a_transaction_and_read_no_workload(service, api):
    def report(node, agent, seconds, of=None):
        items = [{"id": id, "seconds": seconds, "cpuSeconds": 1} for id in api.known[of or node]]
        return measurements.Report(node, agent, list(map(PodMeasurement.model_validate, items)), ADMIN)

    reports = [report("a", "a", 20), report("a", "a", 10), report("b", "b", 30), report("b", "rival", 40)]
    with decoded() as read, counted(service) as cost:
        results = measurements.take_many(api.service, reports)
    assert (read, results[:3], type(results[3])) == ([], [None] * 3, NotRegistered)
    assert cost.statements <= 5

    measurements.take_many(api.service, [report("b", "b", 50, of="a")])
    totals = service.sql("SELECT node, seconds, count(*) FROM pod_measurements GROUP BY 1, 2 ORDER BY 1")
    assert totals == [("a", 20, 4), ("b", 30, 4)]


def test_each_process_hears_of_a_change_that_another_has_made(service, api):
    restarted = Api(service, dict(api.known))
    assert ["program" in pod for pod in restarted.ask("a")] == [False] * 4

    nodes.drain(service, "a")

    assert [pod["action"] for each in (api, restarted) for pod in each.ask("a")] == ["Stop"] * 8


def test_an_agent_that_missed_an_answer_gets_the_programs_again(api):
    del api.known["a"]

    assert ["program" in pod for pod in api.ask("a", "b")] == [True] * 4 + [False] * 4


def test_the_pods_of_a_node_that_asks_no_more_are_forgotten(api, monkeypatch):
    monkeypatch.setattr(node_pods, "SILENT_SECONDS", -1)
    with decoded() as read:
        for node in "aaab":
            api.ask(node)

    assert [each.name for each in read] == names("w", 8)[4:]


def asking(node, **known):
    return assignments.Question(node, node, None, known, 0)


def test_the_polls_of_idle_agents_read_together_and_any_other_at_once():
    polls, moments = IdlePolls(), set()
    for index, node in enumerate(names("n", 1000), 1):
        polls.note_answer(node, {"items": []}, now := index / 100)
        moments.add(moment := polls.first_read_at(asking(node), now))
        assert now <= moment <= now + 0.25
    polls.note_answer("slow", {"items": []}, 20)

    assert len(moments) == 40
    assert [polls.first_read_at(asking(node), 21.1) for node in ("n-999", "slow", "new")] == [21.1] * 3


@pytest.mark.parametrize(
    ("known", "notice", "reads_at"),
    [
        ({"pod": "1"}, "node/other", 5.25),
        ({"pod": None}, "logs/default/train", 5.25),
        ({"pod": "1"}, "node/n", 5.1),
        ({"pod": "1"}, "*", 5.1),
        ({}, "node/other", 5.1),
        ({"pod": "0"}, "node/other", 5.1),
    ],
)
def test_a_poll_reads_at_once_after_a_notice_between_polls_or_a_lost_answer(known, notice, reads_at):
    polls = IdlePolls()
    polls.note_answer("n", {"items": [{"id": "pod", "revision": "1"}]}, 5)
    polls.hear(notice)

    assert polls.first_read_at(asking("n", **known), 5.1) == reads_at


def test_a_poll_that_has_waited_is_freed_without_the_garbage_collector(service):
    async def wait_once():
        credential = await TokenCache(service, "admin").credential_for(b"admin")
        with Watcher(service, None, None).watch(credential, ["topic"], asyncio.Event().wait) as waiter:
            assert not await waiter.wait(asyncio.get_running_loop().time() + 0.05)
        left = weakref.ref(waiter)
        del waiter
        for _ in range(3):
            await asyncio.sleep(0)
        return left()

    gc.disable()
    try:
        assert asyncio.run(wait_once()) is None
    finally:
        gc.enable()


def test_agents_that_start_together_cost_one_revision_and_the_statements_of_one(service):
    service.apply(queue("team", 100))
    registration.register(service, *arrival("first"))
    with counted(service) as one:
        registration.register(service, *arrival("second", token("second")))
    revision = service.database.catalog.revision

    with counted(service) as many:
        results = registration.register_many(service, [arrival(each, token(each)) for each in names("n", 200)])

    assert [each["cordoned"] for each in results] == [False] * 200
    assert (many.statements, service.database.catalog.revision) == (one.statements, revision + 1)


def test_agents_that_come_back_together_make_no_revision_and_one_wake_up(service):
    service.apply(queue("team", 100))
    registration.register_many(service, arrivals := [arrival(each) for each in names("n", 20)])
    for each in arrivals:
        registration.leave(service, each.node, each.node, ADMIN)
    service.settle()
    revision = service.database.catalog.revision

    registration.register_many(service, arrivals)

    catalog = service.database.transaction(lambda each: each.catalog)
    assert [each.ready for each in catalog.fleet.machines.values()] == [True] * 20
    assert (catalog.revision, service.sql("SELECT count(*) FROM wakeups")) == (revision, [(1,)])


def outcomes(service, *arrivals):
    results = registration.register_many(service, arrivals)
    return [type(each) if isinstance(each, Exception) else None for each in results]


def test_each_agent_of_a_batch_is_refused_for_its_own_reason(service):
    assert outcomes(
        service,
        arrival("a"),
        arrival("a", agent="rival"),
        arrival("b", token("t")),
        arrival("c", token("t")),
        arrival("d", token("d"), namespaces=["other"]),
        arrival("e"),
    ) == [None, NodeTaken, None, Forbidden, Forbidden, None]
    assert service.sql("SELECT node, id FROM agents ORDER BY 1") == [("a", "a"), ("b", "b"), ("e", "e")]


def test_a_refused_change_of_the_configuration_fails_only_the_agent_that_asked_for_it(service):
    service.apply(queue("team", 100))
    registration.register(service, *arrival("a"))
    service.submit("w", command=["true"])
    service.settle()

    elsewhere = {"namespaces": ["other"]}
    assert outcomes(service, arrival("a", **elsewhere), arrival("b", **elsewhere)) == [Conflict, None]


def test_a_turn_of_the_event_loop_accepts_many_connections():
    accepted = []

    class Closing(asyncio.Protocol):
        def connection_made(self, transport):
            accepted.append(transport)
            transport.close()

    async def turns_to_accept(count):
        servers = [await asyncio.get_running_loop().create_server(Closing, "127.0.0.1", 0, backlog=count)]
        servers += await more_listeners(servers, Closing, None, count)
        with ExitStack() as clients:
            for server in servers:
                clients.callback(server.close)
            for _ in range(count):
                clients.enter_context(socket.create_connection(servers[0].sockets[0].getsockname()))
            turns = 0
            while len(accepted) < count:
                await asyncio.sleep(0)
                turns += 1
        return turns

    assert uvloop.run(turns_to_accept(100)) <= 10


def test_the_api_raises_its_limit_on_open_files():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    script = f"""
import resource
from queueing.api.open_files import raise_limit
resource.setrlimit(resource.RLIMIT_NOFILE, (256, {hard}))
raise_limit()
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""
    soft = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)

    assert soft >= (10_240 if hard == resource.RLIM_INFINITY else min(hard, 10_240))
