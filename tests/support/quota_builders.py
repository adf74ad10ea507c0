"""Small builders for scheduling scenarios. Quota and requests are of cpu, unless they name their resources."""

from typing import NamedTuple

HOLD, MIGRATE = "HoldFirstAdmission", "TryPreferredFlavors"
BORROWS = {"within": "LowerPriority", "reclaim": "Any", "borrow": {"policy": "LowerPriority"}}
"""Keywords for `queue` that let it preempt while it borrows."""


class Quota(NamedTuple):
    nominal: int
    borrow: int | None = None
    lend: int | None = None


def _present(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def _manifest(kind, name, spec, **metadata):
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _by_resource(amount):
    return amount if isinstance(amount, dict) else {"cpu": amount}


def _resource(name, quota):
    nominal, borrow, lend = quota if isinstance(quota, Quota) else Quota(quota)
    return _present(name=name, nominalQuota=nominal, borrowingLimit=borrow, lendingLimit=lend)


def _groups(quota):
    """From `4`, `{"spot": 4}`, `{"spot": {"cpu": 4, "memory": 8}}` or a list of such groups. A 4 may be a Quota."""
    groups = quota if isinstance(quota, list) else [quota if isinstance(quota, dict) else {"std": quota}]
    return [
        {
            "coveredResources": list(_by_resource(next(iter(group.values())))),
            "flavors": [
                {"name": flavor, "resources": [_resource(*each) for each in _by_resource(amounts).items()]}
                for flavor, amounts in group.items()
            ],
        }
        for group in groups
    ]


def queue(
    name, quota, cohort=None, *, within=None, reclaim=None, borrow=None, minimum=None, weight=None, checks=None, **spec
):
    """A ClusterQueue with its flavors and a LocalQueue of its name. `checks` maps names to flavors, or None for all."""
    groups = _groups(quota)
    needed = [_present(name=check, onFlavors=flavors) for check, flavors in (checks or {}).items()]
    spec = _present(
        resourceGroups=groups,
        cohortName=cohort,
        preemption=_present(
            withinClusterQueue=within,
            reclaimWithinCohort=reclaim,
            borrowWithinCohort=borrow,
            minimumRuntimeSeconds=minimum,
        ),
        fairSharing=None if weight is None else {"weight": weight},
        admissionChecksStrategy={"admissionChecks": needed} if needed else None,
        **spec,
    )
    flavors = [_manifest("ResourceFlavor", each["name"], {}) for group in groups for each in group["flavors"]]
    return [*flavors, _manifest("ClusterQueue", name, spec), local_queue(name, name)]


def race(mode, *, cap=None, after_eviction=None, last=None, variants=None):
    """Keywords for `queue` that turn concurrent admission on."""
    constraints = _present(lastAcceptableFlavorName=last, explicitVariants=variants) or None
    migration = _present(mode=mode, afterEviction=after_eviction, constraints=constraints)
    return {"concurrentAdmissionPolicy": _present(migration=migration, maxReservedVariants=cap)}


def variant(name, *flavors, joins_after=None, leaves_after=None):
    delays = _present(createDelaySeconds=joins_after, maxDeleteDelaySeconds=leaves_after)
    return {"name": name, "allowedResourceFlavors": list(flavors), **delays}


def local_queue(name, cluster_queue, namespace="default", **spec):
    return _manifest("LocalQueue", name, {"clusterQueue": cluster_queue, **spec}, namespace=namespace)


def cohort(name, parent=None, quota=None, weight=None):
    sharing = None if weight is None else {"weight": weight}
    groups = None if quota is None else _groups(quota)
    return _manifest("Cohort", name, _present(parentName=parent, resourceGroups=groups, fairSharing=sharing))


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def check(name, **spec):
    return _manifest("AdmissionCheck", name, {"controllerName": "example.com/by-hand", **spec})


def webhook(name, **spec):
    """Pure scenarios only note its calls; nothing is sent."""
    hook = {"url": "http://127.0.0.1/hook", "secret": "whsec_" + "A" * 44}
    return check(name, controllerName="queueing/webhook", webhook=hook, **spec)


def configuration(**fields):
    return {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", **fields}


def pods_ready(timeout=60, *, block=False, **requeuing):
    wait = {"timeout": f"{timeout}s", "blockAdmission": block, "requeuingStrategy": requeuing}
    return configuration(waitForPodsReady=wait)


def budget(name, hours, period="Day", *, flavor=None, resource="cpu", **scope):
    spec = {
        **(scope or {"clusterQueue": "q"}),
        "period": period,
        "limits": [_present(resource=resource, flavor=flavor, hours=hours)],
    }
    return {"apiVersion": "queueing/v1", "kind": "Budget", "metadata": {"name": name}, "spec": spec}


def job(name, requests=1, queue="q", *, grace=None, limit=None, **fields):
    terms = _present(gracePeriodSeconds=grace, maximumExecutionTimeSeconds=limit)
    return _present(name=name, queue=queue, requests=_by_resource(requests), **terms | fields)
