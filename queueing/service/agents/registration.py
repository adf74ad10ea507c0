"""Gives a node to an agent, and marks it as not ready when that agent stops or falls silent.

A node has one agent at a time. Another can take it over only when no pod is left that the first may still be running.
An agent's token belongs to the first node that it registers, and a provisioned machine's token to that machine.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from queueing import schemas
from queueing.manifests import agent_nodes
from queueing.manifests.agent_nodes import Registration
from queueing.model.access import Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key, Manifest
from queueing.model.config.nodes import flavors_by_node
from queueing.model.config.rules import NodeStatus
from queueing.model.errors import Forbidden, NodeTaken, NotRegistered, QueueingError, Unavailable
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


class Arrival(NamedTuple):
    node: str
    registration: Registration
    caller: Caller

    @property
    def token(self) -> str | None:
        return None if self.caller.is_admin else self.caller.name


class _Outcome(NamedTuple):
    settled: dict[str, QueueingError | None]
    """By node, the refusal if there is one. A node that is missing needs a change of the configuration."""
    woken: set[str]


def register(service: Service, node: str, registration: Registration, caller: Caller) -> schemas.Registered:
    (result,) = _register_together(service, [Arrival(node, registration, caller)])
    if isinstance(result, QueueingError):
        raise result
    return result


def register_many(service: Service, arrivals: Sequence[Arrival]) -> list[schemas.Registered | QueueingError]:
    """Agents that start together share one revision. Each gets the result that it would have got by itself."""
    first_of_node: dict[str, int] = {}
    first_of_token: dict[object, int] = {}
    independent = {
        index: each
        for index, each in enumerate(arrivals)
        if first_of_node.setdefault(each.node, index) == first_of_token.setdefault(each.token or index, index) == index
    }
    results: dict[int, schemas.Registered | QueueingError] = {}
    try:
        results |= zip(independent, _register_together(service, list(independent.values())), strict=True)
    except QueueingError as error:
        if isinstance(error, Unavailable) or len(arrivals) == 1:
            raise
    # If the change as a whole was refused, this finds out whose fault that was. Registering twice does no harm.
    for index in (each for each in range(len(arrivals)) if each not in results):
        try:
            results[index] = register(service, *arrivals[index])
        except QueueingError as error:
            results[index] = error
    return [results[index] for index in range(len(arrivals))]


def _register_together(service: Service, arrivals: list[Arrival]) -> list[schemas.Registered | QueueingError]:
    """An agent that only comes back changes no configuration, and takes none of its locks."""
    settled: dict[str, QueueingError | None] = {}
    for each in arrivals:
        try:
            for namespace in each.registration.namespaces:
                each.caller.require_namespace(namespace)
        except QueueingError as error:
            settled[each.node] = error
    for may_configure, run in ((False, service.database.transaction), (True, service.database.plain_transaction)):
        if left := [each for each in arrivals if each.node not in settled]:
            outcome = run(partial(_register, left, may_configure))
            settled |= outcome.settled
            service.nudges.groups(outcome.woken)
    catalog = service.database.transaction(lambda each: each.catalog) if None in settled.values() else Catalog()
    return [settled[each.node] or _registered(catalog, each.node, each.caller) for each in arrivals]


def _registered(catalog: Catalog, node: str, caller: Caller) -> schemas.Registered:
    visibility, machine = Visibility(catalog, caller), catalog.fleet.machines.get(node)
    flavors = flavors_by_node(catalog, nodes=[node]).get(node, [])
    return schemas.Registered(
        flavors=[each for each in flavors if visibility.sees("ResourceFlavor", each)],
        cordoned=bool(machine and machine.cordoned),
    )


def _register(arrivals: list[Arrival], may_configure: bool, transaction: Transaction) -> _Outcome:
    (objects if may_configure else node_statuses).begin(transaction)
    before, claims, outcome = transaction.catalog, _Claims(transaction, arrivals), _Outcome({}, set())
    changes, statuses, checks = dict[Key, Manifest](), dict[str, NodeStatus](), set[str]()
    for each in arrivals:
        stored = before.manifest(key := Key("Node", "", each.node))
        try:
            provisioned = _provisioned(transaction, each.node, each.caller)
            # This check comes before the locks, so that a refused agent holds up nobody.
            claims.check(each, exists=stored is not None)
            if stored is None and not may_configure:
                continue
            manifest = agent_nodes.registered(each.node, each.registration, stored, provisioned)
        except Unavailable:
            raise
        except QueueingError as error:
            outcome.settled[each.node] = error
            continue
        if stored is None or not manifest.has_same_configuration(stored):
            if not may_configure:
                continue
            changes[key] = manifest
        assert manifest.status is not None
        if stored and (may_configure or manifest.status != stored.status):
            statuses[each.node] = manifest.status
        checks.update([provisioned.order.check] if provisioned else ())
        outcome.settled[each.node] = None
    if not (accepted := [each for each in arrivals if outcome.settled.get(each.node, False) is None]):
        return outcome
    if changes:
        outcome.woken.update(objects.change(transaction, changes))
    if may_configure:
        # A node's agent may have come back before the status lock was taken.
        locks.lock_node_statuses(transaction)
        claims = _Claims(transaction, accepted)
        for each in accepted:
            claims.check(each, exists=each.node in before.fleet.machines)
    if statuses:
        outcome.woken.update(node_statuses.change(transaction, statuses))
    presence.save(transaction, [(each.node, each.registration.agent, each.token) for each in accepted])
    for check in sorted(checks):
        machines.notify(transaction, check)
    return outcome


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


class _Claims:
    """Who has the nodes and the tokens of some arrivals, as of now."""

    def __init__(self, transaction: Transaction, arrivals: list[Arrival]) -> None:
        self._transaction = transaction
        self._present = presence.of_nodes(transaction, [each.node for each in arrivals])
        self._nodes = presence.nodes_of(transaction, [each.token for each in arrivals if each.token])

    def check(self, arrival: Arrival, exists: bool) -> None:
        node, registration, caller = arrival
        if not caller.is_admin:
            if (own := self._nodes.get(caller.name or "")) not in (None, node):
                raise Forbidden(f"Token {caller.name} belongs to node {own}; make another token for node {node}")
            if exists and own is None and caller.name != node:
                raise Forbidden(
                    f"Node {node} exists, and does not belong to token {caller.name}; use a token named {node}, "
                    "or give this agent another name"
                )
        if (present := self._present.get(node)) is None or present.id == registration.agent:
            return
        if not present.silent:
            raise NodeTaken(
                f"Node {node} has another agent; stop that one, or give this one another name", field="name"
            )
        if pods.running_on(self._transaction, [node]):
            raise NodeTaken(
                f"Node {node} had another agent, whose pods may still run; wait until their lease ends, or delete the "
                "Node if they are gone"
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
