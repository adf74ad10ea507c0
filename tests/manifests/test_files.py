import copy
import json

import msgspec
import pytest
import yaml

from queueing.manifests import FreeForm, Strict, read_bundle, read_documents, read_model, read_submission, read_value
from queueing.model.errors import Invalid, TooLarge, Unreadable
from tests.manifests.builders import cluster_queue, manifest, refusal

OBJECTS = [manifest("ResourceFlavor", "spot"), cluster_queue()]
CLEAN = yaml.safe_dump_all(OBJECTS)


def applied(data, source=None):
    return read_bundle(read_documents(data, source))


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "joined with marks": b"---\n".join(yaml.safe_dump(each).encode("utf-8-sig") for each in OBJECTS),
    "comments and empty documents": f"# Zoë's\n---\n---\n{CLEAN}---\n# the end\n".encode(),
    "quoted numbers": CLEAN.replace(": 4", ': "4"').encode(),
    "decimal numbers": CLEAN.replace(": 4", ": 4.00").encode(),
    "flow style": yaml.safe_dump_all(OBJECTS, default_flow_style=True).encode(),
    "YAML array": yaml.safe_dump(OBJECTS).encode(),
    "JSON with tabs": json.dumps(OBJECTS, indent="\t").encode(),
    "JSON in UTF-16": json.dumps(OBJECTS).encode("utf-16"),
    "JSON Lines": "\n".join(map(json.dumps, OBJECTS)).encode(),
    "JSON documents": "\n---\n".join(map(json.dumps, OBJECTS)).encode(),
    "List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": OBJECTS, "metadata": {}}).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(form):
    assert len(applied(CLEAN.encode()).manifests) == 2
    assert applied(SAVED[form]) == applied(CLEAN.encode())


def test_a_typed_list_gives_its_kind_to_its_items():
    listed = {
        "apiVersion": OBJECTS[0]["apiVersion"],
        "kind": "ResourceFlavorList",
        "items": [{"metadata": {"name": "a"}}],
    }
    assert str(applied(json.dumps(listed).encode()).manifests[0].key) == "ResourceFlavor a"


def test_anchors_and_merges_are_expanded_and_own_keys_win():
    value = read_value(b"a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}\nd: *a\n'<<': text")
    assert value["c"] == {"x": 3, "y": 1, "z": 2}
    assert (value["d"], value["<<"]) == ({"x": 1, "y": 1}, "text")


@pytest.mark.parametrize("written", ["no", "on", "True", "true", "010", "1_000", "1.10", "1e3", "12e456", "2026-01-02"])
def test_an_unquoted_label_value_keeps_its_spelling(written):
    value = read_value(f"queue: team\nrequests: {{}}\nlabels:\n  v: {written}\n  {written}: x".encode())
    assert read_submission(value).labels == {"v": written, written: "x"}


def test_json_numbers_keep_their_spelling_and_all_their_digits():
    value = read_value(b'{"queue": "a", "labels": {"v": 1.10}, "requests": {"cpu": 1.00000000000000000001, "x": 1e3}}')
    submission = read_submission(copy.deepcopy(value))
    assert submission.labels == {"v": "1.10"}
    assert submission.pod_sets[0].requests == {"cpu": 1001, "x": 1000}


def test_free_form_values_hold_only_built_in_numbers():
    class Report(Strict):
        output: FreeForm

    report = read_model(Report, read_value(b'{"output": {"prices": [1.10]}}'), "The report")
    assert msgspec.json.encode(report.output) == b'{"prices":[1.1]}'


@pytest.mark.parametrize("written", ["010", "1:30", "1_000", "0x10", "1.5", "true", "1.00000000000000000001"])
def test_an_ambiguous_count_is_refused(written):
    value = read_value(f"queue: team\nrequests: {{}}\ncount: {written}".encode())
    assert refusal(read_submission, value).field == "count"


def test_older_yaml_booleans_count_where_a_boolean_is_expected():
    assert read_submission(read_value(b"queue: team\nrequests: {}\nactive: no")).active is False


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (b"a: 1\n---\na:\n\tb: 1", Unreadable, "f.yaml, document 2, line 4: YAML cannot be indented with tabs"),
        (b"a: 1\nb: 2\na: 3", Invalid, "line 3: the key 'a' is a duplicate of the one on line 1"),
        (b'{"a": 1,\n "a": 2}', Invalid, "line 2: the key 'a' is a duplicate"),
        (b'{"x": "\\ud83d\\ude00", "a": 1, "a": 2}', Invalid, "f.yaml"),
        (b'{"a": 1\n "b": 2}', Unreadable, "line 2, column 2: not valid JSON"),
        (b'{"a": [1, 2', Unreadable, "not valid JSON"),
        (b'// note\n{"a": 1,\n"b": 2}', Unreadable, "// comments"),
        (b'// note\n[\n {\n  "a": 1\n }\n]', Unreadable, "line 1: neither JSON nor YAML has // comments"),
        (b"a: !%ED%A0%80 1", Invalid, "a tag from here on is not valid text"),
        (b"%TAG ! %C0%80\n---\na: 1", Invalid, "a tag from here on is not valid text"),
        (b"```yaml\na: 1\n```", Unreadable, "Markdown fence"),
        ("a:\xa0b\nc: d".encode(), Unreadable, "no-break space"),
        (b"a: 1\nb: caf\xe9\n", Unreadable, "line 2: not valid UTF-8"),
        (b"a: 1\nb: \x1b[0m", Unreadable, "line 2: YAML allows no control characters"),
        (b"labels: {a: 1,5}", Invalid, "'1,5' is not a number"),
        (b"a: *missing", Invalid, "has no anchor"),
        (b"a: &loop [*loop]", Invalid, "has no anchor"),
        (b"a: {<<: 1}", Invalid, "merges mappings only"),
        (b"name: {{ name }}", Invalid, "template"),
        (b"a: !!python/tuple [1]", Invalid, "is not supported"),
        (b"a: 1\nb: x\0y", Invalid, "line 2: the text contains NUL"),
        (b'a: "\\0"', Invalid, "NUL"),
        (b'{"a": ["\\u0000"]}', Invalid, "a[0] contains NUL"),
        (b'{"\\ud800": 1}', Invalid, "surrogate"),
        (b'a: "\\ud800"', Invalid, "surrogate"),
        (b'{"a": NaN}', Invalid, "not a finite number"),
        (b'{"a": 1e999}', Invalid, "not a finite number"),
        (b"a: -.inf", Invalid, "not a finite number"),
        pytest.param(b"[" + b"9" * 5000 + b"]", Invalid, "too many digits", id="long number"),
    ],
)
def test_what_cannot_be_read_gets_its_cause_and_place(data, error, message):
    refused = refusal(read_documents, data, "f.yaml")
    assert type(refused) is error
    assert message in refused.detail
    assert type(refusal(read_value, data)) is error


def test_escapes_that_only_look_unstorable_are_kept():
    assert read_value(b'["\\ud83d\\ude00", "\\\\u0000"]') == ["\U0001f600", "\\u0000"]


@pytest.mark.parametrize("data", [b"", b"# nothing", b"a: 1\n---\nb: 2", b"{} {}"])
def test_a_body_is_exactly_one_value(data):
    assert isinstance(refusal(read_value, data), Unreadable)


def test_an_error_names_the_object_the_file_the_line_and_the_field():
    text = CLEAN.replace("nominalQuota: 4", "nominalQuota: 16GB")
    line = text[: text.index("16GB")].count("\n") + 1
    refused = refusal(applied, text.encode(), "queues.yaml")
    assert refused.field == "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota"
    assert refused.detail.startswith(
        f"ClusterQueue research (queues.yaml, document 2, line {line}): {refused.field}: '16GB' is not a quantity"
    )


@pytest.mark.parametrize("prefix", [b"", b"# YAML\n"])
def test_nesting_ends_at_64_levels(prefix):
    assert read_value(prefix + b"[" * 64 + b"]" * 64)
    for depth in (65, 100_000):
        assert "64 levels" in refusal(read_value, prefix + b"[" * depth + b"]" * depth).detail


def test_nesting_through_aliases_counts():
    chain = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70))
    assert "64 levels" in refusal(read_value, chain.encode()).detail


def test_aliases_count_as_all_that_they_stand_for():
    many = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
    assert "1,000,000 values" in refusal(read_value, many.encode()).detail
    long = f"a: &a {'x' * 2**20}\nb: [{'*a,' * 17}]"
    assert "16 MiB" in refusal(read_value, long.encode()).detail


def test_size_values_and_objects_are_limited():
    assert isinstance(refusal(read_value, b" " * (16 * 2**20 + 1)), TooLarge)
    assert "1,000,000 values" in refusal(read_value, b"[" + b"[]," * 10**6 + b"0]").detail
    most = read_documents(b"{}" * 10_000)
    assert len(most) == 10_000
    for data in (b"{}" * 10_001, b"- {}\n" * 10_001, json.dumps([{}] * 10_001).encode()):
        assert isinstance(refusal(read_documents, data), TooLarge)
    assert isinstance(refusal(read_bundle, most + most[:1]), TooLarge)
