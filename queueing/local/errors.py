"""The error for a service that cannot be started or found on this machine."""

from queueing.model.errors import QueueingError


class CannotRun(QueueingError):
    """A problem on this machine stops the command. The message is one line: the cause, then the remedy."""
