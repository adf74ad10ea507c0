"""The OpenAPI document is valid, and a client that is generated from it can submit."""

from openapi_spec_validator import OpenAPIV31SpecValidator

from queueing import schemas
from tests.support.tenant import answer, published


def test_the_document_passes_a_validator():
    assert [error.message for error in OpenAPIV31SpecValidator(published()).iter_errors()] == []


def test_pod_sets_can_be_submitted_with_every_default_filled_in_as_generated_clients_do(tenant):
    def defaults(title):
        properties = published()["components"]["schemas"][title]["properties"]
        return {name: each["default"] for name, each in properties.items() if "default" in each}

    def counts(**fields):
        body = defaults("ShortForm") | {"namespace": tenant.name, "queue": tenant.name, **fields}
        workload = answer(tenant.http.post("/v1/workloads", json=body), schemas.Workload, 201)
        return [each["count"] for each in workload["podSets"]]

    tenant.open(0)
    pod_set = defaults("ShortPodSet") | {"requests": {"cpu": "1"}}

    assert counts(podSets=[pod_set | {"name": "driver"}, pod_set | {"name": "workers", "count": 4}]) == [1, 4]
    assert counts(requests={"cpu": "1"}) == [1]
