import threading

from tests.support.waiting import wait_until


def ready(instance):
    return 200, {"state": "Ready", "output": {"instance": instance}}


def test_three_hooks_race_one_wins_and_both_losers_are_released(stack, new_hook, new_queue):
    hooks, together = [new_hook() for _ in range(3)], threading.Barrier(3, timeout=30)
    for hook in hooks:
        # The barrier opens only if all three are being called at the same time.
        hook.provision = lambda call, _: (together.wait(), ready(f"i-{call['reservation']}"))[1]
    queue = new_queue(stack.http, hooks)

    queue.submit()
    workload = queue.admitted()

    winner = hooks.pop(queue.flavors.index(workload["pinnedFlavor"]))
    (won,) = winner.got("provision")
    assert workload["admission"]["outputs"] == {won["check"]: {"instance": f"i-{won['reservation']}"}}
    assert won["podSets"] == {"main": {"count": 1, "flavors": {"cpu": won["flavor"]}, "requests": {"cpu": "1"}}}
    for loser in hooks:
        (release,) = wait_until(lambda loser=loser: loser.got("release"))
        (provision,) = loser.got("provision")
        assert (release["reservation"], release["reason"]) == (provision["reservation"], "LostRace")
        assert release["output"] == {"instance": f"i-{provision['reservation']}"}
    assert winner.got("release") == []

    stack.http.post(f"{queue.path()}/finish").raise_for_status()
    (release,) = wait_until(lambda: winner.got("release"))
    assert (release["reservation"], release["reason"]) == (won["reservation"], "Finished")


def test_losers_are_released_although_the_worker_is_killed_in_between(new_stack, new_hook, new_queue):
    stack = new_stack(workers=1)
    winner, in_provision, in_release = hooks = [new_hook() for _ in range(3)]
    killed, delivered = threading.Event(), []

    def win(call, _):
        wait_until(lambda: in_provision.calls and in_release.calls)
        return ready("i-1")

    def release(call, _):
        if not killed.is_set():
            killed.wait(30)
            return None
        delivered.append(call["reservation"])
        return 204, b""

    winner.provision = win
    in_provision.provision = lambda call, _: killed.wait(30) and None
    in_provision.release = in_release.release = release
    queue = new_queue(stack.http, hooks, timeout=3)
    queue.submit()
    assert queue.admitted()["pinnedFlavor"] == queue.flavors[0]
    wait_until(lambda: in_release.got("release"))

    stack.workers[0].kill()
    killed.set()
    stack.workers[0].start()

    lost = {hook.got("provision")[0]["reservation"] for hook in (in_provision, in_release)}
    wait_until(lambda: set(delivered) == lost)
    assert len({call["id"] for call in in_release.got("release")}) == 1
    assert winner.got("release") == []


def test_a_preempted_workload_is_released_and_provisioned_anew(stack, new_hook, new_queue):
    hook = new_hook()
    hook.provision = lambda call, _: ready(call["name"])
    queue = new_queue(stack.http, [hook], quota=1, preemption={"withinClusterQueue": "LowerPriority"})
    queue.submit("low")
    queue.admitted("low")

    queue.submit("high", priority=1)
    queue.admitted("high")
    (release,) = wait_until(lambda: hook.got("release"))
    stack.http.post(f"{queue.path('high')}/finish").raise_for_status()

    assert (release["name"], release["reason"], release["output"]) == ("low", "InClusterQueue", {"instance": "low"})
    assert queue.admitted("low")["admission"]["attempt"] == 2
    assert len({call["reservation"] for call in hook.got("provision")}) == 3


def test_a_late_ready_does_not_admit_a_newer_reservation(stack, new_hook, new_queue):
    hook, answer = new_hook(), threading.Event()
    hook.provision = lambda call, _: (202, b"") if len(hook.calls) > 1 else answer.wait(30) and ready("late")
    queue = new_queue(stack.http, [hook])
    queue.submit()
    (first,) = wait_until(lambda: hook.got("provision"))
    report = f"{queue.path()}/checks/{first['check']}"
    stack.http.post(report, json={"state": "Retry", "reservation": first["reservation"]}).raise_for_status()
    second = wait_until(lambda: hook.got("provision")[1:])[0]
    assert hook.got("release") == []  # It may not overtake the call that is still open.

    answer.set()
    (release,) = wait_until(lambda: hook.got("release"))

    assert (release["reservation"], release["output"]) == (first["reservation"], {"instance": "late"})
    assert stack.http.post(report, json={"state": "Ready", "reservation": first["reservation"]}).status_code == 409
    assert queue.get()["state"] == "QuotaReserved"
    accepted = stack.http.post(report, json={"state": "Ready", "reservation": second["reservation"]})
    assert accepted.json()["state"] == "Admitted"


def test_hooks_are_called_without_redis_and_only_by_workers_of_their_queue(new_stack, new_hook, new_queue):
    stack, hook = new_stack(workers=0), new_hook()
    hook.provision = lambda call, _: ready("i-1")
    stack.add_worker("admission")
    queue = new_queue(stack.http, [hook])
    stack.redis.stop()
    queue.submit()
    assert stack.http.get("/v1/settled").json() == {"settled": True}
    assert (queue.get()["state"], hook.calls) == ("QuotaReserved", [])

    stack.add_worker("hooks")

    queue.admitted()
