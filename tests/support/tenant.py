"""One test's corner of a shared stack: a namespace, with queues and flavors that no other test knows."""

import json
import secrets
from functools import cache

import jsonschema_rs
import pytest

from queueing import schemas
from queueing.api.app import create_app
from queueing.schemas.base import title_of
from tests.support.queues import whole_queue


class Tenant:
    """Its namespace, LocalQueue and ClusterQueue are all called `name`. Each answer is held against its schema."""

    def __init__(self, http):
        self.http = http
        self.name = f"t{secrets.token_hex(4)}"
        self.reserved, self.spot, self.check = (f"{self.name}-{each}" for each in ("reserved", "spot", "capacity"))

    def manifests(self, quotas=1, **spec):
        """`quotas` is a number of cpus on spot, or such numbers by flavor."""
        quotas = quotas if isinstance(quotas, dict) else {self.spot: quotas}
        return whole_queue(self.name, quotas, namespace=self.name, **spec)

    def open(self, quotas=1, **spec):
        self.apply(self.manifests(quotas, **spec))
        return self

    def apply(self, manifests, **query):
        return answer(self.http.post("/v1/apply", json=manifests, params=query), schemas.Applied)

    def workload(self, name=None, cpu=1, **fields):
        named = {"name": name} if name else {}
        return {"namespace": self.name, "queue": self.name, "requests": {"cpu": cpu}, **named, **fields}

    def submit(self, name, **fields):
        return answer(self.http.post("/v1/workloads", json=self.workload(name, **fields)), schemas.Workload, 201)

    def batch(self, items, route="batch", **options):
        response = self.http.post(f"/v1/workloads/{route}", json={"items": items}, **options)
        return answer(response, schemas.BatchResults)["results"]

    def path(self, name):
        return f"/v1/namespaces/{self.name}/workloads/{name}"

    def get(self, name, **query):
        return answer(self.http.get(self.path(name), params=query), schemas.Workload)

    def wait_for(self, name, state):
        workload = self.get(name, waitFor=state, timeout=30)
        assert workload["state"] == state
        return workload

    def post(self, name, verb, **body):
        return self.http.post(f"{self.path(name)}/{verb}", json=body)

    def do(self, name, verb, **body):
        return answer(self.post(name, verb, **body), schemas.Workload)

    def page(self, **query):
        return answer(self.http.get("/v1/workloads", params={"namespace": self.name, **query}), schemas.WorkloadPage)

    def names(self, **query):
        return [each["name"] for each in self.page(**query)["items"]]

    def events(self, **query):
        return answer(self.http.get("/v1/events", params={"namespace": self.name, **query}), schemas.EventPage)

    def settle(self):
        response = self.http.get("/v1/settled", params={"namespace": self.name})
        assert answer(response, schemas.Settled) == {"settled": True}

    def states(self):
        """Once the workers have caught up."""
        self.settle()
        return {each["name"]: each["state"] for each in self.page()["items"]}


def answer(response, schema, status=200):
    assert response.status_code == status, response.text
    return conforming(response.json(), schema)


def conforming(value, schema):
    """Returns the JSON value, once it has passed the schema that the OpenAPI document publishes for that type."""
    _validator(title_of(schema)).validate(value)
    return value


@cache
def published():
    return create_app(None, "unused").openapi()


@cache
def _validator(title):
    root = {"$ref": f"#/components/schemas/{title}", "components": published()["components"]}
    return jsonschema_rs.Draft202012Validator(root, validate_formats=True)


def problem(response, status, *words):
    """The refusal, whose detail must hold the words."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    refusal = answer(response, schemas.Problem, status)
    assert refusal["status"] == status
    assert [word for word in words if word not in refusal["detail"]] == [], refusal["detail"]
    return refusal


def read_stream(lines, count):
    """The next server-sent events that carry data, each with its id."""
    found, id = [], None
    for line in lines:
        field, _, value = line.partition(": ")
        if field == "id":
            id = value
        elif field == "data":
            found.append((id, json.loads(value)))
            if len(found) == count:
                break
    return found


@pytest.fixture
def tenant(stack):
    return Tenant(stack.http)
