"""Whether this process can do its work."""

from collections.abc import Sequence

from queueing.service.context import Service
from queueing.store import workers


def check_ready(service: Service) -> None:
    """Raises Unavailable unless the database is reachable and has this release's schema."""
    service.database.read(lambda transaction: None)


def sign(service: Service, worker: str, queues: Sequence[str], version: str) -> None:
    service.database.statement(lambda transaction: workers.sign(transaction, worker, queues, version))


def sign_off(service: Service, worker: str) -> None:
    service.database.read(lambda transaction: workers.sign_off(transaction, worker))
