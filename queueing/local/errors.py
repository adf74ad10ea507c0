from queueing.model.errors import QueueingError


class CannotRun(QueueingError):
    """Something on this machine is in the way. The message is one line: the cause, then the remedy."""
