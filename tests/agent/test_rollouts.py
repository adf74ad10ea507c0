"""A SystemWorkload on real agents. An instance needs 5 s to turn healthy, so one story covers most of it."""

from tests.support.agents import is_running
from tests.support.tenant import problem
from tests.support.waiting import wait_until

STAYS = 'echo "$VERSION $QUEUEING_NODE $$" >> started; exec sleep 600'
CRASHES = 'echo "no such table in $VERSION"; sleep 0.5; exit 3'


class Exporter:
    def __init__(self, lab):
        self.lab, self.path = lab, f"/v1/namespaces/{lab.name}/systemworkloads/exporter"

    def apply(self, version, script=STAYS, lease=None, **update):
        pod_set = {"requests": {"cpu": "100m"}, "command": ["sh", "-c", script], "env": {"VERSION": version}}
        pod_set["workingDir"] = str(self.lab.shared)
        spec = {"queue": self.lab.name, "podSets": [pod_set], "update": {"canaryPercent": 10, **update}}
        spec["leaseSeconds"] = lease
        metadata = {"name": "exporter", "namespace": self.lab.name}
        manifest = {"apiVersion": "queueing/v1", "kind": "SystemWorkload", "metadata": metadata, "spec": spec}
        assert self.lab.apply([manifest])["warnings"] == []

    def status(self):
        return self.lab.http.get(self.path).json()["status"]

    def wait_for(self, **fields):
        wait_until(lambda: fields.items() <= self.status().items(), message=str(fields))

    def processes(self):
        """The version and the id of each live process, by node."""
        live = [line.split() for line in self.lab.wait_for_lines("started") if is_running(line.split()[2])]
        assert len(live) == len({node for _, node, _ in live}), live
        return {node[-1]: (version, pid) for version, node, pid in live}

    def versions(self):
        return {node: version for node, (version, _) in self.processes().items()}


def test_it_rolls_out_tries_canaries_reverts_and_follows_its_agents(lab):
    exporter, a = Exporter(lab), lab.agent("a").start()
    exporter.apply("v1")
    lab.wait_for_lines("started")
    b = lab.agent("b").start()
    exporter.wait_for(state="Succeeded", healthy=2)
    first = exporter.processes()
    assert exporter.versions() == {"a": "v1", "b": "v1"}

    exporter.apply("v2")
    b.stop()
    b.start()
    exporter.wait_for(state="AwaitingPromotion", healthyCanaries=1)
    assert (exporter.versions()["a"], exporter.processes()["b"]) == ("v2", first["b"])
    lab.http.post(f"{exporter.path}/promote").raise_for_status()
    exporter.wait_for(state="Succeeded", stableVersion=2)
    second = exporter.processes()
    assert exporter.versions() == {"a": "v2", "b": "v2"}

    exporter.apply("v3", CRASHES, autoPromote=True, autoRevert=True, progressDeadlineSeconds=5)
    exporter.wait_for(version=4, revertedFrom=3)
    wait_until(lambda: "a" in exporter.processes())
    assert (exporter.versions()["a"], exporter.processes()["b"]) == ("v2", second["b"])
    (canary,) = lab.page(labelSelector="queueing/version=3")["items"]
    assert (canary["outcome"], canary["exitCode"], lab.logs(canary["name"])) == ("Failed", 3, "no such table in v3\n")

    lab.apply([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": b.name}, "spec": {"unschedulable": True}}])
    problem(lab.http.delete(f"/v1/nodes/{b.name}"), 409, "stop that agent first")
    assert exporter.processes()["b"] == second["b"]
    b.stop()
    lab.http.delete(f"/v1/nodes/{b.name}").raise_for_status()
    wait_until(lambda: not lab.names(labelSelector=f"queueing/node={b.name}"))
    b.start()
    lab.wait_for_lines("started", 6)
    wait_until(lambda: not is_running(second["b"][1]))
    assert exporter.versions() == {"a": "v2", "b": "v2"}

    lab.http.delete(exporter.path).raise_for_status()
    wait_until(lambda: not lab.names() and not a.pods())
    assert exporter.processes() == {}


def test_an_instance_stops_with_the_lease_of_an_absent_agent_and_comes_back_with_it(lab):
    exporter, a = Exporter(lab), lab.agent().start()
    exporter.apply("v1", lease=4)
    assert exporter.versions() == {"a": "v1"}
    a.stop()
    wait_until(lambda: not lab.names())
    assert exporter.processes() == {}
    a.start()
    lab.wait_for_lines("started", 2)
    assert exporter.versions() == {"a": "v1"}
