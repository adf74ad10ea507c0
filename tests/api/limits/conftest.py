from tests.cli.conftest import offline, run
from tests.support.service import service
from tests.support.tenant import tenant

__all__ = ["offline", "run", "service", "tenant"]
