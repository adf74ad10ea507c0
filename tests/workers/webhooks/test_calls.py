"""Single calls to a real hook, made and recorded in process."""

import asyncio
import base64
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from queueing.model.errors import Invalid
from queueing.service.config import describe
from queueing.service.operations import upkeep
from queueing.service.workloads import webhooks
from queueing.store.operations.migrate import migrate
from queueing.store.workloads import records
from queueing.workers import webhook_requests
from queueing.workers.webhooks import HookCaller
from tests.end_to_end.faults.locking import locked
from tests.support.interleaving import threads
from tests.support.queues import manifest, whole_queue
from tests.support.service import InProcess, finish, service
from tests.support.waiting import wait_until
from tests.upgrades import dumps
from tests.upgrades.population import START, at

__all__ = ["service", "threads"]

READY = 200, {"state": "Ready"}


def check(hook, secret=None, **spec):
    webhook = {"url": hook.url, "secret": hook.secret if secret is None else secret}
    return manifest("AdmissionCheck", "cloud", spec={"controllerName": "queueing/webhook", "webhook": webhook, **spec})


def reserve(service, hook, *names, **spec):
    flavor, _, *queues = whole_queue("team", {"spot": 10}, checks=["cloud"])
    service.apply([flavor, check(hook, **spec), *queues])
    service.submit(*names)
    service.settle()


def call_all(service):
    """One after another, with one client."""

    async def deliver():
        async with webhook_requests.new_client() as client:
            for delivery in webhooks.claim(service, [], 100):
                webhooks.record(service, delivery, await webhook_requests.deliver(client, delivery))

    asyncio.run(deliver())


def answering(status, header, value):
    def answer(call, handler):
        handler.send_response(status)
        handler.send_header(header, value)
        handler.send_header("content-length", "0")
        handler.end_headers()

    return answer


@pytest.fixture
def hook(new_hook):
    return new_hook()


def test_the_next_try_waits_as_long_as_retry_after_asks_within_an_hour(service, hook):
    in_ten_minutes = datetime.now(UTC) + timedelta(minutes=10)
    minutes = {
        "300": 5,
        format_datetime(in_ten_minutes, usegmt=True): 10,
        in_ten_minutes.ctime(): 10,
        "31536000": 60,
        "Sun, 06 Nov 1994 08:49:37 GMT": 0,
        "-300": 0,
        "soon": 0,
        "9" * 30: 0,
    }
    values = list(minutes)
    hook.provision = lambda call, handler: answering(429, "Retry-After", values[int(call["name"][1:])])(call, handler)
    reserve(service, hook, *(f"w{number}" for number in range(len(values))))

    call_all(service)

    waits = service.sql("SELECT due_at - now(), error FROM hook_calls ORDER BY body->>'name'")
    assert [round(wait / timedelta(minutes=1)) for wait, _ in waits] == list(minutes.values())
    assert {error for _, error in waits} == {"answered 429"}


def test_a_release_does_not_wait_for_the_retry_after_of_its_provision_but_for_its_own(service, hook):
    hook.provision = hook.release = answering(503, "Retry-After", "300")
    reserve(service, hook, "w")
    call_all(service)
    service.change("w", finish)

    call_all(service)

    assert [call["action"] for call in hook.calls] == ["provision", "release"]
    assert service.sql("SELECT due_at > now() + interval '4 min' FROM hook_calls") == [(True,)]


def test_no_call_carries_a_cookie_that_an_earlier_one_was_given(service, hook):
    def answer(call, handler):
        cookies.append(handler.headers["cookie"])
        answering(202, "Set-Cookie", "session=private; Path=/")(call, handler)

    cookies, hook.provision = [], answer
    reserve(service, hook, "a", "b")

    call_all(service)

    assert cookies == [None, None]


def test_while_a_secret_is_replaced_a_hook_with_either_accepts_the_call(service, hook):
    old, new = hook.secret, "whsec_" + base64.b64encode(b"n" * 32).decode()
    hook.provision = lambda *_: READY
    reserve(service, hook, "before", secret=[new, old])
    call_all(service)
    hook.secret = new
    service.submit("after")
    service.settle()
    call_all(service)
    assert service.states("before", "after") == ["Admitted", "Admitted"]

    (shown,) = describe.describe_all(service, "AdmissionCheck")
    assert "whsec_" not in str(shown)
    signatures = []
    hook.release = lambda call, handler: signatures.append(handler.headers["webhook-signature"].split()) or (204, b"")
    for name, applied in (("before", shown), ("after", check(hook))):
        service.apply([applied])
        service.change(name, finish)
        call_all(service)
    assert list(map(len, signatures)) == [2, 1]
    with pytest.raises(Invalid, match="must list 1 to 4 secrets"):
        service.apply([check(hook, secret=[])])


SILENCES = {
    "hangs up": lambda *_: None,
    "always fails": lambda *_: (500, b""),
    "accepts and never reports": lambda *_: (202, b""),
}


@pytest.mark.parametrize("silence", SILENCES)
def test_a_hook_that_gives_no_verdict_loses_the_reservation_after_fifteen_minutes(service, hook, silence):
    hook.provision = SILENCES[silence]
    reserve(service, hook, "w")
    call_all(service)
    assert "timeoutSeconds" not in service.sql("SELECT body->'spec' FROM objects WHERE name = 'cloud'")[0][0]
    (due_at, reserved_at), *_ = service.sql("SELECT due_at, reserved_at FROM workloads, variants")
    assert due_at == reserved_at + timedelta(minutes=15)

    with at(service, (due_at - START).total_seconds()):
        upkeep.fire_timers(service)

    assert [each["reason"] for each in service.events("w", "QuotaReleased")] == ["CheckTimeout"]


def test_a_reservation_from_before_the_default_gets_its_deadline_after_the_upgrade(empty_database_url):
    dumps.load("0011", empty_database_url)
    migrate(empty_database_url)
    upgraded, due_at = InProcess(empty_database_url), "SELECT due_at FROM workloads WHERE name = 'provisioning'"
    with closing(upgraded.database):
        assert upgraded.sql(due_at) == [(None,)]

        with at(upgraded, 60, settle=False):
            upgraded.settle()

        assert upgraded.sql(due_at) == [(START + timedelta(minutes=16),)]


def test_a_verdict_is_dated_after_what_it_had_to_wait_for(service, hook, threads, monkeypatch):
    hook.provision = lambda *_: READY
    reserve(service, hook, "w")
    lock, begun = records.try_lock, threads.pause(lambda: None)
    monkeypatch.setattr(records, "try_lock", lambda *arguments: begun() or lock(*arguments))
    calling = threads.start(call_all, service, until=begun)
    ((meanwhile,),) = service.sql("SELECT clock_timestamp()")

    begun.resume()

    calling.result()
    assert service.get("w")["admittedAt"] > meanwhile


def test_verdicts_about_locked_workloads_hold_up_no_other_and_count_afterwards(service, hook):
    stuck = ["stuck-1", "stuck-2", "stuck-3"]
    hook.provision = lambda *_: READY
    reserve(service, hook, *stuck)
    caller = HookCaller(service)
    try:
        with locked(service.database.url, *stuck):
            caller.call_due()
            wait_until(lambda: len(hook.calls) == 3)
            service.submit("a")
            service.settle()
            caller.call_due()
            wait_until(lambda: service.states("a") == ["Admitted"], timeout=4)

        wait_until(lambda: service.states(*stuck) == 3 * ["Admitted"])
    finally:
        caller.stop()
    assert len(hook.calls) == 4
