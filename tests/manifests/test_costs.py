"""Inputs that would cost far more than their size, or be stored as something that cannot be read back."""

import json

import msgspec
import pytest
from pydantic import ValidationError

from queueing.manifests import ShortForm, read_bundle, read_documents, read_files, read_model, read_value
from queueing.manifests.check_reports import Verdict
from queueing.manifests.kinds.quotas import Cohort
from queueing.manifests.workloads.jobs import Workload
from queueing.model.errors import TooLarge, Unreadable
from tests.api.limits.extremes import affinity, nested_lists, with_unknown_fields
from tests.manifests import builders as make
from tests.manifests.builders import refusal

SIX_HUNDRED_THOUSAND = {
    "json": json.dumps({"a": [0] * 600_000}),
    "yaml": f"a: {nested_lists('x', 5)}\nb: [{'*a5,' * 5}]",
}


@pytest.mark.parametrize("first", SIX_HUNDRED_THOUSAND)
@pytest.mark.parametrize("second", SIX_HUNDRED_THOUSAND)
def test_files_share_the_limit_on_values(first, second):
    files = [(SIX_HUNDRED_THOUSAND[form].encode(), form) for form in (first, second)]

    assert len(read_files(files[:1])) == 1
    refused = refusal(read_files, files)
    assert isinstance(refused, TooLarge) and "1,000,000 values" in refused.detail


def test_files_share_the_limit_on_what_aliases_expand_to():
    nine_mib = f"a: &a {'x' * 2**16}\nb: [{'*a,' * 143}]".encode(), "f.yaml"

    assert len(read_files([nine_mib])) == 1
    assert "16 MiB" in refusal(read_files, [nine_mib] * 2).detail


def test_no_file_is_read_once_there_are_too_many_objects():
    files = iter([(b"{}" * 6000, "f.json")] * 3)

    assert "10,000 objects" in refusal(read_files, files).detail
    assert len(list(files)) == 1


@pytest.mark.parametrize(
    ("model", "value"),
    [
        (ShortForm, {"queue": "a", "podSets": [{"affinity": affinity(3, 3, 1, "_")}] * 3}),
        (Workload, {"spec": {"queueName": "a", "podSets": [{"template": {"spec": {"containers": [1] * 3}}}] * 3}}),
        (Cohort, {"metadata": {"name": "a"}, "spec": {"resourceGroups": [make.group("abc", nominalQuota=-1)] * 3}}),
    ],
)
def test_errors_do_not_multiply_through_nested_lists(model, value):
    with pytest.raises(ValidationError) as caught:
        model.model_validate(value)
    assert caught.value.error_count() == 1


def test_warnings_are_cut_short_and_say_so():
    one = with_unknown_fields(1, containers=1)
    many = [one | {"metadata": {"name": f"w{n}"}} for n in range(200)]

    *shown, last = make.bundle(one).warnings
    assert len(shown) == 50 and last.startswith("Workload train has more than 50 warnings")
    *shown, last = make.bundle(*many).warnings
    assert len(shown) == 10_000 and last.startswith("The input has more than 10,000 warnings")


def test_a_manifest_that_would_be_stored_too_large_is_refused_as_a_whole():
    refused = refusal(make.bundle, make.job(pod={"affinity": affinity(1, 4, 256, "v" * 63)}))

    assert refused.detail.startswith("Job train (document 1, item 1) would be stored as") and refused.field is None


@pytest.mark.parametrize("sign", ["", "-"])
def test_an_output_that_is_accepted_can_be_read_back(sign):
    def read(digits):
        text = f'{{"state": "Ready", "output": {{"a": [{sign}{"9" * digits}]}}}}'
        return read_model(Verdict, read_value(text.encode()), "The report").output

    assert msgspec.json.decode(msgspec.json.encode(read(308))) == read(308)
    for digits in (309, 4300):
        assert "output holds a number of more than 308 digits" in refusal(read, digits).detail


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_lone_surrogate_that_is_not_escaped_does_not_decode(encoding):
    refused = refusal(read_value, 'a: 1\nb: "\ud800"'.encode(encoding, "surrogatepass"))

    assert isinstance(refused, Unreadable) and "line 2: not valid UTF-8, UTF-16 or UTF-32" in refused.detail


def test_the_lines_of_a_mapping_that_was_merged_away_are_given_to_no_other():
    text = f"""\
apiVersion: {make.KUEUE}
kind: LocalQueueList
items:
- metadata: {{name: a}}
- {{metadata: {{name: b}}, spec: {{clusterQueue: a}}, <<: [{"{spec: 1}," * 10}]}}
"""

    assert "item 1, line 4): spec is required" in refusal(read_bundle, read_documents(text.encode())).detail
