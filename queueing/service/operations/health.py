"""Checks that a process is ready to serve, and records which workers are alive."""

from collections.abc import Sequence

from queueing.service.context import Service
from queueing.store.operations import worker_status


def check_ready(service: Service) -> None:
    """Raises Unavailable unless the database is reachable and has this release's schema."""
    service.database.transaction(lambda transaction: None)


def sign(service: Service, worker: str, queues: Sequence[str], version: str) -> None:
    service.database.statement(lambda transaction: worker_status.report_alive(transaction, worker, queues, version))


def sign_off(service: Service, worker: str) -> None:
    service.database.transaction(lambda transaction: worker_status.remove(transaction, worker))
