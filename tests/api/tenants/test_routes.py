"""The whole route table, with every role."""

import re

import pytest
from fastapi import APIRouter, Request

from queueing.api import app as assembly
from queueing.api.auth.permissions import needs, public, rights
from queueing.model.access import Right
from tests.api.tenants.acting import acting
from tests.support.tenant import problem

PUBLIC = {"/", "/static/{path:path}", "/docs", "/docs/{name}", "/openapi.json", "/healthz", "/readyz"}
W = "/v1/namespaces/{namespace}/workloads/{name}"
A = "/v1/namespaces/{namespace}/arrays/{name}"
# Written out apart from the routes' own declarations. Whatever is not here is for admins alone.
ALLOWED = {
    "submitter checker viewer agent bridge": ["GET /v1/whoami"],
    "bridge": [
        "PUT /v1/bridges/{name}(/nodes)?",
        "POST /v1/bridges/{name}/(changes|lookups|submissions|reports|summary)",
    ],
    "agent": ["PUT /v1/nodes/{name}/agent", "POST /v1/nodes/{name}/agent/(pods|reports|measurements|leave)"],
    "submitter checker viewer": [
        "GET /v1/(workloads|arrays|events)",
        f"GET ({W}|{A})(/dependencies|/pipeline)?",
        f"GET {W}(/events)?",
        f"GET {W}/measurements",
        "GET /v1/(admissionchecks|resourceflavors)(/{name})?",
    ],
    "submitter viewer": [
        "GET /v1/(settled|usage|metrics|overview|overview/history|localqueues)",
        f"GET {W}/(explain|logs)",
        "GET /v1/(budgets|clusterqueues|cohorts|workloadpriorityclasses|namespaces|configurations)(/{name})?",
        "GET /v1/(priorityclasses|clustertrainingruntimes)(/{name})?",
        "GET /v1/(limitranges|trainingruntimes|namespaces/{namespace}/(limitranges|trainingruntimes)(/{name})?)",
        "GET /v1/usage/(measured|idle-gpus)",
        "GET /v1/maintenancewindows(/{name})?",
        "GET /v1/clusterqueues/{name}/(pending|overview)",
        "GET /v1/(overview/nodes|overview/counts|nodes/{name}/overview)",
        "GET /v1/namespaces/{namespace}/localqueues(/{name}|/{name}/pending)?",
        "GET /v1/(nodes|topologies)(/{name})?",
        "GET /v1/(systemworkloads|namespaces/{namespace}/systemworkloads(/{name})?)",
    ],
    "submitter": [
        f"PATCH {A}",
        "POST /v1/(apply|workloads|workloads/batch|workloads/finish)",
        f"POST {W}/(finish|heartbeat|ready|release|requeue|abandon|stopped|deactivate|activate|rerun)",
        f"(POST {A}/(cancel|rerun)|DELETE {A})",
        f"(PATCH|DELETE) {W}",
    ],
    "checker": [
        f"POST {W}/checks/{{check}}",
        "(GET|POST) /v1/admissionchecks/{check}/machines",
        "(PATCH|DELETE) /v1/admissionchecks/{check}/machines/{name}",
    ],
}


def may(role, method, path):
    patterns = [each for roles, patterns in ALLOWED.items() if role in roles.split() for each in patterns]
    return role == "admin" or any(re.fullmatch(each, f"{method} {path}") for each in patterns)


def test_every_route_with_every_role_in_and_out_of_scope_and_without_a_token(site):
    own, other = site.tenant().open(), site.tenant().open()
    other.submit("nothing")
    before = other.get("nothing")
    callers = [(role, True, site.token(role, own)) for role in ("submitter", "checker", "viewer", "agent", "bridge")]
    callers += [(role, False, site.token(role)) for role in ("admin", "checker", "viewer", "agent")]
    table = [(method, route.path) for route, _ in rights(site.app) for method in route.methods]
    assert {path for _, path in table if not path.startswith("/v1/")} == PUBLIC
    table = [each for each in table if each[1] not in PUBLIC]
    assert len(table) > 55
    nobody = site.client(None)

    def ask(http, method, path, tenant, chunked=False):
        name = tenant.name if (method, path) == ("GET", "/v1/namespaces/{name}") else "nothing"
        url = path.format(namespace=tenant.name, name=name, check="c")
        body = None if method == "GET" else iter([b"{}"]) if chunked else b"{}"
        return http.request(method, url, content=body, params={"namespace": tenant.name, "timeout": 0})

    for method, path in table:
        # A POST of unknown length does not take the shortcut.
        for chunked in (False, True) if method == "POST" else (False,):
            problem(ask(nobody, method, path, own, chunked), 401)
            for role, is_scoped, http in callers:
                status = ask(http, method, path, own, chunked).status_code
                assert status in ((200, 404, 422) if may(role, method, path) else (403,)), (role, method, path)
                names_one = "{namespace}" in path or path in (
                    "/v1/events",
                    "/v1/settled",
                    "/v1/usage",
                    "/v1/usage/measured",
                    "/v1/usage/idle-gpus",
                    "/v1/namespaces/{name}",
                )
                if is_scoped and (names_one or (method == "GET" and path in ("/v1/workloads", "/v1/arrays"))):
                    problem(ask(http, method, path, other, chunked), 403)

    assert other.get("nothing") == before
    problem(nobody.get("/metrics"), 401)
    assert [http.get("/metrics").status_code for _, _, http in callers[:3]] == [200, 403, 200]


@pytest.mark.parametrize(
    ("path", "declare"), [("/v1/new", lambda it: it), ("/v1/new", public), ("/new", needs(Right.READ_WORK))]
)
def test_a_route_that_declares_no_right_or_a_wrong_one_stops_the_start(monkeypatch, path, declare):
    async def new(request: Request): ...

    router = APIRouter()
    router.add_api_route(path, declare(new))
    monkeypatch.setattr(assembly.health, "router", router)

    with pytest.raises(RuntimeError, match=path):
        assembly.create_app(None, "token")


def test_a_submitter_cannot_pass_its_own_check_and_a_checker_can(site):
    tenant = site.tenant()
    tenant.open(checks=[tenant.check])
    submitter, checker = (acting(tenant, site.token(role, tenant)) for role in ("submitter", "checker"))
    submitter.submit("a")
    site.settle()

    problem(submitter.post("a", f"checks/{tenant.check}", state="Ready"), 403, "submitter", "checker")
    assert checker.names(state="QuotaReserved") == ["a"]
    assert checker.do("a", f"checks/{tenant.check}", state="Ready")["state"] == "Admitted"
    problem(checker.post("a", "finish"), 403)
    tenant.do("a", "finish")

    assert [(each["type"], each.get("actor")) for each in submitter.events()["items"]] == [
        ("Submitted", submitter.http.name),
        ("QuotaReserved", None),
        ("CheckReported", checker.http.name),
        ("Admitted", checker.http.name),
        ("Finished", "admin"),
    ]
