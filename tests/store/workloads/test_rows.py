"""Rows reach Postgres as they are, whether or not they share values."""

from random import Random
from types import SimpleNamespace

import pytest

from queueing.store import tables
from queueing.store.transaction import as_json
from queueing.store.workloads.rows import Columns

COLUMNS = Columns(tables.objects)
NAMES = ["a", "two\nlines", 'quo"te\\', "naïve 😀"]
BODIES = [None, {}, {"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1.0, "b": 2}, {"a": True, "b": 2}, {"text": "\n"}]


def received(service, objects):
    statement = f"SELECT kind, namespace, name, body::text, revision, has_ended FROM {COLUMNS.rows('rows')}"
    return service.database.statement(lambda transaction: transaction.rows(statement, rows=COLUMNS.of(objects)))


def row(**fields):
    usual = {"kind": "Node", "namespace": "", "name": "a", "body": None, "revision": 1, "has_ended": None}
    return SimpleNamespace(**usual | fields)


def test_any_mixture_of_shared_and_own_values_arrives_unchanged(service):
    draw = Random(0)
    choices = {"name": NAMES, "body": BODIES, "revision": [0, 1, -(2**63)], "has_ended": [None, False, True]}
    for _ in range(300):
        few = {name: draw.sample(values, draw.randint(1, 2)) for name, values in choices.items()}
        objects = [row(**{name: draw.choice(each) for name, each in few.items()}) for _ in range(draw.randint(1, 8))]

        assert received(service, objects) == [
            ("Node", "", it.name, None if it.body is None else as_json(it.body), it.revision, it.has_ended)
            for it in objects
        ]


@pytest.mark.parametrize("field", [{"name": "shared"}, {"body": {"shared": 1}}])
def test_a_value_that_all_rows_have_is_sent_once(field):
    assert COLUMNS.of(row(revision=number, **field) for number in range(100)).count("shared") == 1
