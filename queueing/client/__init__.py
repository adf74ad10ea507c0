"""A client for the service's REST API. Importing it loads no server library."""

from queueing.client.errors import Conflict, Invalid, NotFound, QueueingError, Unauthenticated, Unavailable, Unreachable
from queueing.client.sync import Client

__all__ = [
    "Client",
    "Conflict",
    "Invalid",
    "NotFound",
    "QueueingError",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
]
