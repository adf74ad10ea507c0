"""Stored manifests compile without being validated again."""

import pytest

from queueing.manifests import KINDS, compiler
from queueing.manifests.unvalidated import decoder_for
from queueing.model.config import rules
from queueing.model.config.manifest import CONFIGURATION, Key
from tests.manifests.builders import bundle, cluster_queue, configuration, group, refusal


def test_what_would_be_refused_as_new_input_still_loads():
    stored = cluster_queue(resourceGroups=[group(nominalQuota="4", lendingLimit="9")], fieldOfAnotherRelease=1)
    refusal(bundle, stored)

    queue = compiler.from_body(Key("ClusterQueue", "", "research"), stored).rules

    assert queue.quotas == {"spot/cpu": rules.Quota(4000, None, 9000)}


def test_a_field_that_is_not_stored_has_the_default_of_new_input():
    sparse = cluster_queue(resourceGroups=[])
    (applied,) = bundle(sparse).manifests
    assert compiler.from_body(applied.key, sparse).rules == applied.rules
    assert compiler.from_body(CONFIGURATION, configuration(admissionFairSharing={})).rules == rules.Configuration()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_all_its_fields_when_read_unvalidated(kind):
    model = KINDS[kind].model
    assert decoder_for(model)("{}").__struct_fields__ == tuple(model.model_fields)
