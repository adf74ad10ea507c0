from tests.rollouts.sites import site
from tests.support.interleaving import threads
from tests.support.service import service

__all__ = ["service", "site", "threads"]
