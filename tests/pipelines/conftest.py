from tests.pipelines.labs import lab
from tests.support.interleaving import threads
from tests.support.service import service

__all__ = ["lab", "service", "threads"]
