"""What a release has made public stays. README.md in this folder says how to record additions."""

from copy import deepcopy

import pytest

from tests.upgrades import interface

TEXT = {"type": "string"}
JOB = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Job"}}}}
STATUS = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Status"}}}}
DOCUMENT = {
    "paths": {
        "/jobs": {
            "post": {
                "operationId": "submit",
                "parameters": [{"in": "query", "name": "wait", "schema": {"type": "number", "default": 0}}],
                "requestBody": JOB,
                "responses": {"200": STATUS},
            }
        }
    },
    "components": {
        "schemas": {
            "Job": {"properties": {"queue": TEXT, "name": TEXT}, "required": ["queue"]},
            "Status": {"properties": {"state": TEXT | {"enum": ["On", "Off"]}, "why": TEXT}, "required": ["state"]},
        }
    },
}
ROUTE, SCHEMAS = "paths./jobs.post", "components.schemas"


def test_nothing_public_is_gone_or_changed(database_url):
    kept = interface.kept()

    assert {name.split()[0] for name in kept} == {"route", "schema", "view", "command", "exit", "client"}
    assert interface.breaks(kept, interface.current(database_url)) == []


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ("paths./jobs", {}, "route POST /jobs is gone"),
        (f"{ROUTE}.parameters", [], "query wait is gone"),
        (f"{ROUTE}.parameters", [{"in": "query", "name": "wait", "schema": {"type": "number"}}], "no longer default:0"),
        (f"{SCHEMAS}.Status.properties", {"state": TEXT}, "Status > why is gone"),
        (f"{SCHEMAS}.Status.properties.why", {"type": "integer"}, "why is no longer string"),
        (f"{SCHEMAS}.Status.properties.why", {"anyOf": [TEXT, {"type": "null"}]}, "why is no longer string"),
        (f"{SCHEMAS}.Status.properties.state.enum", ["On"], "no longer 'Off'"),
        (f"{SCHEMAS}.Status.required", [], "state is no longer always"),
        (f"{SCHEMAS}.Job.required", ["queue", "name"], "name has become required"),
        (f"{SCHEMAS}.Status.properties.state.enum", ["On", "Off", "Idle"], None),
        (f"{SCHEMAS}.Status.properties.since", TEXT, None),
        (f"{SCHEMAS}.Status.required", ["state", "why"], None),
        (f"{SCHEMAS}.Job.required", [], None),
        ("paths./more", DOCUMENT["paths"]["/jobs"], None),
    ],
)
def test_a_change_that_harms_a_caller_is_noticed_and_no_other(path, value, complaint):
    def described(document):
        return {name: set(filter(None, words)) for name, words in interface.of_openapi(document)}

    inner = changed = deepcopy(DOCUMENT)
    *steps, last = path.split(".")
    for step in steps:
        inner = inner[step]
    inner[last] = value

    found = interface.breaks(described(DOCUMENT), described(changed))

    assert any(complaint in each for each in found) if complaint else found == []
