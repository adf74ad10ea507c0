import json

import pytest

from queueing.manifests import read_bundle, read_documents
from queueing.model.errors import Invalid
from tests.maintenance.windows import at, window

YAML = """\
apiVersion: queueing/v1
kind: MaintenanceWindow
metadata: {{name: m}}
spec:
  start: {}
  end: 2031-01-01T00:00:00Z
  flavors: [std]
"""


def read(**spec):
    manifest = window(0, 100, rack="r1")
    manifest["spec"] |= spec
    (found,) = read_bundle(read_documents(json.dumps(manifest).encode())).manifests
    return found


@pytest.mark.parametrize(
    "start", ["2030-01-01T00:00:00Z", "2030-01-01T02:00:00+02:00", "2029-12-31 18:30 -0530", '"2030-01-01t00:00z"']
)
def test_a_time_in_any_zone_is_stored_in_utc(start):
    (found,) = read_bundle(read_documents(YAML.format(start).encode())).manifests
    assert (found.rules.start, found.body["spec"]["start"]) == (at(0), "2030-01-01T00:00:00Z")


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"start": "2030-01-01T00:00:00"}, "spec.start: .* has no time zone"),
        ({"start": "2030-01-01"}, "not a date with a time of day"),
        ({"start": 1893456000}, "not a date with a time of day"),
        ({"start": "2030-02-30T00:00:00Z"}, "day .*range"),
        ({"start": "0001-01-01T00:00:00+02:00"}, "out of range"),
        ({"end": "2030-01-01T01:00:00+01:00"}, "spec.end must be after the start"),
        ({"end": None}, "spec.end is required"),
        ({"flavors": ["std"]}, "cannot be combined"),
        ({"nodeSelector": None}, "nodeSelector or flavors is required"),
        ({"nodeSelector": None, "flavors": ["a", "a"]}, r"flavors\[1\]"),
        ({"nodeSelector": "rack=r1"}, "must be a mapping"),
        ({"nodeSelector": {"matchLabels": {}}}, "has no requirements"),
        ({"nodeSelector": {"matchLabels": None}}, "has no requirements"),
        ({"nodeSelector": {"matchLabel": {"a": "b"}}}, "did you mean matchLabels"),
        ({"nodeSelector": {"rack": ["r1", "r2"]}}, "matchExpressions"),
        ({"leadTimeSeconds": -1}, "at least 0"),
    ],
)
def test_a_mistake_is_refused_by_name(spec, words):
    with pytest.raises(Invalid, match=words):
        read(**spec)


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        ({"rack": "r1"}, ["r1"]),
        ({"matchLabels": {"rack": "r2"}}, ["r2"]),
        ({"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["r1"]}]}, ["r2", None]),
        ({}, ["r1", "r2", None]),
    ],
)
def test_a_selector_is_plain_labels_or_a_label_selector_and_reads_back(selector, selected):
    found = read(nodeSelector=selector)
    assert [rack for rack in ("r1", "r2", None) if found.rules.selects({"rack": rack} if rack else {})] == selected
    assert read(**found.body["spec"]).rules == found.rules
