"""The part of a pipeline that lies around a workload or an array."""

from queueing import schemas
from tests.support.tenant import answer, problem


def around(tenant, name, kind="workloads"):
    """By name, with the names of what each waits for."""
    steps = answer(tenant.http.get(f"/v1/namespaces/{tenant.name}/{kind}/{name}/pipeline"), schemas.Pipeline)["items"]
    for step in steps:
        step["after"] = {steps[each["step"]]["name"]: (each["outcome"], each["state"]) for each in step["after"]}
    return {each["name"]: each for each in steps}


def after(*names):
    return [{"name": name} for name in names]


def test_it_reaches_both_ways_and_an_array_is_one_step(tenant):
    tenant.open(0).batch([tenant.workload(name) for name in ("prepare", "gone", "alone")])
    tenant.submit("map", array={"indexes": "0-19"}, after=after("prepare"))
    tenant.submit("reduce", array={"indexes": "10-19"}, after=[{"name": "map", "elementwise": True}])
    tenant.submit("peek", after=after("map-3", "map-10"))
    tenant.submit("summary", after=[*after("reduce", "prepare"), {"name": "gone", "outcome": "Any"}])
    tenant.do("prepare", "finish")
    tenant.do("map-3", "finish")
    tenant.http.delete(tenant.path("gone"))
    tenant.submit("gone")
    tenant.settle()

    for name, kind, first in (
        ("prepare", "workloads", "prepare"),
        ("summary", "workloads", "summary"),
        ("reduce", "arrays", "reduce"),
        ("map-7", "workloads", "map"),
    ):
        steps = around(tenant, name, kind)
        assert next(iter(steps)) == first
        assert {name: each["after"] for name, each in steps.items()} == {
            "prepare": {},
            "gone": {},
            "map": {"prepare": ("Succeeded", "Met")},
            "reduce": {"map": ("Succeeded", None)},
            "peek": {"map": ("Succeeded", "Waiting")},
            "summary": {"reduce": ("Succeeded", "Waiting"), "prepare": ("Succeeded", "Met"), "gone": ("Any", "Met")},
        }
        assert {each["moreBefore"] + each["moreAfter"] for each in steps.values()} == {0}
    assert steps["gone"]["workload"] is None
    assert (steps["map"]["workload"]["counts"]["succeeded"], steps["prepare"]["workload"]["outcome"]) == (
        1,
        "Succeeded",
    )
    assert list(around(tenant, "alone")) == ["alone"]
    problem(tenant.http.get(f"/v1/namespaces/{tenant.name}/arrays/alone/pipeline"), 404, "no array")


def test_a_long_chain_and_wide_fans_are_cut_and_the_rest_is_counted(tenant):
    links = [tenant.workload(f"link-{n}", after=after(f"link-{n - 1}") if n else None) for n in range(30)]
    parts = [tenant.workload(f"part-{n}", after=after("split")) for n in range(100)]
    joined = tenant.workload("join", after=after(*(each["name"] for each in parts)))
    tenant.open(0).batch([*links, tenant.workload("split"), *parts, joined])
    tenant.do("part-0", "finish")
    tenant.do("part-70", "finish", outcome="Failed")
    tenant.settle()

    chain = around(tenant, "link-15")
    assert set(chain) == {f"link-{n}" for n in range(5, 26)}
    assert (chain["link-5"]["moreBefore"], chain["link-25"]["moreAfter"]) == (1, 1)

    fan = around(tenant, "join")
    assert list(fan)[:8] == ["join", "part-70", *(f"part-{n}" for n in range(1, 6)), "split"]
    assert fan["join"]["after"]["part-70"] == ("Succeeded", "NotMet")
    assert len(fan["join"]["after"]) == len(fan) - 2 == 7
    assert (fan["join"]["moreBefore"], fan["split"]["moreAfter"]) == (93, 93)


def test_a_bushy_pipeline_is_cut_at_forty_steps(tenant):
    tree = [tenant.workload(f"n-{n}", after=after(f"n-{(n - 1) // 4}") if n else None) for n in range(85)]
    tenant.open(0).batch(tree)

    steps = around(tenant, "n-0")

    assert len(steps) == 40
    assert sum(each["moreAfter"] for each in steps.values()) == 45


def test_variables_are_only_for_the_owner(tenant):
    tenant.open(0).submit("first", command=["true"], env={"KEY": "secret"})
    tenant.submit("second", after=after("first"))
    token = tenant.http.post("/v1/tokens", json={"name": tenant.name, "role": "submitter", "namespaces": [tenant.name]})
    route = f"{tenant.path('second')}/pipeline"

    seen = tenant.http.get(route, headers={"Authorization": f"Bearer {token.json()['token']}"}).text

    assert '"command":["true"]' in seen
    assert "secret" not in seen
    assert "secret" in tenant.http.get(route).text
