"""A catalog carries its index of who names whom from change to change."""

import random

import pytest

from queueing.manifests.compiler import from_body
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key

NAMES = ["a", "b", "c", "d"]


@pytest.mark.parametrize("seed", range(10))
def test_a_domain_has_exactly_its_queues_after_any_changes_and_cycles(seed):
    chance, catalog = random.Random(seed), Catalog()
    for revision in range(1, 60):
        kind, field = chance.choice([("ClusterQueue", "cohortName"), ("Cohort", "parentName")])
        body = chance.choice([None, {"spec": {}}, *({"spec": {field: name}} for name in NAMES)])
        key = Key(kind, "", chance.choice(NAMES))
        catalog = catalog.changed(revision, {key: body and from_body(key, body | {"metadata": {"name": key.name}})})

        queues = sorted(key.name for key in catalog.of_kind("ClusterQueue"))
        for domain in (f"{prefix}/{name}" for prefix in ("cohort", "queue") for name in NAMES):
            assert catalog.queues_of(domain) == [name for name in queues if catalog.scheduling_group_of(name) == domain]
