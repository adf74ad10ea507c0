"""Making tokens, and how every API process learns of them."""

import hashlib
import logging
import socket
import time
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from queueing import schemas
from queueing.api.auth import tokens as cache
from queueing.model.tokens import new_secret
from queueing.service.config import tokens
from tests.api.tenants.acting import acting, waiting_clients
from tests.support.tenant import answer, problem
from tests.support.waiting import wait_until

STREAM = {"Accept": "text/event-stream"}


@pytest.fixture
def readings(monkeypatch):
    """When each reading of the tokens began, by the process that made it."""
    times, roll = {}, tokens.roll

    def counted(service, known):
        times.setdefault(service, []).append(time.monotonic())
        return roll(service, known)

    monkeypatch.setattr(tokens, "roll", counted)
    return times


def test_a_token_is_shown_once_stored_as_a_digest_and_works_at_once_everywhere(site, second_site, caplog):
    caplog.set_level(logging.DEBUG)
    wanted = {"name": "vision-ci", "role": "submitter", "namespaces": ["b", "a", "b"], "expiresInSeconds": 3600}
    made = answer(site.http.post("/v1/tokens", json=wanted), schemas.NewToken, 201)
    secret = made.pop("token")

    identity = answer(second_site.client(secret).get("/v1/whoami"), schemas.Identity)

    assert identity == {
        "checks": None,
        "name": "vision-ci",
        "role": "submitter",
        "namespaces": ["a", "b"],
        "expiresAt": made["expiresAt"],
    }
    assert datetime.fromisoformat(made["expiresAt"]) - datetime.fromisoformat(made["createdAt"]) == timedelta(hours=1)
    assert made["createdBy"] == "admin"
    assert made in answer(site.http.get("/v1/tokens"), schemas.TokenList)["items"]
    ((digest, row),) = site.service.sql("SELECT digest, t::text FROM tokens t WHERE name = 'vision-ci'")
    assert digest == hashlib.sha256(secret.encode()).digest()
    problem(site.http.post("/v1/tokens", json=wanted), 409, "vision-ci")

    assert answer(second_site.http.delete("/v1/tokens/vision-ci"), schemas.Token) == made
    refusal = problem(second_site.client(secret).get("/v1/whoami"), 401)
    problem(site.http.delete("/v1/tokens/vision-ci"), 404, "vision-ci")
    assert secret not in f"{row} {refusal} {caplog.text}"


def test_the_token_from_the_environment_is_admin_and_stays(site):
    assert site.http.get("/v1/whoami").json() == {
        "checks": None,
        "name": "admin",
        "role": "admin",
        "namespaces": None,
        "expiresAt": None,
    }
    problem(site.http.post("/v1/tokens", json={"name": "admin", "role": "viewer"}), 409, "environment")
    problem(site.http.delete("/v1/tokens/admin"), 404, "QUEUEING_ADMIN_TOKEN")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"role": "submitter"}, "namespaces"),
        ({"role": "admin", "namespaces": ["a"]}, "namespaces"),
        ({"namespaces": []}, "namespaces"),
        ({"namespaces": ["*"]}, "namespaces[0]"),
        ({"namespaces": [""]}, "namespaces[0]"),
        ({"namespace": "a"}, "namespace"),
        ({"role": "root"}, "role"),
        ({"name": "A/B"}, "name"),
        ({"expiresInSeconds": 0}, "expiresInSeconds"),
        ({"expiresAt": "2001-01-01T00:00:00Z"}, "expiresAt"),
        ({"expiresAt": "9999-12-31T23:59:59-23:00"}, "expiresAt"),
        ({"expiresAt": "2099-01-01T00:00:00"}, "expiresAt"),
        ({"expiresAt": "2099-01-01T00:00:00Z", "expiresInSeconds": 5}, "expiresAt"),
    ],
)
def test_a_token_that_makes_no_sense_is_refused(site, fields, field):
    response = site.http.post("/v1/tokens", json={"name": "refused", "role": "viewer"} | fields)

    assert problem(response, 422)["field"] == field


def test_revoking_ends_what_is_open_on_another_process(site, second_site, pool):
    tenant = site.tenant().open(0)
    tenant.submit("a")  # No pass runs, so it never settles.
    made = site.token("submitter", tenant)
    http = second_site.client(made.token)
    urls = ["/v1/events?after=now&wait=25", f"{tenant.path('a')}?waitFor=Admitted", "/v1/settled"]
    polls = [pool.submit(http.get, url) for url in urls]
    stream = pool.submit(http.get, "/v1/events?after=now", headers=STREAM)
    wait_until(lambda: waiting_clients(second_site) == 4)
    with socket.create_connection(("127.0.0.1", second_site.port), 30) as slow:
        head = f"POST {tenant.path('a')}/finish HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {made.token}\r\n"
        slow.sendall(f"{head}Content-Length: 2\r\nExpect: 100-continue\r\n\r\n".encode())
        assert slow.recv(4096).startswith(b"HTTP/1.1 100")

        site.http.delete(f"/v1/tokens/{made.name}")

        for poll in polls:
            problem(poll.result(), 401, "revoked")
        assert "data:" not in stream.result().text
        slow.sendall(b"{}")
        assert slow.recv(4096).startswith(b"HTTP/1.1 401")
    problem(http.get("/v1/whoami"), 401)
    assert tenant.get("a")["state"] == "Pending"
    assert cache.READ_EVERY_SECONDS < cache.TRUSTED_SECONDS < 5


def test_a_token_expires_even_while_it_waits(site):
    ends = datetime.now(UTC) + timedelta(seconds=1)
    http = site.token("viewer", expiresAt=ends.isoformat())

    problem(http.get("/v1/events", params={"after": "now", "wait": 25, "namespace": "quiet"}), 401, "expired")

    assert datetime.now(UTC) >= ends
    problem(http.get("/v1/whoami"), 401, "expired")
    assert http.name in site.http.get("/v1/tokens").text


def test_known_tokens_cost_no_reading_and_unknown_ones_share_spaced_readings(own_site, readings, pool, monkeypatch):
    monkeypatch.setattr(cache, "READ_EVERY_SECONDS", 3600)
    monkeypatch.setattr(cache, "TRUSTED_SECONDS", 3600)
    site = own_site()
    http = site.token("viewer")

    assert {http.get("/v1/whoami").status_code for _ in range(20)} == {200}
    problem(site.client("not-even-the-right-form").get("/v1/whoami"), 401)
    times = readings[site.backend.token_cache._service]
    assert len(times) == 1

    strangers = [site.client(new_secret()) for _ in range(48)]
    assert {each.status_code for each in pool.map(lambda it: it.get("/v1/whoami"), strangers)} == {401}
    assert len(times) - 2 <= (times[-1] - times[1]) / (0.9 * cache.LEAST_PAUSE_SECONDS)
    assert len(site.backend.token_cache._credentials) == 1


def test_without_postgres_no_token_is_called_wrong_and_none_is_trusted_for_long(own_site, postgres, pool, monkeypatch):
    monkeypatch.setattr(cache, "READ_EVERY_SECONDS", 0.1)
    monkeypatch.setattr(cache, "TRUSTED_SECONDS", 1)
    site = own_site()
    tenant = site.tenant().open(0)
    known, unseen = acting(tenant, site.token("submitter", tenant)), site.client(new_secret())
    poll = pool.submit(known.http.get, "/v1/events?after=now&wait=25")
    wait_until(lambda: waiting_clients(site) == 1)
    name = site.service.database.url.rpartition("/")[2]

    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
            refusals = [poll.result(), known.http.get("/v1/whoami"), unseen.get("/v1/whoami")]
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

    for refusal in refusals:
        problem(refusal, 503, "Postgres")
        assert refusal.headers["retry-after"] == "1"
    known.submit("a")
    problem(unseen.get("/v1/whoami"), 401)
