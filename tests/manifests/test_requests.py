from typing import Literal

import pytest

from queueing.manifests import Count, Strict, read_label_selector, read_labels, read_model
from queueing.model.matching import Requirement
from tests.manifests.builders import refusal


class Item(Strict):
    pod_count: Count | None = None
    outcome: Literal["Succeeded", "Failed"] = "Succeeded"


class Request(Strict):
    items: list[Item]


@pytest.mark.parametrize(
    ("value", "detail"),
    [
        ([], "The request must be a mapping, not a list"),
        ({}, "The request: items is required; add it"),
        ({"items": [{"podcont": 1}]}, "The request: items[0].podcont is not a known field; did you mean podCount?"),
        ({"items": [{"x\x1b": 1}]}, "The request: items[0].x\\x1b is not a known field; use one of outcome, podCount"),
        ({"items": [{"podCount": -1}]}, "The request: items[0].podCount must be at least 0, not -1"),
        ({"items": [{"outcome": "failed"}]}, "The request: items[0].outcome cannot be 'failed'; did you mean Failed?"),
    ],
)
def test_any_request_body_is_refused_in_the_same_words(value, detail):
    assert refusal(read_model, Request, value, "The request").detail == detail


def test_null_means_absent():
    assert read_model(Item, {"podCount": 2, "outcome": None}, "The item") == Item(podCount=2)


def test_labels_are_checked():
    assert read_labels({"example.com/team": "ml", "run": 7}) == {"example.com/team": "ml", "run": "7"}
    assert refusal(read_labels, {"team": "m l"}).field == "labels.team"


def test_a_label_selector_has_kubectls_syntax():
    assert read_label_selector(" ") == ()
    assert read_label_selector("a=1, b == 2,c!=,d in (x, y),e notin(z),example.com/f,!g,h>3") == (
        Requirement("a", "In", ("1",)),
        Requirement("b", "In", ("2",)),
        Requirement("c", "NotIn", ("",)),
        Requirement("d", "In", ("x", "y")),
        Requirement("e", "NotIn", ("z",)),
        Requirement("example.com/f", "Exists"),
        Requirement("g", "DoesNotExist"),
        Requirement("h", "Gt", ("3",)),
    )


@pytest.mark.parametrize("text", ["a,,b", "=1", "a in x", "a in (x", "a>x", "a=b=c", "a=\0", "a b", "a," * 3000 + "a"])
def test_a_bad_label_selector_is_refused(text):
    assert refusal(read_label_selector, text).field == "labelSelector"
