import pytest

from tests.manifests.builders import KUEUE, OLD_KUEUE, body, bundle, cluster_queue, group, manifest, refusal

QUOTA = "resourceGroups[0].flavors[0].resources[0]"
MIGRATION = "concurrentAdmissionPolicy.migration"
VARIANTS = f"{MIGRATION}.constraints.explicitVariants"
SEARCH_ALL = {"whenCanBorrow": "TryNextFlavor", "whenCanPreempt": "TryNextFlavor"}
TWO_GROUPS = [group(), group(["a100"], ["gpu"])]


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def racing(mode="TryPreferredFlavors", after=None, **constraints):
    return {
        "concurrentAdmissionPolicy": {"migration": {"mode": mode, "afterEviction": after, "constraints": constraints}}
    }


def variant(name="any", flavors=("spot",), **delays):
    return {"name": name, "allowedResourceFlavors": flavors, **delays}


def test_a_cluster_queue_is_stored_with_its_defaults_and_canonical_quantities():
    assert body(cluster_queue(resourceGroups=[group(nominalQuota=2.5)])) == {
        "apiVersion": KUEUE,
        "kind": "ClusterQueue",
        "metadata": {"name": "research"},
        "spec": {
            "resourceGroups": [group(nominalQuota="2500m")],
            "fairSharing": {"weight": "1"},
            "namespaceSelector": {},
            "queueingStrategy": "BestEffortFIFO",
            "preemption": {
                "withinClusterQueue": "Never",
                "reclaimWithinCohort": "Never",
                "borrowWithinCohort": {"policy": "Never"},
            },
            "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"},
        },
    }


def test_zeros_are_kept():
    preemption = {"reclaimWithinCohort": "Any", "borrowWithinCohort": {"maxPriorityThreshold": 0}}
    groups = [group(nominalQuota=0, borrowingLimit=0, lendingLimit=0)]
    spec = body(cluster_queue(cohortName="all", resourceGroups=groups, preemption=preemption))["spec"]
    assert spec["resourceGroups"] == [group(nominalQuota="0", borrowingLimit="0", lendingLimit="0")]
    assert spec["preemption"]["borrowWithinCohort"]["maxPriorityThreshold"] == 0


def test_an_absent_namespace_selector_serves_everyone_and_says_so():
    read = bundle(cluster_queue(namespaceSelector=None))
    assert read.manifests == bundle(cluster_queue()).manifests
    assert ["serves every namespace" in warning for warning in read.warnings] == [True]
    assert bundle(cluster_queue()).warnings == []


@pytest.mark.parametrize(("written", "stored"), [(0, "0"), ("250m", "0.25"), ("1k", "1000"), ("2n", "0.000000002")])
def test_a_weight_is_a_plain_decimal(written, stored):
    assert body(manifest("Cohort", fairSharing={"weight": written}))["spec"] == {"fairSharing": {"weight": stored}}


@pytest.mark.parametrize(
    ("field", "spec"),
    [
        ("queueingStrategy", {"queueingStrategy": "FIFO"}),
        ("cohortName", {"cohortName": "Not_A_Name"}),
        ("resourceGroups", {"resourceGroups": [group([name], [name]) for name in names("g", 17)]}),
        ("resourceGroups", {"resourceGroups": [group(names(g, 64), [g]) for g in "abcde"]}),
        ("resourceGroups", {"resourceGroups": [group([g], names(g, 64)) for g in "abcde"]}),
        ("resourceGroups[0]", {"resourceGroups": [group(names("f", 27), names("r", 19))]}),
        ("resourceGroups[0].flavors", {"resourceGroups": [group([])]}),
        ("resourceGroups[0].flavors", {"resourceGroups": [group(names("f", 65))]}),
        ("resourceGroups[0].coveredResources", {"resourceGroups": [group(resources=names("r", 65))]}),
        ("resourceGroups[0].coveredResources[1]", {"resourceGroups": [group(resources=["cpu", "cpu"])]}),
        ("resourceGroups[1].coveredResources[0]", {"resourceGroups": [group(), group(["other"])]}),
        ("resourceGroups[1].flavors[0].name", {"resourceGroups": [group(), group(resources=["gpu"])]}),
        (
            "resourceGroups[0].flavors[0].resources",
            {"resourceGroups": [group(resources=["cpu", "gpu"]) | {"coveredResources": ["gpu", "cpu"]}]},
        ),
        (f"{QUOTA}.nominalQuota", {"resourceGroups": [group(nominalQuota=None)]}),
        (f"{QUOTA}.nominalQuota", {"resourceGroups": [group(nominalQuota=-1)]}),
        (f"{QUOTA}.nominalQuota", {"resourceGroups": [group(nominalQuota="1E")]}),
        (f"{QUOTA}.borrowingLimit", {"resourceGroups": [group(borrowingLimit=0)]}),
        (f"{QUOTA}.lendingLimit", {"resourceGroups": [group(lendingLimit=1)]}),
        (f"{QUOTA}.lendingLimit", {"cohortName": "all", "resourceGroups": [group(lendingLimit="4001m")]}),
        ("flavorFungibility.preference", {"flavorFungibility": {"preference": "PreemptionOverBorrowing"}}),
        ("flavorFungibility.whenCanBorrow", {"flavorFungibility": {"whenCanBorrow": "Borrow"}}),
        ("preemption.borrowWithinCohort.policy", {"preemption": {"borrowWithinCohort": {"policy": "LowerPriority"}}}),
        ("fairSharing.weight", {"fairSharing": {"weight": "1n"}}),
        (
            "namespaceSelector.matchExpressions[0].operator",
            {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1"]}]}},
        ),
        (
            "namespaceSelector.matchExpressions[0].values",
            {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}},
        ),
        ("namespaceSelector.team", {"namespaceSelector": {"team": "ml"}}),
        (
            "admissionChecksStrategy.admissionChecks[1].name",
            {"admissionChecksStrategy": {"admissionChecks": [{"name": "a"}, {"name": "a"}]}},
        ),
        ("executionTime.defaultSeconds", {"executionTime": {"defaultSeconds": 2, "maximumSeconds": 1}}),
        ("executionTime.maximumSeconds", {"executionTime": {"maximumSeconds": 10**9}}),
        ("queueingStrategy", racing() | {"queueingStrategy": "StrictFIFO"}),
        ("resourceGroups", racing() | {"resourceGroups": TWO_GROUPS}),
        ("resourceGroups", racing() | {"resourceGroups": []}),
        ("resourceGroups", racing() | {"resourceGroups": [group(names("f", 17))]}),
        (f"{MIGRATION}.mode", racing(None)),
        (f"{MIGRATION}.afterEviction", racing(after="KeepFlavor")),
        (f"{MIGRATION}.constraints.lastAcceptableFlavorName", racing(lastAcceptableFlavorName="other")),
        (
            f"{MIGRATION}.constraints.lastAcceptableFlavorName",
            racing("HoldFirstAdmission", lastAcceptableFlavorName="spot"),
        ),
        (
            f"{MIGRATION}.constraints.lastAcceptableFlavorName",
            racing(lastAcceptableFlavorName="spot", explicitVariants=[variant()]),
        ),
        (VARIANTS, racing(explicitVariants=[])),
        (VARIANTS, racing(explicitVariants=[variant(name) for name in names("v", 17)])),
        (f"{VARIANTS}[1].name", racing(explicitVariants=[variant(), variant()])),
        (f"{VARIANTS}[0].allowedResourceFlavors[1]", racing(explicitVariants=[variant(flavors=["spot", "other"])])),
        (
            f"{VARIANTS}[0].maxDeleteDelaySeconds",
            racing("HoldFirstAdmission", explicitVariants=[variant(maxDeleteDelaySeconds=0)]),
        ),
        (
            "concurrentAdmissionPolicy.maxReservedVariants",
            {"concurrentAdmissionPolicy": {"migration": {"mode": "HoldFirstAdmission"}, "maxReservedVariants": 0}},
        ),
    ],
)
def test_a_cluster_queue_that_breaks_a_rule_is_refused_at_the_field(field, spec):
    refused = refusal(bundle, cluster_queue(**spec))
    assert (refused.status, refused.field) == (422, f"spec.{field}")
    assert refused.detail.startswith("ClusterQueue research")


def test_a_preference_is_kept_when_the_search_is_full():
    fungibility = SEARCH_ALL | {"preference": "PreemptionOverBorrowing"}
    assert body(cluster_queue(flavorFungibility=fungibility))["spec"]["flavorFungibility"] == fungibility


def test_a_cohort_needs_a_parent_for_limits_but_may_lend_more_than_its_own_quota():
    groups = [group(lendingLimit=9)]
    assert "spec.parentName" in refusal(bundle, manifest("Cohort", resourceGroups=groups)).detail
    assert body(manifest("Cohort", resourceGroups=groups, parentName="root"))["spec"]["parentName"] == "root"


def test_both_spellings_of_holding_are_stored_as_one():
    stored = body(cluster_queue(**racing("RetainFirstAdmission")))
    assert stored == body(cluster_queue(**racing("HoldFirstAdmission")))
    migration = {"mode": "HoldFirstAdmission", "afterEviction": "RaceAgain"}
    assert stored["spec"]["concurrentAdmissionPolicy"] == {"migration": migration}


def test_explicit_variants_allow_several_resource_groups():
    variants = [variant("both", ["spot", "a100"], createDelaySeconds=0, maxDeleteDelaySeconds=60)]
    spec = body(cluster_queue(resourceGroups=TWO_GROUPS, **racing(explicitVariants=variants)))["spec"]
    assert spec["concurrentAdmissionPolicy"]["migration"]["constraints"] == {"explicitVariants": variants}


def test_v1beta1_gives_the_same_body_as_v1beta2():
    old = cluster_queue(
        OLD_KUEUE,
        cohort="all",
        admissionChecks=["capacity"],
        flavorFungibility={"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"},
    )
    new = cluster_queue(
        cohortName="all",
        admissionChecksStrategy={"admissionChecks": [{"name": "capacity"}]},
        flavorFungibility={"whenCanPreempt": "MayStopSearch"},
    )
    assert body(old) == body(new)


def test_v1beta1_errors_name_the_field_as_it_was_written():
    assert refusal(bundle, cluster_queue(OLD_KUEUE, cohort="No")).field == "spec.cohort"
    both = cluster_queue(OLD_KUEUE, admissionChecks=["a"], admissionChecksStrategy={"admissionChecks": [{"name": "b"}]})
    assert refusal(bundle, both).field == "spec.admissionChecks"


@pytest.mark.parametrize(
    ("spec", "meant"),
    [
        ({"cohort": "all"}, "cohortName"),
        ({"queuingStrategy": None}, "queueingStrategy"),
        ({"preemption": {"within_cluster_queue": "Never"}}, "withinClusterQueue"),
        ({"stopPolicy": "hold"}, "Hold"),
    ],
)
def test_a_near_miss_gets_the_nearest_name(spec, meant):
    assert refusal(bundle, cluster_queue(**spec)).detail.endswith(f"did you mean {meant}?")


def test_a_check_on_a_flavor_that_the_queue_lacks_is_pointed_out():
    strategy = {"admissionChecks": [{"name": "capacity", "onFlavors": ["spto"]}]}
    (warning,) = bundle(cluster_queue(admissionChecksStrategy=strategy)).warnings
    assert "onFlavors names spto" in warning
