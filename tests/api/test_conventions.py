"""What holds for every route."""

import re

import httpx2
import pytest

from queueing import schemas
from queueing.api.app import create_app
from queueing.model.events import EventType
from queueing.model.states import Reason
from queueing.schemas.base import fields_of
from tests.support.commands import ROOT
from tests.support.tenant import problem

MIB = 1024 * 1024


@pytest.fixture(scope="module")
def routes():
    paths = create_app(None, "token").openapi()["paths"]
    return [(method.upper(), path) for path, operations in paths.items() for method in operations]


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Basic {token}", "{token}", "Bearer {token}x"])
def test_every_v1_route_needs_the_token(stack, routes, header):
    headers = {"Authorization": header.format(token=stack.token)} if header else {}
    probes = [each for each in routes if not each[1].startswith("/v1/")]

    with httpx2.Client(base_url=stack.url, headers=headers, trust_env=False) as http:
        for method, path in set(routes) - set(probes):
            response = http.request(method, re.sub("{.*?}", "x", path))
            problem(response, 401, "token")
            assert response.headers["www-authenticate"] == "Bearer"
        assert {path: http.get(path).status_code for _, path in probes} == {"/healthz": 200, "/readyz": 200}


def test_unknown_routes_and_methods_are_problems(stack):
    problem(stack.http.get("/v1/queues"), 404, "/v1/queues", "/docs")
    problem(stack.http.put("/v1/apply"), 405, "PUT")
    assert stack.http.put("/v1/namespaces/a/workloads/b").headers["allow"] == "DELETE, GET, PATCH"


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("path", ["/v1/apply", "/v1/workloads"])
def test_a_body_past_the_limit_is_too_large(stack, path, chunked):
    chunks = 16 * [MIB * b" "] + [b"{}"]

    problem(stack.http.post(path, content=iter(chunks) if chunked else b"".join(chunks)), 413, "16 MiB")


def test_no_route_fails_on_a_body_that_is_not_what_it_takes(tenant, routes):
    tenant.open(0).submit("a")
    before = tenant.get("a")
    bodies = [b'{"a": ', b"\xff\x00\xfe", b'{"a": "\\u0000"}', 100 * b"[" + 100 * b"]", b"[7]", b'"text"', b'{"x": 1}']

    for method, path in routes:
        if method in ("POST", "PATCH"):
            for body in bodies:
                url = path.format(namespace=tenant.name, name="a", check="c")
                response = tenant.http.request(method, url, content=body)
                assert response.status_code in (400, 413, 422), (method, path, body, response.text)
                problem(response, response.status_code)

    assert tenant.get("a") == before


@pytest.mark.parametrize(
    ("url", "field"),
    [
        ("workloads?limit=1001", "limit"),
        ("workloads?limit=0", "limit"),
        ("workloads?state=Running", "state"),
        ("workloads?after=abc", "after"),
        ("workloads?namespace=%00", "namespace"),
        ("workloads?labelSelector=a%3D%27b", "labelSelector"),
        ("workloads?labelSelector=a%3D%00", "labelSelector"),
        ("namespaces/a/workloads/%00", "name"),
        ("namespaces/a/workloads/b?waitFor=Running", "waitFor"),
        ("namespaces/a/workloads/b?waitFor=Admitted&timeout=nan", "timeout"),
        ("events?after=-1", "after"),
        ("events?wait=3601", "wait"),
        ("settled?timeout=soon", "timeout"),
    ],
)
def test_a_bad_parameter_is_named(stack, url, field):
    assert problem(stack.http.get(f"/v1/{url}"), 422, field)["field"] == field


def test_answers_hold_no_field_that_the_schemas_lack(tenant):
    def unknown(value):
        if isinstance(value, schemas.Schema):
            fields = fields_of(type(value))
            inner = [each.__get__(value, type(value)) for each in fields]
            return value.keys() - {each.key for each in fields} | unknown(inner)
        values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return set().union(*map(unknown, values))

    tenant.open(mode="HoldFirstAdmission", checks=[tenant.check]).submit("a")
    tenant.settle()
    workload = tenant.do("a", f"checks/{tenant.check}", state="Ready", message="up", output={"a": 1})
    tenant.do("a", "finish")

    assert unknown(schemas.Workload.of(workload)) == {"count", "requests"}, "as submitted"
    assert unknown(schemas.EventPage.of(tenant.events())) == set()


def test_the_api_page_lists_every_route_field_event_type_and_reason(routes):
    page = (ROOT / "docs/reference/api.md").read_text()
    quoted = set(re.findall(r"[\w-]+", " ".join(re.findall("`([^`\n]+)`", page))))
    # These responses have pages of their own.
    elsewhere = (schemas.explanations.__name__, schemas.reports.__name__)
    models = [each for each in vars(schemas).values() if isinstance(each, type) and issubclass(each, schemas.Schema)]
    only_wake_ups = {Reason.LINE_CHANGED, Reason.CONTINUED, Reason.LINE_UNFINISHED}
    only_wake_ups |= {Reason.TIME_PASSED, Reason.BUDGET_SETTLED, Reason.SENT_BACK}

    words = {part for _, path in routes for part in path.split("/") if part and "{" not in part}
    words |= {each.key for model in models if model.__module__ not in elsewhere for each in fields_of(model)}
    words |= {*EventType, *Reason} - only_wake_ups

    assert words - quoted == set()
