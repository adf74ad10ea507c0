from tests.support.interleaving import threads
from tests.support.service import service

__all__ = ["service", "threads"]
