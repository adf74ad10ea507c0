"""A response is its JSON, with typed attributes."""

import pickle
from datetime import UTC, datetime

import msgspec
import pytest

from queueing import schemas
from queueing.model.events import Event
from queueing.schemas.base import fields_of

NOON = datetime(2030, 1, 2, 12, tzinfo=UTC)


def test_the_client_reads_what_the_service_built():
    built = schemas.Variant(name="a", flavor=None, state="Pending", reservation=None, checks=[], podSets={})
    built.not_before = NOON
    built.checks = [schemas.Check(name="capacity", state="Pending")]

    read = schemas.Variant.of(msgspec.json.decode(msgspec.json.encode(built)))

    assert (read["notBefore"], read.not_before, built.not_before) == ("2030-01-02T12:00:00Z", NOON, NOON)
    assert (read.checks[0].name, read.checks[0].deadline, read.rejected) == ("capacity", None, False)
    assert read.keys() == {"name", "flavor", "state", "reservation", "checks", "podSets", "notBefore"}
    assert pickle.loads(pickle.dumps(read)).not_before == NOON


def test_absent_collections_read_as_empty_unless_null_has_a_meaning():
    assert schemas.DryRun.of({"podSets": None}).pod_sets == {}
    assert schemas.ItemResult.of({}).warnings == []
    assert schemas.Token.of({"namespaces": None}).namespaces is None


def test_a_sparse_response_leaves_out_what_is_none_or_empty_but_not_zero():
    blocker = schemas.Blocker("BudgetExceeded", "Wait.", pod_set="main", flavor="spot", nodes={}, available_hours=0.0)
    blocker.flavor = None

    assert blocker == {"reason": "BudgetExceeded", "message": "Wait.", "podSet": "main", "availableHours": 0}
    with pytest.raises(KeyError):
        blocker.flavour = "spot"


def test_a_field_whose_keyword_would_not_be_its_key_is_refused():
    with pytest.raises(TypeError, match="alias='clusterQueue'"):

        class Forgetful(schemas.Schema):
            cluster_queue: str


def test_a_stored_event_has_the_fields_of_the_response():
    assert {each.key for each in fields_of(schemas.Event)} == {"cursor", *Event.__struct_encode_fields__}
