"""A rollout's record of the spec that was undone."""

from msgspec.structs import replace

from queueing.model.manifest import Key
from queueing.store import rollouts
from queueing.store.database import Transaction, as_json


def forget(transaction: Transaction, key: Key) -> None:
    """It is read under its lock, because a worker may be advancing it. Its status and its timer stay as they are."""
    rollouts.lock(transaction, key, wait=True)
    if rollout := rollouts.find(transaction, key):
        transaction.run(
            "UPDATE rollouts SET rollout = CAST(:rollout AS json) WHERE namespace = :namespace AND name = :name",
            rollout=as_json(replace(rollout, applied=None, undone=False)),
            namespace=key.namespace,
            name=key.name,
        )
