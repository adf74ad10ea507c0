"""Each row of docs/reference/limits.md is true: the service takes that much, and refuses one more as it says."""

import json
import re
from typing import NamedTuple

import pytest

from queueing.api import bodies, heads, long_polling, wire
from queueing.api.routes import configuration
from queueing.cli.inputs import files
from queueing.manifests import Strict, bundle, read_submission, strict, usage_query
from queueing.manifests.formats import values
from queueing.manifests.kinds import admission_checks
from queueing.manifests.workloads.commands import MAX_EXPANDED_CHARACTERS
from queueing.manifests.workloads.pipelines import MAX_ARRAY_BYTES
from queueing.model.arrays import MAX_INDEX
from queueing.model.errors import Invalid
from queueing.service.pipelines.names import _LONGEST_ARRAY_NAME, MAX_ARRAY_VARIANTS
from queueing.workers import webhook_requests
from tests.api.limits.extremes import affinity, cohort_chain, labels, pod_sets
from tests.maintenance.windows import window
from tests.manifests import builders as make
from tests.support.commands import ROOT
from tests.support.tenant import problem

PAGE = (ROOT / "docs/reference/limits.md").read_text(encoding="utf-8")


class Row(NamedTuple):
    most: int | None
    beyond: str


def _rows():
    for line in PAGE.partition("\n## ")[0].splitlines():
        if line.startswith("| ") and not line.startswith("| Of "):
            _, what, most, beyond = (re.sub(r"\[(.*?)\]\(.*?\)", r"\1", cell).strip() for cell in line[1:-1].split("|"))
            number = re.fullmatch(r"([0-9,]+) ?(KiB|MiB)?", most)
            size = number and int(number[1].replace(",", "")) * {None: 1, "KiB": 2**10, "MiB": 2**20}[number[2]]
            yield what, Row(size, beyond)


ROWS = dict(_rows())


# Each of these gives a method, a path and the options of a request. None of them stores a manifest or a workload.


def applying(text):
    return "POST", "/v1/apply?dryRun=true", {"content": text if isinstance(text, str) else json.dumps(text)}


def ignored(value):
    """As an object of a kind that is passed over."""
    return applying(f'{{"kind":"Secret","data":{value}}}')


def submitting(**fields):
    """It is read in full, and then refused for its queue."""
    return "POST", "/v1/workloads", {"json": make.short(**{"queue": "absent"} | fields)}


def job(**fields):
    return "POST", "/v1/workloads", {"json": make.job({make.QUEUE_LABEL: "absent"}, **fields)}


def app_wrapper(components):
    wrapped = [{"template": make.job()}, *[{"template": {"kind": "Service"}}] * (components - 1)]
    kind = {"apiVersion": "workload.codeflare.dev/v1beta2", "kind": "AppWrapper", "spec": {"components": wrapped}}
    return "POST", "/v1/workloads", {"json": make.job({make.QUEUE_LABEL: "absent"}) | kind}


def reporting(**fields):
    return "POST", "/v1/namespaces/absent/workloads/absent/checks/c", {"json": {"state": "Ready", **fields}}


def registering(**fields):
    """Its node is no flavor's, and has nothing to offer."""
    body = {"agent": "id", "namespaces": ["absent"], "allocatable": {}, **fields}
    return "PUT", "/v1/nodes/at-the-limit/agent", {"json": body}


def pod_reporting(count=1, **fields):
    item = {"namespace": "absent", "name": "absent", "uid": "u", "attempt": 1, "rank": 0, **fields}
    return "POST", "/v1/nodes/at-the-limit/agent/reports", {"json": {"agent": "id", "items": [item] * count}}


def measuring(count=1, **fields):
    item = {"id": "absent", "seconds": 1, "cpuSeconds": 1, **fields}
    return "POST", "/v1/nodes/at-the-limit/agent/measurements", {"json": {"agent": "id", "items": [item] * count}}


def patching(**fields):
    return "PATCH", "/v1/namespaces/absent/workloads/absent", {"json": fields}


def getting(path, **query):
    return "GET", f"/v1/{path}", {"params": query}


def queue(**spec):
    return applying(make.cluster_queue(**spec))


def quotas(flavors, resources, kind="Cohort"):
    """A group for each number of flavors and of resources."""
    groups = [
        make.group(names(each, f"f{at}-"), names(covered, f"r{at}-"))
        for at, (each, covered) in enumerate(zip(flavors, resources, strict=True))
    ]
    return applying(make.manifest(kind, resourceGroups=groups))


def check(**spec):
    return applying(make.manifest("AdmissionCheck", **{"controllerName": "example.com/c"} | spec))


def webhook(**fields):
    return check(
        controllerName="queueing/webhook", webhook={"url": "http://hook.invalid/", "secret": make.SECRET} | fields
    )


def node(**parts):
    return applying({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one"}, **parts})


def system(name="one", **fields):
    pod_set = {"name": "main", "requests": {"cpu": 1}, **fields}
    manifest = make.manifest("SystemWorkload", name, "queueing/v1", queue="absent", podSets=[pod_set])
    return applying(manifest)


def budget(resources, hours=1):
    limits = [{"resource": each, "hours": hours} for each in resources]
    return applying(make.manifest("Budget", version="queueing/v1", namespace="absent", period="Day", limits=limits))


def avoiding(count=1, kind="required", **fields):
    term = {"labelSelector": {}, "topologyKey": "rack", **fields}
    terms = [term if kind == "required" else {"weight": 1, "podAffinityTerm": term}] * count
    return submitting(affinity={"podAntiAffinity": {f"{kind}DuringSchedulingIgnoredDuringExecution": terms}})


def race(variants):
    return {"migration": {"mode": "HoldFirstAdmission", "constraints": {"explicitVariants": variants}}}


def names(count, prefix="n"):
    return [f"{prefix}{n}" for n in range(count)]


def in_parts(total, size):
    return [size] * (total // size) + [total % size] * bool(total % size)


def aliased_text(characters):
    keys_and_kind, size = len("kindSecretabc"), 2**16
    copies, rest = divmod(characters - keys_and_kind, size)
    return applying(f"kind: Secret\na: &a {'x' * size}\nb: [{'*a,' * (copies - 1)}]\nc: {'x' * rest}")


def stored_as(size):
    def build(padding):
        spread = affinity(1, 4, 244, "v" * 63)
        (term,) = spread["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        longer = [*in_parts(padding, 62), *[0] * 30][:30]
        term["matchExpressions"] += [{"key": "k", "operator": "In", "values": ["v" + "v" * each for each in longer]}]
        return submitting(affinity=spread)

    least = len(json.dumps(read_submission(build(0)[2]["json"]).document, separators=(",", ":")))
    return build(size - least)


ANY_TAINT = {"operator": "Exists"}
REQUESTS = {
    "Entries of `after`": [lambda n: submitting(after=[{"name": each} for each in names(n)])],
    "Elementwise entries of `after`": [
        lambda n: submitting(array={"indexes": "0"}, after=[{"name": each, "elementwise": True} for each in names(n)])
    ],
    "`retries`": [lambda n: submitting(retries=n)],
    "`retryOnExitCodes`": [lambda n: submitting(retries=1, retryOnExitCodes=list(range(n)))],
    "`outcomes` of a rerun": [
        lambda n: ("POST", "/v1/namespaces/absent/arrays/absent/rerun", {"json": {"outcomes": ["Failed"] * n}})
    ],
    "Elements of an array, and of all arrays in one request": [lambda n: submitting(array={"indexes": f"1-{n}"})],
    "Characters of an array's `indexes`": [lambda n: submitting(array={"indexes": "1".ljust(n)})],
    "Body, declared or chunked": [lambda n: applying('{"kind":"Secret"}'.ljust(n))],
    "Levels of nesting": [
        lambda n: ignored("[" * (n - 1) + "]" * (n - 1)),
        lambda n: applying("kind: Secret\ndata:\n" + "- " * (n - 1) + "x"),
    ],
    "Values": [lambda n: ignored(f"[{'0,' * (n - 3)}0]")],
    "Text, with YAML aliases expanded": [aliased_text],
    "YAML `%TAG` directives in a file": [
        lambda n: applying("".join(f"%TAG !{name}! x\n" for name in names(n)) + "---\nkind: Secret")
    ],
    "Fields of one mapping in a manifest": [lambda n: job(pod={"containers": [dict.fromkeys(names(n))]})],
    "`items` of a batch": [
        lambda n, route=route: ("POST", f"/v1/workloads/{route}", {"json": {"items": [0] * n}})
        for route in ("batch", "finish")
    ],
    "Objects in an apply": [lambda n: applying([{"kind": "Secret"}] * n)],
    "`limit`": [
        lambda n, path=path: getting(path, limit=n, namespace="absent")
        for path in ("workloads", "events", "clusterqueues/absent/pending")
    ],
    "`offset`": [lambda n: getting("clusterqueues/absent/pending", offset=n)],
    "Seconds of `timeout` or `wait`": [lambda n: getting("namespaces/absent/workloads/absent", timeout=n)],
    "Characters of `labelSelector`": [lambda n: getting("workloads", labelSelector="absent".ljust(n))],
    "Requirements in `labelSelector`": [lambda n: getting("workloads", labelSelector=",".join(names(n)))],
    "A number after `>` or `<` in `labelSelector`": [lambda n: getting("workloads", labelSelector=f"absent>{n}")],
    "Characters of a name": [
        lambda n: submitting(name="a" * n),
        lambda n: applying(make.manifest("Cohort", "a" * n)),
        lambda n: getting(f"cohorts/{'a' * n}"),
    ],
    "Characters of a namespace's or a pod set's name": [
        lambda n: submitting(namespace="a" * n),
        lambda n: patching(reclaimablePods={"a" * n: 1}),
        lambda n: submitting(requests=None, podSets=[{"name": "a" * n, "requests": {}}]),
    ],
    "Characters of `generateName`": [lambda n: submitting(generateName="a" * n)],
    "`labels`, and entries of `nodeSelector` or `matchLabels`": [
        lambda n: submitting(labels=labels(n)),
        lambda n: submitting(nodeSelector=labels(n)),
        lambda n: queue(namespaceSelector={"matchLabels": labels(n)}),
    ],
    "Characters of a label's value, or of its key after the prefix": [
        lambda n: submitting(labels={"a": "a" * n}),
        lambda n: submitting(labels={"example.com/" + "a" * n: "a"}),
    ],
    "`annotations`": [lambda n: job(annotations=labels(n))],
    "Size of the annotations": [lambda n: job(annotations={"a": "a" * (n - 1)})],
    "Seconds of a duration (ten years)": [
        lambda n: submitting(leaseSeconds=n),
        lambda n: reporting(retryAfterSeconds=n),
    ],
    "A priority or a count": [lambda n: submitting(priority=n), lambda n: submitting(count=n)],
    "Characters": [lambda n: submitting(requests={"cpu": "1.".ljust(n, "0")})],
    "Exponent, with either sign": [
        lambda n: submitting(requests={"cpu": f"0e{n}"}),
        lambda n: submitting(requests={"cpu": f"1e-{n}"}),
    ],
    "Units, also when multiplied by `count`": [
        lambda n: submitting(requests={"memory": n}),
        lambda n: submitting(requests={"cpu": f"{n}m"}),
        lambda n: submitting(requests={"memory": n // 2}, count=2),
        lambda n: job(pod={"containers": [make.container(memory=n - 1), make.container(memory=1)]}),
        lambda n: queue(resourceGroups=[make.group(resources=["memory"], nominalQuota=n)]),
    ],
    "Size as stored": [stored_as],
    "`podSets`, and entries of `reclaimablePods`": [
        lambda n: submitting(requests=None, podSets=pod_sets(n)["podSets"]),
        lambda n: patching(reclaimablePods=dict.fromkeys(names(n), 1)),
    ],
    "`labels` in a `PATCH`, with those that it removes": [lambda n: patching(labels=labels(n))],
    "`allowedFlavors`": [lambda n: submitting(allowedFlavors=names(n))],
    "Resources in `requests` and `limits`": [
        lambda n: submitting(requests=dict.fromkeys(names(n), 1)),
        lambda n: submitting(limits=dict.fromkeys(names(n - 1), 1)),
    ],
    "`containers`, and `initContainers`": [
        lambda n: job(pod={"containers": [{}] * n}),
        lambda n: job(pod={"initContainers": [{}] * n}),
    ],
    "`tolerations`": [lambda n: submitting(tolerations=[ANY_TAINT] * n)],
    "`nodeSelectorTerms`": [lambda n: submitting(affinity=affinity(n, 1, 1))],
    "`matchExpressions` of a term or a selector": [
        lambda n: submitting(affinity=affinity(1, n, 1)),
        lambda n: queue(namespaceSelector={"matchExpressions": [{"key": "a", "operator": "Exists"}] * n}),
    ],
    "`values` of an expression": [lambda n: submitting(affinity=affinity(1, 1, n))],
    "Characters of a check's `message`": [lambda n: reporting(message="é" * n)],
    "A check's `output`, as compact JSON": [lambda n: reporting(output={"a": "a" * (n - len('{"a":""}'))})],
    "Digits of a whole number in `output`": [lambda n: reporting(output={"a": 1 - 10**n})],
    "Characters of `runner`": [lambda n: reporting(runner="a" * n)],
    "`items` of its measurements": [measuring],
    "Characters of a measurement's `id`": [lambda n: measuring(id="a" * n)],
    "`gpus` of a measurement": [lambda n: measuring(gpus=[{"index": 0}] * n)],
    "Characters of `uid`": [lambda n: reporting(uid="a" * n), lambda n: pod_reporting(uid="a" * n)],
    "`requests` in a `PATCH`, with those that it removes": [lambda n: patching(requests=dict.fromkeys(names(n)))],
    "Pods of one with a `command`": [lambda n: submitting(command=["true"], count=n)],
    "Words of `command`, with a Job's `args`": [
        lambda n: submitting(command=["a"] * n),
        lambda n: system(command=["a"] + [""] * (n - 1)),
        lambda n: job(
            annotations={"queueing/run": "agent"},
            pod={"containers": [make.container(cpu=1) | {"command": ["a"], "args": ["a"] * (n - 1)}]},
        ),
    ],
    "Entries of `env`": [lambda n: submitting(command=["a"], env=dict.fromkeys(names(n), ""))],
    "Its `namespaces`": [lambda n: registering(namespaces=names(n))],
    "Characters of its `version`": [lambda n: registering(version="1" * n)],
    "Characters of its `problem`": [lambda n: registering(problem="1" * n)],
    "`items` of its report": [lambda n: pod_reporting(n)],
    "Characters of an output's `data`, which is 512 KiB in base64": [
        lambda n: pod_reporting(output={"offset": 0, "data": "A" * (-(-n // 4) * 4)})
    ],
    "Characters of an end's `message`": [lambda n: pod_reporting(end={"ending": "Lost", "message": "é" * n})],
    "`resourceGroups`": [lambda n: quotas([1] * n, [1] * n)],
    "`flavors` of a group": [lambda n: quotas([n], [1])],
    "`coveredResources` of a group, and `resources` of a flavor": [lambda n: quotas([1], [n])],
    "Flavors in all, and resources in all": [
        lambda n: quotas(in_parts(n, 60), [1] * 5, "ClusterQueue"),
        lambda n: quotas([1] * 5, in_parts(n, 60), "ClusterQueue"),
    ],
    "Pairs of flavor and resource in a group": [
        lambda n: next(quotas([each], [n // each], "ClusterQueue") for each in range(64, 0, -1) if n % each == 0)
    ],
    "`admissionChecks`": [
        lambda n: queue(admissionChecksStrategy={"admissionChecks": [{"name": each} for each in names(n)]})
    ],
    "A check's `onFlavors`, and a variant's `allowedResourceFlavors`": [
        lambda n: queue(admissionChecksStrategy={"admissionChecks": [{"name": "a", "onFlavors": names(n)}]})
    ],
    "Flavors that race, or `explicitVariants`": [
        lambda n: queue(resourceGroups=[make.group(names(n))], concurrentAdmissionPolicy=race(None)),
        lambda n: queue(
            concurrentAdmissionPolicy=race([{"name": each, "allowedResourceFlavors": ["spot"]} for each in names(n)])
        ),
    ],
    "Levels from the root": [lambda n: applying(cohort_chain(n)), lambda n: applying(cohort_chain(n)[1:])],
    "`nodeLabels`, `nodeTaints`, and `tolerations`": [
        lambda n: applying(make.manifest("ResourceFlavor", nodeLabels=labels(n))),
        lambda n: applying(make.manifest("ResourceFlavor", tolerations=[ANY_TAINT] * n)),
        lambda n: applying(
            make.manifest("ResourceFlavor", nodeTaints=[{"key": each, "effect": "NoExecute"} for each in names(n)])
        ),
    ],
    "Terms in `requiredDuringSchedulingIgnoredDuringExecution`, and in "
    "`preferredDuringSchedulingIgnoredDuringExecution`, of a pod affinity or anti-affinity": [
        avoiding,
        lambda n: avoiding(n, "preferred"),
    ],
    "`matchLabelKeys`, and `mismatchLabelKeys`": [
        lambda n: avoiding(matchLabelKeys=names(n)),
        lambda n: avoiding(mismatchLabelKeys=names(n)),
    ],
    "Its `labels`": [lambda n: node(metadata={"name": "one", "labels": labels(n)})],
    "Resources in `allocatable`, and in `capacity`": [
        lambda n: node(status={"allocatable": dict.fromkeys(names(n), 1)}),
        lambda n: node(status={"capacity": dict.fromkeys(names(n), 1)}),
    ],
    "`taints`": [lambda n: node(spec={"taints": [{"key": each, "effect": "NoSchedule"} for each in names(n)]})],
    "`conditions`": [lambda n: node(status={"conditions": [{"type": each, "status": "True"} for each in names(n)]})],
    "Decimal places of `availability` or `failureProbability`": [lambda n: node(spec={"availability": "0." + "9" * n})],
    "`levels`": [lambda n: applying(make.manifest("Topology", levels=[{"nodeLabel": each} for each in names(n)]))],
    "Entries of its `limits`": [
        lambda n: applying(make.manifest("LimitRange", "one", "v1", limits=[{"type": "Pod"}] * n))
    ],
    "Entries of a list that is read, such as `components`": [app_wrapper],
    "Its `limits`": [lambda n: budget(names(n))],
    "Its `flavors`": [lambda n: applying(window(-(10**9), 1 - 10**9, flavors=names(n)))],
    "A limit's `hours`": [lambda n: budget(["cpu"], n)],
    "`resourceWeights`": [
        lambda n: applying(make.configuration(admissionFairSharing={"resourceWeights": dict.fromkeys(names(n), 1)}))
    ],
    "Characters of its name": [lambda n: system("a" * n)],
    "A pod set's `image`, `command`, `env`, `workingDir` and `expandEnv`, as compact JSON": [
        lambda n: system(image="a" * (n - len('["",null,null,null,null]')))
    ],
    "Characters of `description`": [
        lambda n: applying(
            {"apiVersion": make.KUEUE, "kind": "WorkloadPriorityClass", "metadata": {"name": "one"}, "value": 1}
            | {"description": "a" * n}
        )
    ],
    "Characters of `controllerName`, and of the parameters' `apiGroup` and `kind`": [
        lambda n: check(controllerName="a" * n),
        lambda n: check(parameters={"name": "a", "kind": "a" * n}),
    ],
    "Characters of the webhook's `url`": [lambda n: webhook(url="http://hook.invalid/".ljust(n, "a"))],
    "The webhook's `timeoutSeconds`": [lambda n: webhook(timeoutSeconds=n)],
}
CONSTANTS = {
    "Elements of an array, times its racing variants": [MAX_ARRAY_VARIANTS],
    "Elements of an array, times its size as stored": [MAX_ARRAY_BYTES],
    "Characters of an array's name": [_LONGEST_ARRAY_NAME],
    "An array's index": [MAX_INDEX],
    "Characters of `command`, and of a Job's `env`, once `$(NAME)` is expanded": [MAX_EXPANDED_CHARACTERS],
    "The webhook's secrets": [admission_checks._MOST_SECRETS],
    "Body, declared or chunked": [wire.MAX_BODY, values.MAX_BYTES, files.MOST_BYTES],
    "URL and headers": [heads.MAX_HEAD],
    "Files in an apply": [configuration._MAX_FILES],
    "The webhook's answer": [webhook_requests.MAX_ANSWER_BYTES],
    "`namespaces`": [bodies.MAX_NAMESPACES],
    "`checks`": [bodies.MAX_CHECKS],
    "`flavors`, also of a bridge": [bodies.MAX_FLAVORS],
    "Warnings about one object": [strict.MAX_NOTES],
    "Warnings about the manifests of an apply": [bundle.MAX_WARNINGS],
    "Rows of a usage report": [usage_query.MAX_ROWS],
    "Waiting clients": [long_polling.MAX_WAITING],
    "Workloads that are `Pending` or `Inactive`": [None],
}
"""Of the limits that are stated in several places, or that other tests reach."""


def send(stack, method, path, options):
    return stack.http.request(method, path, **options)


@pytest.mark.parametrize("what", REQUESTS)
def test_the_limit_is_taken_and_one_more_is_refused(stack, what):
    most, status = ROWS[what]
    for request in REQUESTS[what]:
        if request(most)[1].endswith(("/agent/reports", "/agent/measurements")):
            send(stack, *registering())
        taken = send(stack, *request(most))
        assert taken.status_code in (200, 404) or "has no LocalQueue absent" in taken.text, taken.text[:500]

        detail = problem(send(stack, *request(most + 1)), int(status))["detail"]
        spellings = (f"{most}", f"{most:,}", f"{most >> 10} KiB", f"{most >> 20} MiB", "64 bits")
        assert any(each in detail for each in spellings) and len(detail) < 700, detail


def test_a_tree_cannot_be_deepened_from_above(service):
    service.apply(cohort_chain(ROWS["Levels from the root"].most))

    with pytest.raises(Invalid, match="Cohort c31 would be more than 32 levels deep"):
        service.apply([make.manifest("Cohort", "c0", parentName="new-root")])


def test_a_pod_sets_bad_name_in_a_patch_is_the_field_of_the_refusal(stack):
    method, path, body = patching(reclaimablePods={"Main": 1})

    assert problem(stack.http.request(method, path, **body), 422, "'Main'")["field"] == "reclaimablePods.Main"


def test_the_table_agrees_with_the_constants():
    assert ROWS.keys() == REQUESTS.keys() | CONSTANTS.keys()
    assert {what: {ROWS[what].most} for what in CONSTANTS} == {what: set(each) for what, each in CONSTANTS.items()}


def test_the_table_has_every_field_with_a_greatest_length():
    def models(base):
        return {each for model in base.__subclasses__() for each in (model, *models(model))}

    def greatest(schema):
        return {schema.get("maxItems"), schema.get("maxLength")}.union(*map(greatest, schema.get("anyOf", ()))) - {None}

    stated = {(word, row.most) for what, row in ROWS.items() for word in re.findall(r"`(\w+)`", what)}
    bounded = {
        (name, most)
        for model in models(Strict)
        if not model.__module__.startswith("tests")
        for name, schema in model.model_json_schema().get("properties", {}).items()
        for most in greatest(schema)
    }
    assert bounded - stated == {("preemptionStrategies", 2)}, "there are only two strategies"


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("-1", "negative"),
        ('"-1m"', "negative"),
        ("NaN", "not a finite number"),
        ("-Infinity", "not a finite number"),
        (".inf", "not a finite number"),
        ('"NaN"', "not a quantity"),
        ("1e999999999", "not a finite number"),
        ('"1e999999999"', "too large an exponent"),
        ("1e-999999999", "too large an exponent"),
        ("1e19", "64 bits"),
        ("9" * 5000, "too many digits"),
    ],
    ids=lambda each: each[:20],
)
def test_a_quantity_that_cannot_be_counted_is_invalid(stack, written, cause):
    body = f'{{"queue": "absent", "requests": {{"memory": {written}}}}}'

    problem(stack.http.post("/v1/workloads", content=body), 422, cause)
