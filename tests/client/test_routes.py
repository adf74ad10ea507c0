"""The two clients against the real API."""

import asyncio
import inspect
import json
import subprocess
import sys
from itertools import islice

import pytest
import yaml

from queueing.client import AsyncClient, Client, Conflict, Invalid, NotFound, TimedOut, Workload, operations


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(operations, "PAGE", 2)
    for operation in (operations.workload_page, operations.event_page):
        monkeypatch.setitem(operation.__kwdefaults__, "limit", 2)


def test_importing_loads_no_server_library():
    script = "import sys, queueing.execution.runner; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    servers = {"sqlalchemy", "psycopg", "alembic", "celery", "redis", "fastapi", "uvicorn", "pydantic", "rattler"}
    assert "queueing.client" in loaded
    assert not {*servers, "api", "workers", "typer", "queueing.store"} & set(loaded)


def test_both_clients_have_the_same_methods():
    def surface(kind):
        names = [name for name in dir(kind) if not name.startswith("_")]
        return {name: inspect.signature(getattr(kind, name)).parameters for name in names}

    assert surface(Client) == surface(AsyncClient)
    assert list(surface(Client)["wait"])[:3] == ["self", "name", "state"]


def test_a_result_is_its_json_and_tolerates_a_newer_service(team):
    admitted = team.open().admit("a")
    assert (admitted.admission.flavors, admitted.admission.pod_sets["main"].count) == (["plain"], 1)
    assert admitted.created_at <= admitted.admitted_at and admitted.finished_at is None
    assert json.loads(json.dumps(admitted)) == yaml.safe_load(yaml.safe_dump(admitted)) == admitted.raw
    newer = Workload(admitted | {"state": "Hibernating", "carbon": 3})
    assert (newer.state, newer["carbon"]) == ("Hibernating", 3)


def test_objects_are_applied_read_and_deleted(team, client):
    team.open()
    assert client.get_object("clusterqueues", team.name)["status"]["pendingWorkloads"] == 0
    (local,) = client.list_objects("localqueues", namespace=team.name)
    assert [each.action for each in team.apply(local).results] == ["unchanged"]
    client.delete_object("localqueues", team.name, namespace=team.name)
    with pytest.raises(NotFound):
        client.get_object("localqueues", team.name, namespace=team.name)


def test_refusals_are_typed_and_name_the_field(team, client):
    team.open()
    assert [team.submit("a").created, team.submit("a").created] == [True, False]
    with pytest.raises(Conflict, match="other content"):
        team.submit("a", cpu=2)
    with pytest.raises(Invalid) as refusal:
        team.submit("b", queue="nowhere")
    assert refusal.value.field == "queue"
    with pytest.raises(TypeError, match="atempt"):
        team.finish("a", atempt=1)


def test_waiting_times_out_and_explain_says_why(team, client):
    team.open().admit("a")
    team.submit("b")
    with pytest.raises(TimedOut, match="still Pending"):
        client.wait("b", namespace=team.name, timeout=0.05)
    why = client.explain("b", namespace=team.name)
    assert (why.position, why.blockers[0].resource) == (1, "cpu")


def test_batches_lists_and_the_feed_span_pages(team, client, small_pages):
    team.open()
    names, cursor = list("abcde"), client.cursor()
    submitted = client.submit_many(team.workload(name, cpu=9) for name in [*names, "No Name"])
    assert [each.status for each in submitted] == [201] * 5 + [422]
    assert "name" in submitted[-1].error.detail
    assert [each.name for each in team.all()] == names
    events = list(islice(client.events(after=cursor, namespace=team.name), 5))
    assert [each.name for each in events] == names
    rest = client.events(after=events[1].cursor, namespace=team.name, follow=False)
    assert [each.name for each in rest] == names[2:]
    finished = client.finish_many({"namespace": team.name, "name": name} for name in [*names, "f"])
    assert [each.status for each in finished] == [200] * 5 + [404]


def test_unnamed_workloads_of_different_batches_are_different_workloads(team, client, small_pages):
    team.open()
    for _ in range(2):
        client.submit_many([team.workload(cpu=9)] * 5, idempotency_key=team.name)
    assert len(team.all()) == 5


def test_the_async_client_pages_waits_and_follows(team, stack, small_pages):
    async def scenario():
        async with AsyncClient(stack.url, stack.token) as client:
            feed = client.events(after=await client.cursor(), namespace=team.name)
            first = asyncio.ensure_future(anext(feed))
            await client.submit_many(team.workload(name) for name in "abc")
            assert (await first).type == "Submitted"
            await feed.aclose()
            assert (await client.wait("a", namespace=team.name, timeout=60)).state == "Admitted"
            assert [each.name async for each in client.list_workloads(namespace=team.name)] == list("abc")
            with pytest.raises(NotFound):
                await client.get_workload("d", namespace=team.name)

    team.open()
    asyncio.run(scenario())
