"""The topics of notices. A notice wakes waiting requests after a commit, without going through the event feed.

Notices travel in Postgres's notifications, so they can be lost. An API process that hears none wakes all who wait.
"""

EVERYTHING = "*"


def of_node(name: str) -> str:
    """The node's agent has a pod to start or to stop."""
    return f"node/{name}"


def of_check(name: str) -> str:
    """The check's provisioner has a machine to create, to report or to destroy."""
    return f"check/{name}"


def of_logs(namespace: str, name: str) -> str:
    """One of the workload's pods has printed, or has ended."""
    return f"logs/{namespace}/{name}"


def of_array(namespace: str, name: str) -> str:
    """The array has ended, or is gone."""
    return f"array/{namespace}/{name}"
