"""Whether this process can do its work."""

from collections.abc import Sequence

from queueing.service.context import Service
from queueing.store.operations import worker_status


def check_ready(service: Service) -> None:
    """Raises Unavailable unless the database is reachable and has this release's schema."""
    service.database.transaction(lambda transaction: None)


def sign(service: Service, worker: str, queues: Sequence[str], version: str) -> None:
    service.database.statement(lambda transaction: worker_status.sign(transaction, worker, queues, version))


def sign_off(service: Service, worker: str) -> None:
    service.database.transaction(lambda transaction: worker_status.sign_off(transaction, worker))
