"""Stores the record of provisioned machines, and reads the reservations that wait for some."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from queueing.model import notices
from queueing.model.access import Namespaces
from queueing.model.provisioning import Creation, Order, ProvisionedMachine
from queueing.model.workload import Workload
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads import records

_MACHINE = "m.name, m.body::text, m.pod, m.provisioner, m.creation, m.creation_ends_by"
_IS_WANTED = "(SELECT true FROM variants v WHERE v.workload_id = m.workload_id AND v.reservation + 0 = m.reservation)"
_order = msgspec.json.Decoder(Order).decode


class Stored(NamedTuple):
    machine: ProvisionedMachine
    is_wanted: bool


class Unwanted(NamedTuple):
    check: str
    name: str
    seconds: float | None
    """Since its reservation ended. It is None if the usage ledger no longer has that."""


def _stored(row: Sequence[Any]) -> Stored:
    return Stored(ProvisionedMachine(row[0], _order(row[1]), row[2], row[3], Creation(row[4]), row[5]), bool(row[6]))


def of_check(transaction: Transaction, check: str, namespaces: Namespaces) -> list[Stored]:
    rows = transaction.rows(
        f"""
        SELECT {_MACHINE}, {_IS_WANTED} FROM provisioned_machines m WHERE check_name = :check
        AND (CAST(:namespaces AS text[]) IS NULL OR namespace = ANY(CAST(:namespaces AS text[])))
        ORDER BY reservation, pod_set, pod
        """,
        check=check,
        namespaces=None if namespaces is None else sorted(namespaces),
    )
    return [_stored(row) for row in rows]


def find(transaction: Transaction, name: str) -> Stored | None:
    rows = transaction.rows(
        f"SELECT {_MACHINE}, {_IS_WANTED} FROM provisioned_machines m WHERE name = :name", name=name
    )
    return _stored(rows[0]) if rows else None


def unwanted(transaction: Transaction) -> list[Unwanted]:
    """Returns the machines that wait to be destroyed, the oldest first. If there are any, it reads the whole ledger."""
    rows = transaction.rows(
        f"""
        SELECT m.check_name, m.name, date_part('epoch', now() - p.ended_at)
        FROM provisioned_machines m LEFT JOIN past_holdings p USING (workload_id, reservation)
        WHERE {_IS_WANTED} IS NULL ORDER BY p.ended_at NULLS FIRST, m.name
        """
    )
    return [Unwanted(*row) for row in rows]


def waiting_for(transaction: Transaction, check: str, queues: Collection[str]) -> list[Workload]:
    """Returns the workloads that have a reservation for which the check is Pending. It reads only holders."""
    return records.where(
        transaction,
        """
        w.id = ANY(ARRAY(
            SELECT workload_id FROM variants
            WHERE reservation IS NOT NULL AND cluster_queue = ANY(CAST(:queues AS text[])) AND state = 'QuotaReserved'
              AND checks->CAST(:check AS text)->>'deadline' IS NOT NULL
        ))
        """,
        check=check,
        queues=list(queues),
    )


def add(transaction: Transaction, machine: ProvisionedMachine, workload_id: int) -> bool:
    """Returns False if its pod has a machine already."""
    order = machine.order
    return bool(
        transaction.run(
            """
            INSERT INTO provisioned_machines
            VALUES (:name, :check, :namespace, :workload_id, :reservation, :pod_set, :pod,
                    CAST(:body AS json), :provisioner, :creation, :ends_by)
            ON CONFLICT DO NOTHING
            """,
            name=machine.name,
            check=order.check,
            namespace=order.workload.namespace,
            workload_id=workload_id,
            reservation=order.reservation,
            pod_set=order.pod_set,
            pod=machine.pod,
            body=as_json(order),
            provisioner=machine.provisioner,
            creation=machine.creation.value,
            ends_by=machine.creation_ends_by,
        )
    )


def end_creation(transaction: Transaction, name: str, creation: Creation) -> None:
    """The first result stands."""
    statement = "UPDATE provisioned_machines SET creation = :creation WHERE name = :name AND creation = 'Running'"
    transaction.run(statement, name=name, creation=creation.value)


def delete(transaction: Transaction, name: str) -> None:
    transaction.run("DELETE FROM provisioned_machines WHERE name = :name", name=name)


def notify(transaction: Transaction, check: str) -> None:
    """Wakes the check's provisioners after the commit."""
    transaction.notify([notices.of_check(check)])
