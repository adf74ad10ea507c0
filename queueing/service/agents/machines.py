"""Keeps the record of provisioned machines, which lets provisioners die at any moment without leaking one.

A machine is recorded before it is created, and forgotten only after it has been destroyed. In between it is *wanted*
for as long as its reservation holds quota. Reservations are never resumed, so an unwanted machine stays unwanted.
"""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from queueing import schemas
from queueing.model.access import Caller, Role
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Key
from queueing.model.config.rules import PROVISIONER, AdmissionCheck
from queueing.model.errors import Conflict, Invalid, NotFound
from queueing.model.fingerprint import fingerprint
from queueing.model.provisioning import (
    Creation,
    Order,
    ProvisionedMachine,
    machine_name,
    provisioner_of,
    shortage_of,
    why_unready,
)
from queueing.model.states import State
from queueing.model.tokens import Token, digest_of, new_secret
from queueing.model.workload import Variant, Workload
from queueing.service.context import Service
from queueing.store.agents import machines
from queueing.store.agents.machines import Stored
from queueing.store.config import objects, tokens
from queueing.store.transaction import Transaction
from queueing.store.workloads import records


class Pod(NamedTuple):
    """A pod that needs a machine."""

    namespace: str
    workload: str
    reservation: int
    pod_set: str
    number: int


def listing(service: Service, check: str, caller: Caller) -> schemas.MachineList:
    def work(transaction: Transaction) -> schemas.MachineList:
        catalog = transaction.catalog
        _require_provisioner(catalog, check)
        queues = [each.name for each in catalog.users("AdmissionCheck", check)]
        waiting = [
            _waiting_view(transaction, workload, variant, check, deadline)
            for workload in machines.waiting_for(transaction, check, queues)
            if caller.covers(workload.namespace)
            for variant in workload.variants
            if (deadline := _deadline_of(variant, check))
        ]
        waiting.sort(key=lambda each: each.reservation)
        items = [_view(transaction, each) for each in machines.of_check(transaction, check, caller.namespaces)]
        revision = fingerprint(
            (
                [(each.reservation, [pod_set.pods for pod_set in each.pod_sets]) for each in waiting],
                [(each.name, each.creation, each.wanted, each.waits_for, each.shortage) for each in items],
            )
        )
        return schemas.MachineList(revision=str(revision), waiting=waiting, items=items)

    return service.database.transaction(work, "REPEATABLE READ")


def record(service: Service, check: str, pod: Pod, provisioner: str, caller: Caller) -> schemas.NewMachine:
    """Only one caller gets each pod's machine, so only one creates it."""
    caller.require_namespace(pod.namespace)
    secret = new_secret()

    def work(transaction: Transaction) -> schemas.NewMachine:
        _require_provisioner(transaction.catalog, check)
        workload, order, deadline = _wanted(transaction, check, pod)
        name = machine_name(pod.reservation, secrets.token_bytes(4))
        machine = ProvisionedMachine(name, order, pod.number, provisioner, Creation.RUNNING, deadline)
        token = Token(name, Role.AGENT, [pod.namespace], transaction.now.astimezone(UTC), caller.name or "", None)
        if not (
            machines.add(transaction, machine, workload.id)
            and tokens.add(transaction, token, digest_of(secret.encode()))
        ):
            raise Conflict(f"{workload}: pod {pod.number} of {pod.pod_set} has a machine already; do not make another")
        machines.notify(transaction, check)
        return schemas.NewMachine(token=secret, **_view(transaction, Stored(machine, True)))

    # It shares the configuration gate, so that the check is not deleted meanwhile.
    return service.database.workload_transaction(work)


def end_creation(
    service: Service, check: str, name: str, creation: Creation, caller: Caller
) -> schemas.ProvisionedMachine:
    def work(transaction: Transaction) -> schemas.ProvisionedMachine:
        _find(transaction, check, name, caller)
        machines.end_creation(transaction, name, creation)
        machines.notify(transaction, check)
        return _view(transaction, _find(transaction, check, name, caller))

    return service.database.transaction(work)


def forget(service: Service, check: str, name: str, caller: Caller) -> schemas.ProvisionedMachine:
    """Deletes the record with its Node and its token. The node has no pods, since its only reservation has ended."""

    def work(transaction: Transaction) -> tuple[schemas.ProvisionedMachine, set[str]]:
        objects.begin(transaction)  # Its agent cannot register meanwhile.
        found, woken = _find(transaction, check, name, caller), set[str]()
        if found.is_wanted:
            workload = found.machine.order.workload
            raise Conflict(
                f"Machine {name} is wanted by workload {workload.namespace}/{workload.name}, which holds quota; "
                "cancel or requeue that first"
            )
        view = _view(transaction, found)
        if name in transaction.catalog.fleet.machines:
            woken = objects.change(transaction, {Key("Node", "", name): None})
        tokens.remove(transaction, name)
        machines.delete(transaction, name)
        machines.notify(transaction, check)
        return view, woken

    view, woken = service.database.plain_transaction(work)
    service.nudges.groups(woken)
    return view


def _require_provisioner(catalog: Catalog, check: str) -> None:
    if (found := catalog.find(AdmissionCheck, check)) is None:
        raise NotFound(f"There is no AdmissionCheck {check}; check its name, or apply it first")
    if found.controller != PROVISIONER:
        raise Invalid(
            f"AdmissionCheck {check} has the controllerName {found.controller}, so it has no machines; "
            f"a provisioner serves a check whose controllerName is {PROVISIONER}",
            field="spec.controllerName",
        )


def _find(transaction: Transaction, check: str, name: str, caller: Caller) -> Stored:
    found = machines.find(transaction, name)
    if found is None or found.machine.order.check != check or not caller.covers(found.machine.order.workload.namespace):
        raise NotFound(f"AdmissionCheck {check} has no machine {name}; it may have been forgotten already")
    return found


def _deadline_of(variant: Variant, check: str) -> datetime | None:
    """Returns None unless the variant waits for the check."""
    return variant.checks[check].deadline if variant.state is State.QUOTA_RESERVED and check in variant.checks else None


def _wanted(transaction: Transaction, check: str, pod: Pod) -> tuple[Workload, Order, datetime]:
    for found in records.find(transaction, [(pod.namespace, pod.workload)]).values():
        for variant in found.workload.variants:
            if variant.reservation == pod.reservation and (deadline := _deadline_of(variant, check)):
                for order, pods in _orders(transaction.catalog, found.workload, variant, check):
                    if order.pod_set == pod.pod_set and pod.number < pods:
                        return found.workload, order, deadline
    raise Conflict(
        f"Reservation {pod.reservation} of workload {pod.namespace}/{pod.workload} does not wait for a machine of "
        f"check {check} for pod {pod.number} of {pod.pod_set}; do not make one"
    )


def _orders(catalog: Catalog, workload: Workload, variant: Variant, check: str) -> Iterator[tuple[Order, int]]:
    """Yields the order of each pod set whose machines this check makes, and how many it needs."""
    assert variant.reservation is not None
    for pod_set in workload.pod_sets:
        held = variant.assignment[pod_set.name]
        found = provisioner_of(catalog.queue(workload.cluster_queue), held)
        # A command has nodes already if the check was added to its queue after the reservation.
        if found is None or found[0] != check or (held.nodes and workload.runs_on_agents):
            continue
        flavors = map(catalog.flavor, sorted(set(held.flavors.values())))
        order = Order(
            check=check,
            workload=workload.identity,
            variant=variant.name,
            reservation=variant.reservation,
            pod_set=pod_set.name,
            flavor=found[1],
            labels={key: value for each in flavors for key, value in each.node_labels.items()},
            requests={resource: amount for resource, amount in pod_set.requests.items() if amount},
            has_command=workload.runs_on_agents,
        )
        yield order, held.count


def _waiting_view(
    transaction: Transaction, workload: Workload, variant: Variant, check: str, deadline: datetime
) -> schemas.WaitingReservation:
    assert variant.reservation is not None
    orders = _orders(transaction.catalog, workload, variant, check)
    return schemas.WaitingReservation(
        namespace=workload.namespace,
        workload=workload.name,
        uid=workload.uid,
        variant=variant.name,
        reservation=variant.reservation,
        secondsLeft=(deadline - transaction.now) / timedelta(seconds=1),
        podSets=[schemas.WantedPodSet(pods=pods, **_order_view(order)) for order, pods in orders],
    )


def _order_view(order: Order) -> schemas.MachineOrder:
    return schemas.MachineOrder(
        namespace=order.workload.namespace,
        workload=order.workload.name,
        uid=order.workload.uid,
        variant=order.variant,
        reservation=order.reservation,
        podSet=order.pod_set,
        flavor=order.flavor,
        nodeLabels=order.labels,
        requests=order.requests,
        hasCommand=order.has_command,
    )


def _view(transaction: Transaction, stored: Stored) -> schemas.ProvisionedMachine:
    machine, waits_for, shortage = stored.machine, None, None
    if machine.order.has_command:
        node = transaction.catalog.fleet.machines.get(machine.name)
        waits_for = why_unready(node) if node else f"no agent has registered on machine {machine.name}"
        shortage = shortage_of(node, machine.order.requests) if node else None
    return schemas.ProvisionedMachine(
        name=machine.name,
        pod=machine.pod,
        provisioner=machine.provisioner,
        creation=machine.creation,
        creationSecondsLeft=(machine.creation_ends_by - transaction.now) / timedelta(seconds=1),
        wanted=stored.is_wanted,
        waitsFor=waits_for,
        shortage=shortage,
        **_order_view(machine.order),
    )
