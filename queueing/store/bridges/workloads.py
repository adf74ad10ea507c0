"""Finds the workloads of a bridge."""

from collections.abc import Collection
from typing import NamedTuple

from queueing.store import locks
from queueing.store.tables import UNFINISHED_IN_KUBERNETES
from queueing.store.transaction import Transaction, as_json
from queueing.store.workloads.records import Name

_GATED_BY = "terms->'kubernetes'->>'bridge'"
_BRIDGE = f"coalesce({_GATED_BY}, CASE WHEN state IN ('Admitted', 'Evicting') THEN run->>'bridge' END)"
"""The same as `Workload.bridge`."""


class Counts(NamedTuple):
    unfinished: int
    claimed: int
    evicting: int


def unfinished(transaction: Transaction, bridge: str) -> list[Name]:
    rows = transaction.rows(
        f"SELECT namespace, name FROM workloads WHERE {UNFINISHED_IN_KUBERNETES} AND {_BRIDGE} = :bridge ORDER BY id",
        bridge=bridge,
    )
    return [(row[0], row[1]) for row in rows]


def of_concern(transaction: Transaction, bridge: str, names: Collection[Name]) -> list[Name]:
    """Returns those that the bridge may have a Job for: its own, dispatched ones, and those that are gone."""
    rows = transaction.rows(
        f"""
        SELECT each->>0, each->>1 FROM json_array_elements(CAST(:names AS json)) WITH ORDINALITY wanted (each, place)
        WHERE coalesce((
            SELECT terms->>'kubernetes' IS NOT NULL AND coalesce({_GATED_BY} = :bridge, true) FROM workloads w
            WHERE (w.namespace, w.name) = (each->>0, each->>1)
        ), true) ORDER BY place
        """,
        names=as_json(list(names)),
        bridge=bridge,
    )
    return [(row[0], row[1]) for row in rows]


def lock_unclaimed(transaction: Transaction, bridges: Collection[str]) -> list[int]:
    which = f"""
        WHERE {UNFINISHED_IN_KUBERNETES} AND state = 'Admitted' AND run->>'claimed' IS NULL
          AND run->>'bridge' = ANY(CAST(:bridges AS text[]))
    """
    return list(locks.try_lock_workloads(transaction, which, bridges=list(bridges)))


def counts(transaction: Transaction) -> dict[str, Counts]:
    rows = transaction.rows(
        f"""
        SELECT {_BRIDGE}, count(*), count(run->>'claimed'), count(*) FILTER (WHERE state = 'Evicting')
        FROM workloads WHERE {UNFINISHED_IN_KUBERNETES} GROUP BY 1
        """
    )
    return {row[0] or "": Counts(*row[1:]) for row in rows}
