"""Builds MaintenanceWindow manifests, with times in seconds from a given moment."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)
"""When a World begins."""


def at(seconds, since=EPOCH):
    return since + timedelta(seconds=seconds)


def window(opens, ends, name="m", *, since=EPOCH, lead=None, flavors=None, **labels):
    """It selects nodes by `labels`, unless it is given `flavors`."""
    spec = {
        "start": at(opens, since).isoformat(),
        "end": at(ends, since).isoformat(),
        "leadTimeSeconds": lead,
        **({"flavors": flavors} if flavors else {"nodeSelector": labels}),
    }
    return {"apiVersion": "queueing/v1", "kind": "MaintenanceWindow", "metadata": {"name": name}, "spec": spec}
