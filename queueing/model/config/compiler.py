"""The former home of two constants, which are now in `rules`."""

from queueing.model.config.rules import PLAIN_LAYOUT, WEBHOOK_CHECK_TIMEOUT_SECONDS

__all__ = ["PLAIN_LAYOUT", "WEBHOOK_CHECK_TIMEOUT_SECONDS"]
