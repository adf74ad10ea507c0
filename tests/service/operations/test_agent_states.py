from queueing.manifests.agent_nodes import Registration
from queueing.model.access import ADMIN
from queueing.service.agents import registration
from tests.service.reporting.test_metrics import scrape
from tests.support.queues import manifest


def register(service, node, *, limits=True, **more):
    fields = {"agent": node, "namespaces": ["default"], "allocatable": {"cpu": 1}, "limitsEnforced": limits}
    registration.register(service, node, Registration.model_validate(fields | more), ADMIN)


def test_the_doctor_names_and_the_metrics_count_silent_agents_and_those_without_limits(service, doctor):
    def findings():
        return doctor(database_url=service.database.url).of("agents")

    service.apply([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "agentless"}}])
    assert findings().startswith("ok: None is registered")
    for node in ("sound", "gone", "parked"):
        register(service, node)
    assert findings().startswith("ok: 3 ready.")

    register(service, "loose", limits=False)
    service.apply([manifest("Node", "parked", spec={"unschedulable": True}) | {"apiVersion": "v1"}])
    service.sql("UPDATE agents SET seen_at = now() - interval '5 minutes'")
    for node in ("gone", "parked"):
        registration.leave(service, node, node, ADMIN)

    silent, unlimited = findings().splitlines()
    assert silent.startswith("warning: Silent, so their nodes get no work: gone for 5 min.")
    assert unlimited.startswith("warning: Commands can take more CPU and memory than they request on loose.")
    assert scrape(service)("agents", "state", "limits_enforced") == dict.fromkeys(
        ["Ready/true", "Ready/false", "Cordoned/true", "Silent/true"], 1
    )


def test_the_doctor_names_and_the_metrics_count_an_agent_that_can_start_no_pods(service, doctor):
    register(service, "full", problem="its disk is full")

    finding = doctor(database_url=service.database.url).of("agents")

    assert finding.startswith("warning: These nodes take no new work: full, since its disk is full.")
    assert scrape(service)("agents", "state") == {"NotReady": 1}
