"""Gives a node to an agent, and marks it as not ready when that agent stops or falls silent.

A node has one agent at a time. Another can take it over only when no pod is left that the first may still be running.
An agent's token belongs to the first node that it registers, and a provisioned machine's token to that machine.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import partial

from queueing import schemas
from queueing.manifests import agent_nodes
from queueing.manifests.agent_nodes import Registration
from queueing.model.access import Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.config.nodes import flavors_by_node
from queueing.model.errors import Forbidden, NodeTaken, NotRegistered
from queueing.model.pods import SILENT_SECONDS
from queueing.model.provisioning import ProvisionedMachine, is_machine_name
from queueing.model.visibility import Visibility
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.agents import machines, pods, presence
from queueing.store.agents.presence import Presence
from queueing.store.config import node_statuses, objects
from queueing.store.transaction import Transaction
from queueing.store.workloads import outages


def not_registered(node: str) -> NotRegistered:
    return NotRegistered(f"This agent does not have node {node}, or was silent for too long; register it again")


def register(service: Service, node: str, registration: Registration, caller: Caller) -> schemas.Registered:
    """An agent that only comes back changes no configuration, and takes none of its locks."""
    for namespace in registration.namespaces:
        caller.require_namespace(namespace)
    work = partial(_register, node, registration, caller)
    woken = service.database.transaction(partial(work, False))
    if woken is None:
        woken = service.database.retrying(partial(work, True))
    service.nudges.groups(woken or ())
    return service.database.transaction(lambda transaction: _registered(transaction.catalog, node, caller))


def _registered(catalog: Catalog, node: str, caller: Caller) -> schemas.Registered:
    visibility, machine = Visibility(catalog, caller), catalog.fleet.machines.get(node)
    flavors = flavors_by_node(catalog, nodes=[node]).get(node, [])
    return schemas.Registered(
        flavors=[each for each in flavors if visibility.sees("ResourceFlavor", each)],
        cordoned=bool(machine and machine.cordoned),
    )


def _register(
    node: str, registration: Registration, caller: Caller, may_configure: bool, transaction: Transaction
) -> set[str] | None:
    """Returns the scheduling groups that it woke, or None if it must be called again with `may_configure`."""
    (objects if may_configure else node_statuses).begin(transaction)
    key, woken = Key("Node", "", node), set[str]()
    stored = transaction.catalog.manifest(key)
    manifest = agent_nodes.registered(
        node, registration, stored, provisioned := _provisioned(transaction, node, caller)
    )
    # This check comes before the locks, so that a refused agent holds up nobody.
    _check_claim(transaction, node, registration.agent, caller, exists=stored is not None)
    if stored is None or not manifest.has_same_configuration(stored):
        if not may_configure:
            return None
        woken |= objects.change(transaction, {key: manifest})
    if may_configure:
        # The node's agent may have come back before the status lock was taken.
        locks.lock_node_statuses(transaction)
        _check_claim(transaction, node, registration.agent, caller, exists=stored is not None)
    assert manifest.status is not None
    if stored and (may_configure or manifest.status != stored.status):
        woken |= node_statuses.change(transaction, {node: manifest.status})
    presence.save(transaction, node, registration.agent, None if caller.is_admin else caller.name)
    if provisioned:
        machines.notify(transaction, provisioned.order.check)
    return woken


def _provisioned(transaction: Transaction, node: str, caller: Caller) -> ProvisionedMachine | None:
    """A token works for a few seconds after its machine is forgotten, and must not register an ordinary node then."""
    if not (is_machine_name(node) or is_machine_name(caller.name or "")):
        return None
    if caller.name != node and not caller.is_admin:
        raise Forbidden(
            f"Token {caller.name} cannot register node {node}; a provisioned machine's agent needs the "
            "QUEUEING_AGENT_NAME and the QUEUEING_TOKEN that its create command was given"
        )
    if (found := machines.find(transaction, node)) is None:
        raise Forbidden(f"Node {node} has the name of a provisioned machine, but no provisioner has it; stop its agent")
    return found.machine


def _check_claim(transaction: Transaction, node: str, agent: str, caller: Caller, exists: bool) -> None:
    present = presence.of_nodes(transaction, [node]).get(node)
    if not caller.is_admin:
        if (own := presence.node_of(transaction, caller.name or "")) not in (None, node):
            raise Forbidden(f"Token {caller.name} belongs to node {own}; make another token for node {node}")
        if exists and own is None and caller.name != node:
            raise Forbidden(
                f"Node {node} exists, and does not belong to token {caller.name}; use a token named {node}, "
                "or give this agent another name"
            )
    if present is None or present.id == agent:
        return
    if not present.silent:
        raise NodeTaken(f"Node {node} has another agent; stop that one, or give this one another name", field="name")
    if any(each.run.pods and node in each.run.pods.live_nodes for each in pods.running_on(transaction, [node])):
        raise NodeTaken(
            f"Node {node} had another agent, whose pods may still run; wait until their lease ends, or delete the Node "
            "if they are gone"
        )


def require_agent(present: Presence | None, node: str, agent: str, caller: Caller) -> None:
    """Raises unless that agent has the node, with this caller's token."""
    if present is None or present.id != agent:
        raise not_registered(node)
    if not caller.is_admin and present.token != caller.name:
        raise Forbidden(f"Node {node} does not belong to token {caller.name}; an agent acts only for its own node")


def leave(service: Service, node: str, agent: str, caller: Caller) -> None:
    """Makes the node not ready at once, so that it gets no more pods. Those that it has keep their lease."""

    def work(transaction: Transaction) -> set[str]:
        node_statuses.begin(transaction)
        require_agent(presence.of_nodes(transaction, [node]).get(node), node, agent, caller)
        return _make_unready(transaction, presence.mark_silent(transaction, None, node))

    service.nudges.groups(service.database.transaction(work))


def notice_silent_agents(service: Service) -> None:
    """Workers call this regularly. An outage of the service is no silence of the agents."""

    def work(transaction: Transaction) -> set[str]:
        since = transaction.now - timedelta(seconds=SILENT_SECONDS)
        if not presence.any_unseen(transaction, since) or (outages.reachable_since(transaction) or since) > since:
            return set()
        node_statuses.begin(transaction)
        return _make_unready(transaction, presence.mark_silent(transaction, since))

    service.nudges.groups(service.database.transaction(work))


def _make_unready(transaction: Transaction, seen_at: Mapping[str, datetime]) -> set[str]:
    statuses = transaction.catalog.fleet.statuses
    changed = {node: agent_nodes.silent(statuses[node], since) for node, since in seen_at.items()}
    return node_statuses.change(transaction, changed) if changed else set()
