"""Edits of a manifest's stored form: what commands set, and what an apply keeps from the stored object.

Commands stop queues and cordon nodes, so a manifest changes a stop or a cordon only if it has the field.
"""

from collections.abc import Iterator
from typing import NamedTuple

from queueing.manifests import agent_nodes
from queueing.manifests.compiler import from_body
from queueing.model.config import rules
from queueing.model.config.manifest import Body, Manifest
from queueing.model.errors import Invalid


class _Stop(NamedTuple):
    field: str
    lifted: rules.StopPolicy | bool
    """The field's value while there is no stop."""
    lifted_in_yaml: str
    state: str
    command: str
    """The command that lifts it."""


_OF_A_QUEUE = _Stop("stopPolicy", "None", "None", "stopped", "resume")
_STOPS = {
    "ClusterQueue": _OF_A_QUEUE,
    "LocalQueue": _OF_A_QUEUE,
    "Node": _Stop("unschedulable", False, "false", "cordoned", "uncordon"),
}


def with_spec(manifest: Manifest, spec: Body) -> Manifest:
    return from_body(manifest.key, manifest.body | {"spec": spec})


def with_stop(manifest: Manifest, value: rules.StopPolicy | bool) -> Manifest:
    """Sets a queue's stop policy, or whether a node is cordoned."""
    return with_spec(manifest, manifest.body["spec"] | {_STOPS[manifest.key.kind].field: value})


def merged(manifest: Manifest, stored: Manifest | None) -> Manifest:
    """Returns what to store for an applied manifest. A stop, a secret or an agent that it leaves out stays."""
    key = manifest.key
    if stored and (field := _changed_immutable_field(stored.rules, manifest.rules)):
        raise Invalid(
            f"{key}: {field} cannot change once the object exists; delete it and apply it anew, or use another name",
            field=field,
        )
    if stored and isinstance(stored.rules, rules.Machine) and stored.rules.agent:
        manifest = agent_nodes.keeping_agent(manifest, stored)
    if (stop := _STOPS.get(key.kind)) and stop.field not in manifest.body["spec"]:
        return with_stop(manifest, _stop_of(stored, stop))
    check = manifest.rules
    if not isinstance(check, rules.AdmissionCheck) or check.webhook is None or check.webhook.secrets:
        return manifest
    # GET leaves the secret out, and what it returns must apply again.
    if stored is None:
        raise Invalid(
            f"{key}: spec.webhook.secret is required for a new check; make one with "
            '`echo "whsec_$(openssl rand -base64 32)"`',
            field="spec.webhook.secret",
        )
    spec, secret = manifest.body["spec"], stored.body["spec"]["webhook"]["secret"]
    return with_spec(manifest, spec | {"webhook": spec["webhook"] | {"secret": secret}})


def stop_warnings(manifest: Manifest, stored: Manifest | None) -> Iterator[str]:
    """Says whether a stop stays or is lifted, because whoever applies a file may not know of it."""
    if (stop := _STOPS.get(manifest.key.kind)) is None or (value := _stop_of(stored, stop)) == stop.lifted:
        return
    spec, lifting = manifest.body["spec"], f"spec.{stop.field}: {stop.lifted_in_yaml}"
    if stop.field not in spec:
        state = f"{stop.state} ({value})" if isinstance(value, str) else stop.state
        yield f"{manifest.key} is still {state}; to lift that, {stop.command} it, or apply it with {lifting}"
    elif spec[stop.field] == stop.lifted:
        yield (
            f"{manifest.key} was {stop.state}, and this manifest lifts that with {lifting}; "
            "a manifest without the field leaves it as it is"
        )


def _stop_of(stored: Manifest | None, stop: _Stop) -> rules.StopPolicy | bool:
    match stored.rules if stored else None:
        case rules.ClusterQueue(stop_policy=policy) | rules.LocalQueue(stop_policy=policy):
            return policy
        case rules.Machine(cordoned=cordoned):
            return cordoned
    return stop.lifted


def _changed_immutable_field(before: rules.Rules, after: rules.Rules) -> str | None:
    match before, after:
        case rules.LocalQueue(cluster_queue=old), rules.LocalQueue(cluster_queue=new) if old != new:
            return "spec.clusterQueue"
        case rules.AdmissionCheck(controller=old), rules.AdmissionCheck(controller=new) if old != new:
            return "spec.controllerName"
    return None
