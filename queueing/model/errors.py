"""The errors that the service returns, with their HTTP statuses. A message names the object, field and remedy."""


class QueueingError(Exception):
    status = 500
    title = "Internal error"
    reason: str | None = None
    """A code for programs, set where the status alone does not tell them what to do."""

    def __init__(self, detail: str, *, field: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field = field


class Unreadable(QueueingError):
    status = 400
    title = "Unreadable request"


class Unauthenticated(QueueingError):
    status = 401
    title = "Not authenticated"


class Forbidden(QueueingError):
    status = 403
    title = "Not allowed"


class NotFound(QueueingError):
    status = 404
    title = "Not found"


class Conflict(QueueingError):
    status = 409
    title = "Conflicts with the current state"


class QueueFull(QueueingError):
    """Its status is not 429 or 503, which clients retry automatically, because a queue may stay full for hours."""

    status = 409
    title = "The queue is full"
    reason = "QueueFull"


class NodeTaken(Conflict):
    reason = "NodeTaken"


class NotRegistered(Conflict):
    reason = "NotRegistered"


class Gone(QueueingError):
    status = 410
    title = "No longer kept"


class TooLarge(QueueingError):
    status = 413
    title = "Too large"


class Invalid(QueueingError):
    status = 422
    title = "Invalid"


class Unavailable(QueueingError):
    status = 503
    title = "Temporarily unavailable"
