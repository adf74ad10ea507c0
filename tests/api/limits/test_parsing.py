import asyncio
import threading
from contextlib import nullcontext
from types import SimpleNamespace

from queueing.api import receiving
from tests.api.limits.extremes import aliased_affinity, nested_lists
from tests.support.tenant import problem


def test_heavy_bodies_share_one_thread_which_is_not_the_event_loops(monkeypatch):
    monkeypatch.setattr(receiving, "credential_of", lambda request: SimpleNamespace(large_body=nullcontext()))
    aliased = aliased_affinity("v").encode()

    async def thread_for(body):
        async def receive():
            return {"type": "http.request", "body": body}

        request = SimpleNamespace(scope={"headers": [(b"content-length", b"%d" % len(body))]}, receive=receive)
        return await receiving.parsed(request, lambda data: data == body and threading.current_thread())

    async def threads_for(*bodies):
        return await asyncio.gather(*map(thread_for, bodies))

    command, deep, flow = b'{"command": "make && rm *.o"}', b"[" * 8000 + b"&*", b'{"a": &a [1], "b": *a}'
    slight, light, *heavy = asyncio.run(
        threads_for(command, b" " * 2**20, deep, flow, *[aliased, b" " * (2**20 + 1)] * 4)
    )

    assert slight is threading.current_thread()
    assert len(set(heavy)) == 1 and len({slight, light, *heavy}) == 3


def test_the_files_of_an_apply_share_its_limits(stack):
    file = "files", ("f.yaml", f"kind: Secret\ndata: {nested_lists('x', 5)}")

    assert stack.http.post("/v1/apply", files=[file] * 8).status_code == 200
    problem(stack.http.post("/v1/apply", files=[file] * 9), 413, "f.yaml", "1,000,000 values")
