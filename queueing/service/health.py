"""Whether this process can do its work."""

from queueing.service.context import Service


def check_ready(service: Service) -> None:
    """Raises Unavailable unless the database is reachable and has this release's schema."""
    service.database.read(lambda transaction: None)
