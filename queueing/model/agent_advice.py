"""Words the remedy for a workload that no agent can take."""

from collections.abc import Mapping


def agent_command(namespace: str | None, node_labels: Mapping[str, str], node: str | None) -> str:
    """Names the flags too, since an agent without them would not take it either."""
    flags = [f"--name {node}"] if node else []
    flags += [f"--namespace {namespace}"] if namespace != "default" else []
    flags += (f"--label {key}={value}" for key, value in node_labels.items())
    return f"`{' '.join(['queueing agent', *flags])}`"
