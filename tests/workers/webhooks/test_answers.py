import pytest

from tests.support.waiting import wait_until

READY = 200, {"state": "Ready"}


def hang(hook, handler):
    hook.closing.wait(30)


def trickle(hook, handler):
    handler.send_response(200)
    handler.end_headers()
    while not hook.closing.wait(0.05):
        handler.wfile.write(b" ")


FAULTS = {
    "hangs": (hang, "did not answer within 1 s"),
    "trickles": (trickle, "did not answer within 1 s"),
    "hangs up": (lambda *_: None, "could not be called"),
    "fails": (lambda *_: (500, {"state": "Ready"}), "answered 500"),
    "redirects": (lambda *_: (307, b""), "answered 307"),
    "sends a page": (lambda *_: (200, b"<html>\x00\xff"), "gave no verdict"),
    "sends nothing": (lambda *_: (200, b""), "gave no verdict"),
    "misspells": (lambda *_: (200, {"state": "Redy"}), "did you mean Ready"),
    "floods": (lambda *_: (200, b" " * (1 << 20)), "more than 64 KiB"),
}


def test_a_hook_that_misbehaves_harms_nothing_and_is_called_again(stack, new_hook, new_queue):
    cases = []
    for fault, complaint in FAULTS.values():
        hook = new_hook()
        hook.provision = lambda call, handler, hook=hook, fault=fault: fault(hook, handler)
        cases.append((hook, new_queue(stack.http, [hook], timeout=1), complaint))
        cases[-1][1].submit()

    for hook, queue, complaint in cases:
        wait_until(lambda queue=queue: queue.get()["variants"][0]["checks"])
        wait_until(
            lambda queue=queue, text=complaint: text in queue.get()["variants"][0]["checks"][0].get("message", "")
        )
        assert queue.get()["state"] == "QuotaReserved"
        hook.provision = lambda *_: READY

    for hook, queue, _ in cases:
        assert queue.admitted()["variants"][0]["checks"] == [{"name": queue.flavors[0], "state": "Ready"}]
        assert len(hook.calls) > 1
        assert len({(call["id"], call["path"]) for call in hook.calls}) == 1


def test_a_hook_that_hangs_on_many_calls_delays_neither_passes_nor_other_hooks(stack, new_hook, new_queue):
    slow, quick = new_hook(), new_hook()
    slow.provision = lambda call, handler: slow.closing.wait(60) and None
    quick.provision = lambda *_: READY
    flooded, quiet = new_queue(stack.http, [slow], timeout=60, quota=1000), new_queue(stack.http, [quick])
    items = [{"namespace": flooded.namespace, "queue": "main", "requests": {"cpu": 1}}] * 200
    stack.http.post("/v1/workloads/batch", json={"items": items}).raise_for_status()
    wait_until(lambda: len(slow.calls) >= 64)

    quiet.submit()

    quiet.admitted()
    assert len(slow.calls) < 200


@pytest.mark.parametrize(("answer", "state"), [("Retry", "Pending"), ("Rejected", "Inactive")])
def test_retry_and_rejected_give_the_quota_back(stack, new_hook, new_queue, answer, state):
    verdict = {"state": answer, "message": "sold out", "retryAfterSeconds": 3600, "output": {"disk": "d-1"}}
    hook = new_hook()
    hook.provision = lambda *_: (200, verdict)
    queue = new_queue(stack.http, [hook])

    queue.submit()
    (release,) = wait_until(lambda: hook.got("release"))

    workload = queue.get()
    assert (workload["state"], release["reason"]) == (state, workload["reason"])
    assert release["output"] == {"disk": "d-1"}
    assert "sold out" in workload["message"]
    assert ("notBefore" in workload["variants"][0]) == (answer == "Retry")


@pytest.mark.parametrize(("output", "added"), [(None, {}), ({"instance": "gone", "disk": "d-1"}, {"disk": "d-1"})])
def test_a_verdict_after_ready_loses_nothing_that_ready_gave(stack, new_hook, new_queue, output, added):
    hook = new_hook()
    hook.provision = lambda *_: (200, {"state": "Ready", "output": {"instance": "i-1"}})
    queue = new_queue(stack.http, [hook])
    queue.submit(gracePeriodSeconds=600)
    queue.admitted()
    (check,), whole = queue.flavors, {"instance": "i-1", **added}

    stack.http.post(f"{queue.path()}/checks/{check}", json={"state": "Rejected", "output": output}).raise_for_status()

    assert (queue.get()["state"], queue.get()["admission"]["outputs"]) == ("Evicting", {check: whole})
    stack.http.post(f"{queue.path()}/release", json={"attempt": 1}).raise_for_status()
    assert wait_until(lambda: hook.got("release"))[0]["output"] == whole


def test_after_a_retry_the_hook_is_asked_again_for_a_new_reservation(stack, new_hook, new_queue):
    hook = new_hook()
    hook.provision = lambda *_: READY if len(hook.calls) > 1 else (200, {"state": "Retry"})
    queue = new_queue(stack.http, [hook])

    queue.submit()
    queue.admitted()

    first, second = hook.got("provision")
    assert first["reservation"] < second["reservation"]


def test_a_release_is_repeated_until_it_is_taken_and_keeps_its_check_alive(stack, new_hook, new_queue):
    hook = new_hook()
    hook.provision, hook.release = lambda *_: READY, lambda *_: (503, b"")
    queue = new_queue(stack.http, [hook])
    queue.submit()
    queue.admitted()
    stack.http.delete(queue.path()).raise_for_status()
    stack.http.delete(f"/v1/namespaces/{queue.namespace}/localqueues/main").raise_for_status()
    stack.http.delete(f"/v1/clusterqueues/{queue.namespace}").raise_for_status()
    wait_until(lambda: hook.got("release"))
    check = f"/v1/admissionchecks/{queue.flavors[0]}"

    assert "undelivered release call" in stack.http.delete(check).json()["detail"]
    hook.release = lambda *_: (204, b"")
    wait_until(lambda: stack.http.delete(check).status_code == 200)


def test_the_secret_is_never_shown_and_survives_applying_what_get_returns(stack, new_hook, new_queue):
    hook = new_hook()
    hook.provision = lambda *_: READY
    queue = new_queue(stack.http, [hook])
    shown = stack.http.get(f"/v1/admissionchecks/{queue.flavors[0]}")
    assert hook.secret not in shown.text + stack.http.get("/v1/admissionchecks").text

    changed = shown.json()
    changed["spec"]["webhook"]["timeoutSeconds"] = 20
    assert stack.http.post("/v1/apply", json=changed).json()["results"][0]["action"] == "configured"
    queue.submit()

    queue.admitted()
    changed["metadata"]["name"] += "-new"
    assert stack.http.post("/v1/apply", json=changed).json()["field"] == "spec.webhook.secret"
