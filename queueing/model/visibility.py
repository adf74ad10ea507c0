"""Decides what a caller may see. One limited to namespaces sees those, and the configuration that serves them."""

from collections.abc import Collection
from functools import cached_property

import msgspec

from queueing.model.access import SERVICE, Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Body, Key
from queueing.model.config.nodes import flavors_by_node
from queueing.model.states import PREEMPTIONS
from queueing.model.workload import Workload

OTHER_TENANT = "a workload of another namespace"
_FOR_ALL = ("WorkloadPriorityClass", "Configuration", "PriorityClass", "ClusterTrainingRuntime")


class Visibility:
    def __init__(self, catalog: Catalog, caller: Caller) -> None:
        self._catalog = catalog
        self.caller = caller
        self.is_whole = caller.namespaces is None

    def sees(self, kind: str, name: str, namespace: str = "") -> bool:
        """A kind that is not listed here is hidden."""
        if self.is_whole or kind in _FOR_ALL:
            return True
        if namespace or kind == "Namespace":
            return self.caller.covers(namespace or name)
        if kind == "MaintenanceWindow":
            return name in self._windows
        return name in (self._nodes if kind == "Node" else self._reached.get(kind, ()))

    @property
    def queues(self) -> list[str] | None:
        """The ClusterQueues that the caller sees, or None for all."""
        return None if self.is_whole else sorted(self._reached["ClusterQueue"])

    def name_of(self, workload: Workload) -> str:
        return str(workload) if self.caller.covers(workload.namespace) else OTHER_TENANT

    def manifest(self, key: Key, body: Body, left_to_runners: Collection[str] = ()) -> Body:
        """Returns a manifest without the fields that the caller may not see.

        `left_to_runners` names the pod sets of a SystemWorkload whose instances show their `env` anyway.
        """
        body = without_secrets(key, body)
        if key.kind == "SystemWorkload" and not self.caller.is_admin:
            pod_sets = [
                each if each["name"] in left_to_runners else {field: each[field] for field in each if field != "env"}
                for each in body["spec"]["podSets"]
            ]
            body = body | {"spec": body["spec"] | {"podSets": pod_sets}}
        if key.kind == "AdmissionCheck" and not self.caller.is_admin:
            body = _without(body, "spec", "webhook")  # A URL's path or query may itself be a key.
        if key.kind == "MaintenanceWindow" and (flavors := body["spec"].get("flavors")):
            seen = [name for name in flavors if self.sees("ResourceFlavor", name)]
            body = body | {"spec": body["spec"] | {"flavors": seen}}
        if not (self.is_whole or key.namespace or key.kind in ("Namespace", "Node")):
            # In a shared object, these may name those who share it. But nobody can select a node without its labels.
            body = _without(_without(body, "metadata", "labels", "annotations"), "spec", "namespaceSelector")
        return body

    @cached_property
    def _nodes(self) -> Collection[str]:
        return flavors_by_node(self._catalog, self._reached["ResourceFlavor"])

    @cached_property
    def _windows(self) -> Collection[str]:
        """The maintenance windows that close one of the caller's flavors or nodes."""
        machines = self._catalog.fleet.machines
        return {
            name
            for name, window in self._catalog.all_windows.items()
            if not window.flavors.isdisjoint(self._reached["ResourceFlavor"])
            or any(window.selects(machines[node].labels) for node in self._nodes)
        }

    @cached_property
    def _reached(self) -> dict[str, set[str]]:
        """The names, by kind, of the objects that the caller's LocalQueues lead to."""
        catalog = self._catalog
        queues = {
            name
            for namespace in self.caller.namespaces or ()
            for name in catalog.queues_serving(namespace)
            if catalog.serves(catalog.queue(name), namespace)
        }
        cohorts = {name for name in queues for name in catalog.ancestors(catalog.queue(name).cohort)[0]}
        owners = [catalog.queue(name).flavors for name in queues] + [catalog.cohort(name).flavors for name in cohorts]
        flavors = {name for each in owners for name in each}
        budgets = {
            name
            for name, budget in catalog.budgets.items()
            if budget.cluster_queue in queues or budget.namespace in (self.caller.namespaces or ())
        }
        return {
            "Budget": budgets,
            "ClusterQueue": queues,
            "Cohort": cohorts,
            "ResourceFlavor": flavors,
            "Topology": {topology for name in flavors if (topology := catalog.flavor(name).topology)},
            "AdmissionCheck": {each.name for name in queues for each in catalog.queue(name).checks},
        }


UNRESTRICTED = Visibility(Catalog(), SERVICE)


def without_secrets(key: Key, body: Body) -> Body:
    if key.kind != "AdmissionCheck" or "webhook" not in body["spec"]:
        return body
    return body | {"spec": _without(body["spec"], "webhook", "secret")}


def _without(body: Body, part: str, *fields: str) -> Body:
    if part not in body:
        return body
    return body | {part: {field: value for field, value in body[part].items() if field not in fields}}


def message_for(caller: Caller, reason: str, message: str | None) -> str | None:
    """Hides the preemptor's name in a message, unless that is plainly one of the caller's own workloads."""
    if caller.namespaces is None or message is None or reason not in PREEMPTIONS:
        return message
    namespace = message.removeprefix("preempted by workload ").partition("/")[0]
    return message if namespace in caller.namespaces else f"preempted by {OTHER_TENANT}"


def event_for(caller: Caller, json: str) -> str:
    """Hides another tenant's preemptor in an event. Only the few events that have a preemptor are parsed."""
    if caller.namespaces is None or '"preemptor"' not in json:
        return json
    event = msgspec.json.decode(json)
    if "preemptor" not in event or caller.covers(event["preemptor"]["namespace"]):
        return json
    del event["preemptor"]
    return msgspec.json.encode(event | {"message": f"preempted by {OTHER_TENANT}"}).decode()
