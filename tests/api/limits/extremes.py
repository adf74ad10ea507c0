"""The dearest requests that we know of: at each limit, just past it, and far past it."""

import json
from collections.abc import Callable
from itertools import islice, permutations
from typing import NamedTuple

from tests.manifests import builders as make
from tests.support.queues import manifest

MIB = 2**20
WORKLOADS, BATCH, APPLY = "/v1/workloads", "/v1/workloads/batch", "/v1/apply"
RESIDENT = "/v1/namespaces/default/workloads/resident"


class Extreme(NamedTuple):
    title: str
    path: str
    options: Callable[[], dict]
    """For `httpx2.Client.request`. Built on demand, since they are large."""
    method: str = "POST"
    at_once: int = 1


def body(title, path, build, **more):
    def options():
        built = build()
        return {"content": built if isinstance(built, str | bytes) else json.dumps(built, separators=(",", ":"))}

    return Extreme(title, path, options, **more)


def files(title, content, count):
    return Extreme(title, APPLY, lambda: {"files": [("files", (f"{n}.yaml", content())) for n in range(count)]})


def get(title, path, **options):
    return Extreme(title, path, lambda: {key: build() for key, build in options.items()}, "GET")


def affinity(terms, expressions, values, value="v"):
    expression = {"key": "k", "operator": "In", "values": [value] * values}
    required = {"nodeSelectorTerms": [{"matchExpressions": [expression] * expressions}] * terms}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}


def aliased_affinity(value):
    values = ",".join([f"&v {value}"] + ["*v"] * 255)
    expressions = ",".join([f"&e {{key: k, operator: In, values: [{values}]}}"] + ["*e"] * 63)
    terms = ",".join([f"&t {{matchExpressions: [{expressions}]}}"] + ["*t"] * 55)
    required = f"requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{terms}]}}"
    return f"queue: team\nrequests: {{cpu: 1}}\naffinity: {{nodeAffinity: {{{required}}}}}"


def doubling(levels, start="[x]", step="[*{0}, *{0}]"):
    return f"a0: &a0 {start}\n" + "".join(f"a{n}: &a{n} {step.format(f'a{n - 1}')}\n" for n in range(1, levels))


def nested_lists(item, levels):
    """Ten to the power of `levels` items, in a few hundred bytes."""
    text = f"&a0 {item}"
    for level in range(levels):
        text = f"&a{level + 1} [{text}{f', *a{level}' * 9}]"
    return text


def with_unknown_fields(pod_sets, containers=128):
    """Each is compared with the known ones, to see whether it is a slip."""
    names = map("".join, permutations("ycilopstrabde"))

    def pod():
        return {"containers": [dict.fromkeys(islice(names, 100), 1) for _ in range(containers)]}

    return make.workload(podSets=[{"name": f"p{n}", "template": {"spec": pod()}} for n in range(pod_sets)])


def with_near_markers(number):
    keys = (f"kueue.x-k8s.io/max-exec-time-{number}-{n}" for n in range(256))
    job = make.job(annotations=dict.fromkeys(keys, ""))
    job["metadata"]["name"] = f"marked-{number}"
    return job


def jobs(count):
    return [make.job() | {"metadata": {"name": f"j{n}", "labels": {make.QUEUE_LABEL: "team"}}} for n in range(count)]


def cohort_chain(length):
    return [manifest("Cohort", f"c{n}", spec={"parentName": f"c{n - 1}"} if n else {}) for n in range(length)]


def labels(count):
    return {f"k{n}": "v" for n in range(count)}


def pod_sets(count, **fields):
    return {"queue": "team", "podSets": [{"name": f"p{n}", "requests": {"cpu": 1}, **fields} for n in range(count)]}


def report(**fields):
    return {"state": "Ready", **fields}


EXTREMES = [
    body("16 MiB, padded with spaces", WORKLOADS, lambda: json.dumps(make.short()).ljust(16 * MIB)),
    body("16 MiB and a byte, declared", WORKLOADS, lambda: b" " * (16 * MIB + 1)),
    Extreme("256 MiB, chunked", WORKLOADS, lambda: {"content": (b" " * MIB for _ in range(256))}),
    files("10,000 files of one object", lambda: json.dumps(manifest("ResourceFlavor", "f")), 10_000),
    files("10,001 files", lambda: "{}", 10_001),
    files("1,000 files that each expand to 100,000 values", lambda: nested_lists("null", 5), 1000),
    files("1,000 files that each expand to 10,000 objects", lambda: nested_lists("{}", 4), 1000),
    body("8 million levels of JSON", WORKLOADS, lambda: "[" * 8 * MIB + "]" * 8 * MIB),
    body("900,000 levels of JSON", WORKLOADS, lambda: "[" * 900_000 + "]" * 900_000),
    body("8 million levels of YAML", WORKLOADS, lambda: "- " * 8 * MIB),
    body("Aliases that double 60 times", WORKLOADS, lambda: doubling(60)),
    body("Merge keys that double 60 times", WORKLOADS, lambda: doubling(60, "{x: 1}", "{{<<: [*{0}, *{0}]}}")),
    body("1 KiB of aliases for 900,000 affinity values", WORKLOADS, lambda: aliased_affinity("v")),
    body("The same, each value invalid", WORKLOADS, lambda: aliased_affinity("_")),
    body("16 MiB of affinity", WORKLOADS, lambda: make.short(affinity=affinity(15, 64, 256, "v" * 63))),
    body("100,000 %TAG directives", APPLY, lambda: "".join(f"%TAG !t{n}! x\n" for n in range(100_000)) + "---\n{}"),
    body("A million JSON mappings", WORKLOADS, lambda: [json.loads('{"a":' * 60 + "1" + "}" * 60)] * 16_000),
    body("A million YAML mappings", WORKLOADS, lambda: f"- {'{a: ' * 60}1{'}' * 60}\n" * 16_000),
    body("The same, four at once", WORKLOADS, lambda: f"- {'{a: ' * 60}1{'}' * 60}\n" * 16_000, at_once=4),
    body("4 million YAML values", WORKLOADS, lambda: "- a\n" * 4 * MIB),
    body("16 million empty lines, then an error", APPLY, lambda: "a: b" + "\n" * (16 * MIB - 9) + "]"),
    body("16 MiB in one number", WORKLOADS, lambda: "[1." + "0" * (16 * MIB - 4) + "]"),
    body("A batch of 1,000", BATCH, lambda: {"items": [make.short()] * 1000}),
    body("A batch of 1,001", BATCH, lambda: {"items": [make.short()] * 1001}),
    body("A batch of 990,000", BATCH, lambda: {"items": [0] * 990_000}),
    body("A batch of 256 workloads of 64 KiB", BATCH, lambda: {"items": [largest_workload()] * 256}),
    body("An apply of 10,000 Jobs", APPLY, lambda: jobs(10_000)),
    body("An apply of 10,001 Jobs", APPLY, lambda: jobs(10_001)),
    body("An apply of 990,000 values", APPLY, lambda: [0] * 990_000),
    body("A chain of 10,000 cohorts", APPLY, lambda: cohort_chain(10_000)),
    body("230,000 unknown fields in containers", APPLY, lambda: with_unknown_fields(18)),
    body("250,000 misspelt annotations", APPLY, lambda: [with_near_markers(n) for n in range(1000)]),
    body("19 pod sets", WORKLOADS, lambda: pod_sets(19)),
    body("190,000 pod sets", WORKLOADS, lambda: pod_sets(190_000)),
    body("900,000 labels", WORKLOADS, lambda: make.short(labels=labels(900_000))),
    body("900,000 labels in a PATCH", RESIDENT, lambda: {"labels": labels(900_000)}, method="PATCH"),
    body("900,000 bad counts in a PATCH", RESIDENT, lambda: {"reclaimablePods": labels(900_000)}, method="PATCH"),
    body("A pod set's name of 15 MiB", RESIDENT, lambda: {"reclaimablePods": {"a" * 15 * MIB: 1}}, method="PATCH"),
    body("A name of 15 MiB", WORKLOADS, lambda: make.short(name="a" * 15 * MIB)),
    body("A quantity of 15 MiB", WORKLOADS, lambda: make.short(requests={"cpu": "1e" + "9" * 15 * MIB})),
    body("A message of 15 MiB", f"{RESIDENT}/checks/c", lambda: report(message="a" * 15 * MIB)),
    body("An output of 990,000 values", f"{RESIDENT}/checks/c", lambda: report(output={"a": [1.5] * 990_000})),
    get("A selector of 2,048 requirements", WORKLOADS, params=lambda: {"labelSelector": ",".join("a" * 2048)}),
    get("A selector of 2,040 values", WORKLOADS, params=lambda: {"labelSelector": f"a in ({','.join('a' * 2040)})"}),
    get("A query of 60,000 bytes", RESIDENT, params=lambda: {"a": "a" * 60_000}),
    get("A header of 64 MiB", RESIDENT, headers=lambda: {"x": "a" * 64 * MIB}),
    get("300,000 headers", RESIDENT, headers=lambda: [(f"x{n}", "a") for n in range(300_000)]),
]


def largest_workload():
    return make.short(affinity=affinity(1, 4, 245, "v" * 63))
