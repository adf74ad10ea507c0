from queueing.model.config.catalog import Catalog
from queueing.model.config.warnings import warnings_about
from tests.manifests.builders import bundle, group, manifest


def warnings(*objects):
    manifests = bundle(*objects).manifests
    catalog = Catalog().changed(1, {each.key: each for each in manifests})
    return [warning for each in manifests for warning in warnings_about(catalog, each.key)]


def test_a_cohort_hears_of_each_flavor_that_does_not_exist():
    cohort = manifest("Cohort", resourceGroups=[group(["a", "b", "c"])])
    assert warnings(cohort, manifest("ResourceFlavor", "b")) == [
        f"Cohort one: no queue can use its quota of {name} while ResourceFlavor {name} does not exist" for name in "ac"
    ]
    assert warnings(cohort, *(manifest("ResourceFlavor", name) for name in "abc")) == []


def test_a_missing_flavor_does_not_hide_a_cycle():
    one = manifest("Cohort", parentName="two", resourceGroups=[group()])
    flavor, cycle, _ = warnings(one, manifest("Cohort", "two", parentName="one"))
    assert "ResourceFlavor spot" in flavor
    assert "one -> two -> one" in cycle
