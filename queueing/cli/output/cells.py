"""Parts of the API's answers, as short text."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

Item = Mapping[str, Any]

_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))


def at(*path: str) -> Callable[[Item], Any]:
    def read(item: Any) -> Any:
        for key in path:
            item = (item or {}).get(key)
        return item

    return read


def identity(item: Item) -> tuple[str, str]:
    """The namespace and name of a workload, an event or a manifest. The Configuration has neither."""
    metadata = item.get("metadata", item)
    return metadata.get("namespace", "default"), metadata.get("name", "default")


def labels(item: Item) -> dict[str, str]:
    return dict(item.get("metadata", item).get("labels") or {})


def assignments(entries: Item | None) -> str:
    return ",".join(f"{key}={value}" for key, value in (entries or {}).items())


def span(seconds: float) -> str:
    whole = max(0, int(seconds))
    size, unit = next((size, unit) for size, unit in _UNITS if whole >= 2 * size or size == 1)
    return f"{whole // size}{unit}"


def age(time: str) -> str:
    return span(_seconds_since(time))


def clock(time: str) -> str:
    return datetime.fromisoformat(time).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment(time: str | None) -> str | None:
    if time is None:
        return None
    past = _seconds_since(time)
    return f"{clock(time)} ({span(past)} ago)" if past > -1 else f"{clock(time)} (in {span(-past)})"


def _seconds_since(time: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()


def state(workload: Item) -> str:
    outcome = workload["outcome"]
    return str(workload["state"] if outcome in (None, "Succeeded") else f"{workload['state']}:{outcome}")


def flavors(*holders: Item) -> str:
    """Those that admissions, variants or events name."""
    pod_sets = [pod_set for holder in holders for pod_set in (holder.get("podSets") or {}).values()]
    return ",".join(dict.fromkeys(flavor for pod_set in pod_sets for flavor in pod_set["flavors"].values()))


def held_flavors(workload: Item) -> str:
    """Those it runs on, or else those it has reserved."""
    return flavors(workload["admission"]) if workload["admission"] else flavors(*workload["variants"])


def requests(workload: Item) -> str:
    return "+".join(f"{each['count']}x({assignments(each['requests'])})" for each in workload["podSets"])


def quota_flavors(manifest: Item) -> str:
    groups = at("spec", "resourceGroups")(manifest) or ()
    return ",".join(flavor["name"] for group in groups for flavor in group["flavors"])


def queue_status(queue: Item) -> str:
    """Active, or the reason why it admits nothing."""
    failed = [each["reason"] for each in queue["status"]["conditions"] if each["status"] != "True"]
    return ",".join(failed) or "Active"


def queue_checks(queue: Item) -> str:
    return ",".join(each["name"] for each in at("spec", "admissionChecksStrategy", "admissionChecks")(queue) or ())


def taints(entries: Iterable[Item] | None) -> str:
    return ",".join(
        f"{each['key']}{'=' if each.get('value') else ''}{each.get('value', '')}:{each['effect']}"
        for each in entries or ()
    )


def check_timeout(check: Item) -> object:
    from queueing.model.config.compiler import WEBHOOK_CHECK_TIMEOUT_SECONDS

    is_webhook = check["spec"]["controllerName"] == "queueing/webhook"
    return check["spec"].get("timeoutSeconds", WEBHOOK_CHECK_TIMEOUT_SECONDS if is_webhook else None)
