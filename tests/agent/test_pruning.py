from tests.support.queues import manifest
from tests.support.tenant import problem


def test_a_node_is_not_pruned_while_its_agent_is_alive(lab):
    agent, labels = lab.agent(), {"of": lab.name}
    agent.start()
    node = lab.node(agent)
    node["metadata"]["labels"] |= labels
    lab.apply([node])
    kept = manifest("ResourceFlavor", f"{lab.name}-kept")
    kept["metadata"]["labels"] = labels

    refusal = lab.http.post("/v1/apply", json=[kept], params={"prune": True, "labelSelector": f"of={lab.name}"})

    problem(refusal, 409, f"Node {agent.name} would be pruned", "its agent")
